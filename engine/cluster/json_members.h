// Structs as JSON objects.
#pragma once

#include <algorithm>
#include <boost/preprocessor/seq/for_each.hpp>
#include <boost/preprocessor/stringize.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <concepts>
#include <stdexcept>
#include <utility>

#include "engine/cluster/json.h"

namespace millrace::cluster {

/// Whether each number that would become an integer in a T is one, and in its range. The library
/// would cast any, so that 4294967297 tasks became 1.
template <typename T>
bool numbers_fit(const Json& json) {
  if constexpr (std::is_enum_v<T>) {
    return numbers_fit<std::underlying_type_t<T>>(json);
  } else if constexpr (std::integral<T> && !std::same_as<T, bool>) {
    if (json.is_number_unsigned()) return std::in_range<T>(json.get<uint64_t>());
    return json.is_number_integer() ? std::in_range<T>(json.get<int64_t>()) : !json.is_number();
  } else if constexpr (requires { typename T::mapped_type; }) {
    return std::all_of(json.begin(), json.end(), numbers_fit<typename T::mapped_type>);
  } else if constexpr (requires(T maybe) { maybe.has_value(); }) {
    return numbers_fit<typename T::value_type>(json);
  } else if constexpr (std::ranges::range<T> && !std::same_as<T, std::string>) {
    return std::all_of(json.begin(), json.end(), numbers_fit<typename T::value_type>);
  } else {
    return true;
  }
}

template <typename T>
void read_member(const Json& object, const char* name, T& member) {
  const auto& members = object.get_ref<const Json::object_t&>();
  const auto found = members.find(name);
  if (found == members.end()) return;
  if (!numbers_fit<T>(found->second))
    throw std::runtime_error(std::string("its '") + name + "' has a number that is out of range");
  member = found->second.get<T>();
}

}  // namespace millrace::cluster

#define MILLRACE_WRITE_MEMBER(r, data, name) json[BOOST_PP_STRINGIZE(name)] = object.name;
#define MILLRACE_READ_MEMBER(r, data, name) \
  ::millrace::cluster::read_member(json, BOOST_PP_STRINGIZE(name), object.name);

/// Members that are missing keep their defaults, and unknown ones are passed over, so that a later
/// release may add some.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define MILLRACE_JSON(Type, ...)                                                           \
  inline void to_json(nlohmann::json& json, const Type& object) {                          \
    BOOST_PP_SEQ_FOR_EACH(MILLRACE_WRITE_MEMBER, _, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__)) \
  }                                                                                        \
  inline void from_json(const nlohmann::json& json, Type& object) {                        \
    BOOST_PP_SEQ_FOR_EACH(MILLRACE_READ_MEMBER, _, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))  \
  }
// NOLINTEND(bugprone-macro-parentheses)
