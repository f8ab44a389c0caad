#include "engine/api/config.h"

#include <fmt/core.h>

#include <limits>
#include <stdexcept>

#include "topo/values.h"

namespace millrace {
namespace {

template <typename T>
constexpr topo::OptionType option_type_of() {
  if constexpr (std::same_as<T, bool>) return topo::OptionType::boolean;
  if constexpr (std::same_as<T, int64_t>) return topo::OptionType::integer;
  if constexpr (std::same_as<T, double>) return topo::OptionType::number;
  if constexpr (std::same_as<T, Duration>) return topo::OptionType::duration;
  return topo::OptionType::text;
}

}  // namespace

Config& Config::set(const std::string& key, std::string_view text) {
  entries_.insert_or_assign(key, std::string(text));
  return *this;
}

Config& Config::set(const std::string& key, Duration duration) {
  return set(key, fmt::format("{}ns", duration.count()));
}

Config& Config::set_real(const std::string& key, double number) {
  return set(key, fmt::format("{}", number));
}

Config& Config::add_serializer(std::shared_ptr<const Serializer> serializer) {
  serializers_.push_back(std::move(serializer));
  return *this;
}

Config& Config::overlay(const Config& stronger) {
  for (const auto& [key, text] : stronger.entries_) set(key, text);
  serializers_.insert(serializers_.end(), stronger.serializers_.begin(),
                      stronger.serializers_.end());
  return *this;
}

template <typename T>
T Config::get(std::string_view key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end())
    throw std::invalid_argument("the config has no key " + topo::in_quotes(key));
  const topo::OptionSpec spec{.name = found->first,
                              .type = option_type_of<T>(),
                              .min = std::numeric_limits<double>::lowest()};
  topo::Diagnostics diagnostics;
  topo::DraftEntry entry;
  entry.key = found->first;
  entry.text = found->second;
  const auto setting = topo::parse_setting(spec, entry, diagnostics);
  if (setting) return std::get<T>(*setting);
  const topo::Diagnostic error = diagnostics.all().at(0);
  throw std::invalid_argument(fmt::format("in the config, {}; {}", error.problem, error.remedy));
}

template std::string Config::get<std::string>(std::string_view key) const;
template bool Config::get<bool>(std::string_view key) const;
template int64_t Config::get<int64_t>(std::string_view key) const;
template double Config::get<double>(std::string_view key) const;
template Duration Config::get<Duration>(std::string_view key) const;

}  // namespace millrace
