#include "topo/flume/substitution.h"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "topo/text.h"

namespace millrace::topo::flume {
namespace {

constexpr int kMaxDepth = 32;
constexpr size_t kMaxReferences = 100'000;

std::optional<std::string> environment(std::string_view name) {
  const char* const value = std::getenv(std::string(name).c_str());
  return value == nullptr ? std::nullopt : std::optional(value);
}

/// The present, by the commonest letters of a SimpleDateFormat pattern.
std::optional<std::string> format_date(std::string_view pattern) {
  constexpr auto kFields = std::to_array<std::pair<std::string_view, const char*>>({{"yyyy", "%Y"},
                                                                                    {"yy", "%y"},
                                                                                    {"MMMM", "%B"},
                                                                                    {"MMM", "%b"},
                                                                                    {"MM", "%m"},
                                                                                    {"M", "%-m"},
                                                                                    {"dd", "%d"},
                                                                                    {"d", "%-d"},
                                                                                    {"HH", "%H"},
                                                                                    {"H", "%-H"},
                                                                                    {"hh", "%I"},
                                                                                    {"mm", "%M"},
                                                                                    {"ss", "%S"},
                                                                                    {"EEEE", "%A"},
                                                                                    {"EEE", "%a"},
                                                                                    {"a", "%p"},
                                                                                    {"Z", "%z"}});
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::string text;
  for (bool is_quoted = false; !pattern.empty();) {
    const char letter = pattern.front();
    const std::string_view run = pattern.substr(0, pattern.find_first_not_of(letter));
    const auto* const field =
        std::ranges::find_if(kFields, [&](const auto& one) { return one.first == run; });
    const bool is_field = !is_quoted && std::isalpha(static_cast<unsigned char>(letter)) != 0;
    if (is_field && field == kFields.end()) return std::nullopt;
    std::array<char, 32> digits{letter == '\'' ? '\0' : letter};
    if (is_field) std::strftime(digits.data(), digits.size(), field->second, &local);
    text += digits.data();
    is_quoted = is_quoted != (letter == '\'');
    pattern.remove_prefix(is_field ? field->first.size() : 1);
  }
  return text;
}

/// Of the `}` that closes the reference with which `text` starts.
size_t end_of_reference(std::string_view text) {
  size_t open = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("${")) ++open;
    if (text[at] == '}' && --open == 0) return at;
  }
  return std::string_view::npos;
}

class Substituter {
 public:
  Substituter(const Properties& all, std::string agent, const Settings& settings,
              Diagnostics& diagnostics)
      : all_(all), agent_(std::move(agent)), settings_(settings), diagnostics_(diagnostics) {}

  void substitute(Property& property) {
    property_ = &property;
    const std::string written = property.value;
    has_outside_value_ = false;
    property.value = expand(written, 0);
    trim(property);
    if (!has_outside_value_) return;
    keeps_references_ = true;
    property.variable = trimmed(expand(written, 0));
    keeps_references_ = false;
  }

 private:
  std::string expand(std::string_view text, int depth) {
    std::string result;
    for (size_t start = 0; (start = text.find("${")) != std::string_view::npos;) {
      const bool is_escaped = start > 0 && text[start - 1] == '$';
      const size_t end = is_escaped ? 1 : end_of_reference(text.substr(start));
      if (end == std::string_view::npos || !may_go_on(depth)) break;
      result += text.substr(0, is_escaped ? start - 1 : start);
      const std::string_view reference = text.substr(start, end + 1);
      const std::string value = is_escaped ? std::string(reference) : resolve(reference, depth + 1);
      bytes_ += value.size();
      result += value;
      text.remove_prefix(start + end + 1);
    }
    return result.append(text);
  }

  bool may_go_on(int depth) {
    if (has_given_up_) return false;
    has_given_up_ =
        depth > kMaxDepth || ++references_ > kMaxReferences || bytes_ > kMaxExpandedBytes;
    if (has_given_up_) {
      diagnostics_.error(property_->where,
                         "references go round in a circle, or nest over 32 deep, or make over 8 "
                         "MiB, or number over 100,000",
                         "write the value out");
    }
    return !has_given_up_;
  }

  std::string resolve(std::string_view reference, int depth) {
    const std::string inside = expand(reference.substr(2, reference.size() - 3), depth);
    const size_t split = inside.find(":-");
    if (std::optional<std::string> value = look_up(inside.substr(0, split), depth)) return *value;
    if (split != std::string::npos) return inside.substr(split + 2);
    // A shell and a replacement have references of their own.
    if (!property_->key.ends_with(".command") && !property_->key.ends_with(".replaceString")) {
      diagnostics_.warning(
          property_->where, in_quotes(reference) + " has no value, and stays as it is",
          environment(inside) ? fmt::format("write ${{env:{}}} for the environment's", inside)
                              : "set it, or write a value");
    }
    return std::string(reference);
  }

  std::optional<std::string> from_environment(const std::string& name) {
    std::optional<std::string> value = environment(name);
    has_outside_value_ = has_outside_value_ || value;
    return value && keeps_references_ ? DraftEntry::kReference + ("{env:" + name + "}") : value;
  }

