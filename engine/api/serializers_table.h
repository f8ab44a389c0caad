// Serializers with their types erased, as the runtime sees them. Include serializers.h to make one.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <typeinfo>

#include "alloc/value.h"
#include "engine/api/config.h"
#include "engine/api/error.h"

namespace millrace {
namespace packing {

/// What one program or plug-in knows of a C++ type.
struct ObjectType {
  /// `fields` is empty if it cannot be packed field by field.
  ObjectType(const std::type_info& info, size_t size, std::string fields);

  std::string name;    // As its declaration qualifies it, and the same under GCC and Clang.
  std::string layout;  // Such as {i64,string,[f64]}.
  uint64_t id;         // Of the name.
  uint64_t shape;      // Tells apart two plug-ins' types that share a name.
  mutable std::atomic<bool> has_warned = false;
};

[[noreturn]] void throw_unreadable(const ObjectType& type, const TypeError& cause);

/// The fields of an aggregate in the fallback's form, {"name": [fields]}, or of a bare list.
Value fields_in(const Value& value);
/// Throws TypeError if that form names another type.
void check_name_in(const Value& value, const ObjectType& type);

}  // namespace packing

/// One way to pack one type. serializer_for makes them.
class Serializer {
 public:
  /// The size of the header that starts each packed object.
  static constexpr size_t kHeaderBytes = 8;

  virtual ~Serializer() = default;

  const std::string& type_name() const { return type_.name; }
  /// "field by field as {i64,string}" or "by 'money' version 2". Two serializers of a type read
  /// each other's bytes exactly if this is equal.
  const std::string& method() const { return method_; }
  uint64_t header() const { return header_; }

 protected:
  explicit Serializer(const packing::ObjectType& type);
  Serializer(const packing::ObjectType& type, std::string_view name, uint32_t version);

 private:
  friend class Serializers;

  const packing::ObjectType& type_;
  std::string method_;
  uint64_t header_;
};

/// What one component has.
class Serializers {
 public:
  struct Setup {
    SerializerList own{};  // To pack with. Of two for one type, the later wins.
    /// Those of the whole topology. An object is read by the serializer that packed it.
    std::shared_ptr<const SerializerList> others{};
    bool allows_fallback = true;
    std::string component{};
    Location where{};
  };

  explicit Serializers(Setup setup);

  /// One for each type.
  const SerializerList& own() const { return setup_.own; }

  // For pack and unpack.
  static const Serializers& or_none(const Serializers* serializers);
  /// Null if the fallback is to be used. Throws FatalError if it may not be, or cannot.
  const Serializer* writer_of(const packing::ObjectType& type) const;
  /// Throws TypeError unless `packed` has the header of a known serializer of this type.
  const Serializer& reader_of(const packing::ObjectType& type, Bytes packed) const;

 private:
  const Serializer* find(uint64_t header, const packing::ObjectType& type) const;
  void fall_back(const packing::ObjectType& type) const;
  [[noreturn]] void throw_namesake(const packing::ObjectType& type) const;
  std::string subject() const;

  Setup setup_;
};

}  // namespace millrace
