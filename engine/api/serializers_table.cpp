#include "engine/api/serializers_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <ranges>

#include "alloc/key.h"
#include "alloc/log.h"

namespace millrace {
namespace {

using packing::ObjectType;
using topo::in_quotes;

// A header's low byte is the format's version, the next three are of the type's name, and the high
// four of the name and the method.
constexpr uint64_t kFormatVersion = 1;
constexpr uint64_t kVersionBits = 0xff;
constexpr uint64_t kTypeBits = 0xffffff00;

uint64_t header_of(const ObjectType& type, const std::string& method) {
  return kFormatVersion | (type.id & kTypeBits) |
         (hash_value(method, type.id) & ~(kVersionBits | kTypeBits));
}

// Compilers print names differently but mangle them alike. What demanglers vary in is dropped.
std::string portable_name(const std::type_info& info) {
  std::string name = boost::core::demangle(info.name());
  for (const std::string_view noise : {"(anonymous namespace)::", "__cxx11::", "[abi:cxx11]"}) {
    for (size_t at = 0; (at = name.find(noise, at)) != std::string::npos;) {
      name.erase(at, noise.size());
    }
  }
  for (size_t at = 0; (at = name.find(" >", at)) != std::string::npos;) name.erase(at, 1);
  return name;
}

bool is_named_form(const Value& value) {
  return value.type() == Type::map && value.items().size() == 2 &&
         (*value.items().begin()).is_string();
}

std::string how_to_register(const ObjectType& type) {
  return fmt::format(
      "register serializer_for<{}{}>() with Config::add_serializer, or in a plug-in and under "
      "'serializers' in the config",
      type.name, type.layout.empty() ? ", YourCodec" : "");
}

}  // namespace

namespace packing {

ObjectType::ObjectType(const std::type_info& info, size_t size, std::string fields)
    : name(portable_name(info)),
      layout(std::move(fields)),
      id(hash_value(name)),
      shape(hash_value(layout, size)) {}

void throw_unreadable(const ObjectType& type, const TypeError& cause) {
  throw TypeError(fmt::format("a field cannot be read as {}: {}", type.name, cause.what()));
}

Value fields_in(const Value& value) {
  return is_named_form(value) ? *++value.items().begin() : value;
}

void check_name_in(const Value& value, const ObjectType& type) {
  if (!is_named_form(value)) return;
  const std::string_view name = (*value.items().begin()).as_string();
  if (name != type.name) throw TypeError(fmt::format("it holds a {}", in_quotes(name)));
}

}  // namespace packing

Serializer::Serializer(const ObjectType& type)
    : type_(type), method_("field by field as " + type.layout), header_(header_of(type, method_)) {}

Serializer::Serializer(const ObjectType& type, std::string_view name, uint32_t version)
    : type_(type),
      method_(fmt::format("by '{}' version {}", name, version)),
      header_(header_of(type, method_)) {}

Serializers::Serializers(Setup setup) : setup_(std::move(setup)) {
  SerializerList winners;
  for (auto& serializer : setup_.own | std::views::reverse) {
    const auto is_rival = [&](const auto& other) {
      return other->type_.id == serializer->type_.id;
    };
    if (std::ranges::none_of(winners, is_rival)) winners.push_back(serializer);
  }
  setup_.own = std::move(winners);
}

const Serializers& Serializers::or_none(const Serializers* serializers) {
  if (serializers != nullptr) return *serializers;
  static const Serializers kNone({});
  return kNone;
}

const Serializer* Serializers::writer_of(const ObjectType& type) const {
  for (const auto& serializer : setup_.own) {
    if (serializer->type_.id != type.id) continue;
    if (serializer->type_.shape != type.shape) throw_namesake(type);
    return serializer.get();
  }
  fall_back(type);
  return nullptr;
}

const Serializer& Serializers::reader_of(const ObjectType& type, Bytes packed) const {
  const uint64_t header = packed.size() < Serializer::kHeaderBytes ? 0 : load<uint64_t>(&packed[0]);
  if ((header & kVersionBits) != kFormatVersion) throw TypeError("it holds no packed object");
  const Serializer* const found = find(header, type);
  if (found == nullptr) {
    throw TypeError((header & kTypeBits) == (type.id & kTypeBits)
                        ? "it was packed with other fields, or by a serializer or version that "
                          "this topology does not register"
                        : "it holds a type that this topology does not register");
  }
  if (found->type_.id != type.id)
    throw TypeError(fmt::format("it holds a '{}'", found->type_name()));
  if (found->type_.shape != type.shape) throw_namesake(type);
  return *found;
}

// Prefers one that was compiled for the reader's own definition of the type.
const Serializer* Serializers::find(uint64_t header, const ObjectType& type) const {
  const Serializer* found = nullptr;
  for (const SerializerList* list : {&setup_.own, setup_.others.get()}) {
    if (list == nullptr) continue;
    for (const auto& serializer : *list) {
      if (serializer->header_ != header) continue;
      found = serializer.get();
      if (found->type_.shape == type.shape) return found;
    }
  }
  return found;
}

void Serializers::fall_back(const ObjectType& type) const {
  const bool is_possible = !type.layout.empty();
  if (is_possible && setup_.allows_fallback && type.has_warned.load(std::memory_order_relaxed)) {
    return;
  }
  const std::string problem =
      fmt::format("{} emits {}, for which it has no serializer", subject(), type.name);
  if (!is_possible) {
    throw FatalError(setup_.where, problem + ", and which cannot be packed field by field",
                     how_to_register(type));
  }
  if (!setup_.allows_fallback) {
    throw FatalError(setup_.where, problem + ", and 'serializer_fallback' is false",
                     how_to_register(type));
  }
  type.has_warned.store(true, std::memory_order_relaxed);
  logging::warn_once("fallback " + type.name, fmt::format("{}, so the slower fallback packs it; {}",
                                                          problem, how_to_register(type)));
}

void Serializers::throw_namesake(const ObjectType& type) const {
  throw FatalError(
      setup_.where,
      fmt::format("{} was compiled with another definition of {} than its serializer was",
                  subject(), type.name),
      "rebuild both from one definition, or rename one of the types");
}

std::string Serializers::subject() const {
  return setup_.component.empty() ? "a component" : in_quotes(setup_.component);
}

}  // namespace millrace
