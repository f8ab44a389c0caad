#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& to, const std::optional<T>& from) { to = from ? json(*from) : json(); }
  static void from_json(const json& from, std::optional<T>& to) {
    to = from.is_null() ? std::nullopt : std::optional(from.get<T>());
  }
};

namespace millrace::cluster {

using Json = nlohmann::json;

/// Whether it is the empty text, of which `empty()` is false.
inline bool is_blank(const Json& json) {
  return json.is_string() && json.get_ref<const std::string&>().empty();
}

/// Bytes that are not UTF-8 are replaced.
inline std::string text_of(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Copying a value recurses, so its depth is bounded. Throws std::runtime_error.
inline Json parse_json(std::string_view text) {
  constexpr int kMaxDepth = 32;
  const auto bound = [](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    if (depth > kMaxDepth) throw std::runtime_error("the JSON is nested too deeply");
    return true;
  };
  Json json = Json::parse(text, bound, false);
  if (!json.is_object()) throw std::runtime_error("it is no JSON object");
  return json;
}

}  // namespace millrace::cluster
