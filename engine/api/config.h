#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "alloc/clock.h"
#include "topo/spec.h"

namespace millrace {

class Serializer;
using SerializerList = std::vector<std::shared_ptr<const Serializer>>;

/// The keys of `config`: Millrace's, which docs/topology-files.md lists, and any of your own.
/// Values are kept as the text that a YAML file would have.
class Config {
 public:
  Config() = default;
  explicit Config(topo::ConfigText entries) : entries_(std::move(entries)) {}

  Config& set(const std::string& key, std::string_view text);
  Config& set(const std::string& key, Duration duration);
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Config& set(const std::string& key, Number number) {
    if constexpr (std::same_as<Number, bool>) return set(key, number ? "true" : "false");
    if constexpr (std::floating_point<Number>) return set_real(key, number);
    return set(key, std::to_string(number));
  }

  Config& set_debug(bool is_on) { return set("debug", is_on); }
  Config& set_max_pending(uint32_t roots) { return set("max_pending", roots); }
  Config& set_message_timeout(Duration timeout) { return set("message_timeout", timeout); }
  Config& set_tick(Duration period) { return set("tick", period); }
  /// See serializers.h.
  Config& add_serializer(std::shared_ptr<const Serializer> serializer);

  /// Takes over each key and serializer of `stronger`.
  Config& overlay(const Config& stronger);

  bool has(std::string_view key) const { return entries_.contains(key); }
  /// T is std::string, bool, int64_t, double or Duration. Throws std::invalid_argument, naming the
  /// key, if it is missing or does not read as a T.
  template <typename T>
  T get(std::string_view key) const;
  template <typename T>
  T get(std::string_view key, const std::type_identity_t<T>& fallback) const {
    return has(key) ? get<T>(key) : fallback;
  }

  const topo::ConfigText& entries() const { return entries_; }
  const SerializerList& serializers() const { return serializers_; }

 private:
  Config& set_real(const std::string& key, double number);

  topo::ConfigText entries_;
  SerializerList serializers_;
};

}  // namespace millrace