  std::optional<std::string> look_up(const std::string& name, int depth) {
    if (name.starts_with("env:")) return from_environment(name.substr(4));
    if (name.starts_with("sys:")) return system_property(settings_, name.substr(4));
    if (name.starts_with("date:")) return format_date(name.substr(5));
    if (const size_t bracket = name.find('[');
        bracket != std::string::npos && name.ends_with(']')) {
      std::string key = name.substr(bracket + 1, name.size() - bracket - 2);
      std::erase_if(key, [](char letter) { return letter == '\'' || letter == '"'; });
      return ask_filter(name.substr(0, bracket), key, depth);
    }
    if (const auto given = settings_.system_properties.find(name);
        given != settings_.system_properties.end())
      return given->second;
    if (std::optional<std::string> value = value_of(name, depth)) return value;
    const bool reads_environment = system_property(settings_, "propertiesImplementation")
                                       .value_or("")
                                       .ends_with(".EnvVarResolverProperties");
    return reads_environment ? from_environment(name) : std::nullopt;
  }

  std::optional<std::string> value_of(const std::string& key, int depth) {
    const auto found = all_.find(key);
    return found == all_.end() ? std::nullopt
                               : std::optional(expand(trimmed(found->second.value), depth));
  }

  std::optional<std::string> ask_filter(const std::string& filter, const std::string& key,
                                        int depth) {
    const std::string prefix = fmt::format("{}.configfilters.{}.", agent_, filter);
    const std::string type = value_of(prefix + "type", depth).value_or("");
    if (lowered(type) == "env" || type.ends_with(".EnvironmentVariableConfigFilter"))
      return from_environment(key);
    const std::optional<std::string> command = value_of(prefix + "command", depth);
    if (type.empty()) return std::nullopt;
    if (!command ||
        (lowered(type) != "external" && !type.ends_with(".ExternalProcessConfigFilter"))) {
      diagnostics_.error(property_->where,
                         fmt::format("the config filter {} has no command, or needs Java, being {}",
                                     in_quotes(filter), in_quotes(type)),
                         "give it the type env, or external and a command");
      return "";
    }
    has_outside_value_ = true;
    if (keeps_references_) return DraftEntry::kReference + ("{" + variable_for(filter, key) + "}");
    if (!settings_.run_command) {
      diagnostics_.note(property_->where,
                        "the config filter's command is not run, so this value is not checked");
      return "1";
    }
    std::vector<std::string> words = words_of(*command);
    words.push_back(key);
    try {
      const std::string output = settings_.run_command(words);
      return output.substr(0, output.find_first_of("\r\n"));
    } catch (const std::runtime_error& error) {
      diagnostics_.error(
          property_->where,
          fmt::format("the config filter {} failed: {}", in_quotes(filter), error.what()),
          "correct its command");
      return "";
    }
  }

  /// A key may be any text, such as a path in a vault, and two filters may have the same one.
  const std::string& variable_for(const std::string& filter, const std::string& key) {
    std::string& name = variables_[{filter, key}];
    if (!name.empty()) return name;
    std::string stem = key.empty() ? "secret" : key;
    std::ranges::replace_if(stem, [](char letter) { return !is_identifier({&letter, 1}); }, '_');
    name = stem;
    while (!names_.insert(name).second) name = fmt::format("{}_{}", stem, ++clashes_ + 1);
    return name;
  }

  const Properties& all_;
  std::string agent_;
  const Settings& settings_;
  Diagnostics& diagnostics_;
  Property* property_ = nullptr;
  std::map<std::pair<std::string, std::string>, std::string> variables_;  // By filter and key.
  std::set<std::string> names_;                                           // Of those.
  size_t clashes_ = 0;
  size_t references_ = 0;
  size_t bytes_ = 0;
  bool has_outside_value_ = false;  // One that may be a secret.
  bool keeps_references_ = false;
  bool has_given_up_ = false;
};

}  // namespace

Properties settings_of_agent(const Properties& all, const std::string& agent,
                             const Settings& settings, Diagnostics& diagnostics) {
  const std::string prefix = agent + '.';
  Substituter substituter(all, agent, settings, diagnostics);
  Properties own;
  for (auto entry = all.lower_bound(prefix); entry != all.end() && entry->first.starts_with(prefix);
       ++entry) {
    substituter.substitute(
        own.emplace(entry->first.substr(prefix.size()), entry->second).first->second);
  }
  return own;
}

std::optional<std::string> system_property(const Settings& settings, std::string_view name) {
  if (const auto given = settings.system_properties.find(name);
      given != settings.system_properties.end())
    return given->second;
  if (name == "file.separator") return "/";
  if (name == "path.separator") return ":";
  if (name == "os.name") return "Linux";
  if (name == "java.io.tmpdir") return "/tmp";
  if (std::error_code ignored; name == "user.dir") return std::filesystem::current_path(ignored);
  if (name != "user.home" && name != "user.name") return std::nullopt;
  const passwd* const user = getpwuid(getuid());
  if (user == nullptr) return environment(name == "user.home" ? "HOME" : "USER");
  return name == "user.home" ? user->pw_dir : user->pw_name;
}

}  // namespace millrace::topo::flume
