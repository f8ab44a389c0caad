#include "topo/variables.h"

#include <fmt/format.h>

#include <cstdlib>
#include <vector>

#include "topo/text.h"

namespace millrace::topo {

std::optional<std::string> Expander::expand(std::string_view text, const Location& where) {
  if (text.find('\0') != std::string_view::npos) {
    diagnostics_.error(where, "a value cannot hold a NUL character", "remove it");
    return std::nullopt;
  }
  std::string result;
  bool is_whole = true;
  for (size_t open = text.find("${"); open != std::string_view::npos; open = text.find("${")) {
    const bool is_escaped = open > 0 && text[open - 1] == '$';
    result += text.substr(0, open);
    text.remove_prefix(open + 2);
    if (is_escaped) {
      result += '{';
      continue;
    }
    const size_t close = text.find('}');
    if (close == std::string_view::npos) {
      diagnostics_.error(where, "'${' is never closed",
                         "add '}', or write '$${' for the text itself");
      return std::nullopt;
    }
    const std::optional<std::string> value = look_up(text.substr(0, close), where);
    if (value && !spend(value->size(), where)) return std::nullopt;
    is_whole = is_whole && value;
    result += value.value_or("");
    text.remove_prefix(close + 1);
  }
  if (!is_whole) return std::nullopt;
  return result.append(text);
}

std::optional<std::string> Expander::look_up(std::string_view reference, const Location& where) {
  constexpr std::string_view kEnvironment = "env:";
  const size_t mark = reference.find(":-");
  const std::string full_name(reference.substr(0, mark));
  const bool is_environment = full_name.starts_with(kEnvironment);
  const std::string name = full_name.substr(is_environment ? kEnvironment.size() : 0);
  if (!is_environment) mentioned_.insert(name.substr(0, name.find(':')));
  if (!is_identifier(name) || reference.find("${") != std::string_view::npos) {
    diagnostics_.error(where, in_quotes(fmt::format("${{{}}}", reference)) + " is not a variable",
                       "write ${name}, ${name:-default} or ${env:NAME}, and do not nest them");
    return std::nullopt;
  }

  std::optional<std::string> value;
  if (is_environment) {
    if (const char* const set = secure_getenv(name.c_str())) value = set;
  } else if (const auto set = variables_.find(name); set != variables_.end()) {
    value = set->second;
  }
  if (mark != std::string_view::npos && (!value || value->empty())) {
    value = reference.substr(mark + 2);
  }
  if (!value && reported_.insert(full_name).second) {
    diagnostics_.error(where,
                       fmt::format("{}variable {} is not set", is_environment ? "environment " : "",
                                   in_quotes(name)),
                       fmt::format("{} {}=..., or write ${{{}:-default}}",
                                   is_environment ? "export" : "pass --set", name, full_name));
  }
  return value;
}

bool Expander::spend(size_t bytes, const Location& where) {
  const bool did_fit = expanded_bytes_ <= kMaxExpandedBytes;
  expanded_bytes_ += bytes;
  if (expanded_bytes_ <= kMaxExpandedBytes) return true;
  if (did_fit) {
    diagnostics_.error(where,
                       fmt::format("variables expand to more than {} MiB", kMaxExpandedBytes >> 20),
                       "pass shorter values");
  }
  return false;
}

void Expander::warn_of_unused(const std::string& file) {
  if (expanded_bytes_ > kMaxExpandedBytes) return;
  const std::vector<std::string> names(mentioned_.begin(), mentioned_.end());
  for (const auto& variable : variables_) {
    const std::string& name = variable.first;
    if (mentioned_.contains(name) || diagnostics_.is_full()) continue;
    diagnostics_.warning({file, 0},
                         fmt::format("--set {} is not used by the file", in_quotes(name)),
                         names.empty() ? "leave it out" : suggest(name, names));
  }
}

}  // namespace millrace::topo
