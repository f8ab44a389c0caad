#include "topo/flume/section.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "topo/text.h"

namespace millrace::topo::flume {
namespace {

std::string skeleton_of(std::string_view name) {
  std::string letters = folded(name.substr(name.starts_with("sink.") ? 5 : 0));
  std::erase(letters, '.');
  return letters;
}

/// No value may hold a NUL, but a pattern can name one.
std::string with_nuls_named(std::string_view pattern) {
  std::string named;
  for (const char letter : pattern) named += letter == '\0' ? "\\x00" : std::string(1, letter);
  return named;
}

bool is_pattern(std::string_view name) {
  return name == "regex" || name == "matching" || name.ends_with("Pattern");
}

/// Without the agent's name and `prefix`.
std::string name_in(const std::string& prefix, const Property& property) {
  const size_t start = property.key.find('.' + prefix);
  return prefix.empty() || start == std::string::npos
             ? property.key.substr(property.key.find('.') + 1)
             : property.key.substr(start + 1 + prefix.size());
}

void warn_of_utf8(const Property& property, const std::string& name, Diagnostics& diagnostics) {
  diagnostics.warning(property.where,
                      in_quotes(name) + " looks like UTF-8, but is read as ISO 8859-1, as in Flume",
                      "write each such character as \\uXXXX");
}

}  // namespace

Section::Section(Properties& properties, std::string prefix, std::string subject, Location where,
                 Diagnostics& diagnostics)
    : properties_(properties),
      prefix_(std::move(prefix)),
      subject_(std::move(subject)),
      where_(std::move(where)),
      diagnostics_(diagnostics) {}

Section Section::inner(const std::string& prefix, std::string subject,
                       const Location& where) const {
  return {properties_, prefix_ + prefix, std::move(subject), where, diagnostics_};
}

bool Section::empty() const {
  const auto first = properties_.lower_bound(prefix_);
  return first == properties_.end() || !first->first.starts_with(prefix_);
}

std::vector<Property*> Section::unused() const {
  std::vector<Property*> found;
  for (auto entry = properties_.lower_bound(prefix_);
       entry != properties_.end() && entry->first.starts_with(prefix_); ++entry) {
    if (!entry->second.is_used) found.push_back(&entry->second);
  }
  return found;
}

Property* Section::find_slip(std::string_view name, const std::vector<std::string>& slips) {
  if (const auto known = slips_.find(name); known != slips_.end()) return known->second;
  const std::string skeleton = skeleton_of(name);
  for (Property* const property : unused()) {
    const std::string written = name_in(prefix_, *property);
    if (skeleton_of(written) != skeleton && std::ranges::count(slips, '~' + written) == 0) continue;
    diagnostics_.warning(property->where,
                         fmt::format("Flume ignores {} of {}, but here it is taken as {}",
                                     in_quotes(written), subject_, in_quotes(name)),
                         "write that");
    return slips_[std::string(name)] = property;
  }
  return nullptr;
}

const Property* Section::find(std::string_view key, bool is_required) {
  const std::vector<std::string> names = split(key, '|');
  known_.push_back(names.front());
  Property* found = nullptr;
  for (const std::string& name : names) {
    const auto entry = properties_.find(prefix_ + name);
    if (entry != properties_.end() && found == nullptr) found = &entry->second;
  }
  if (found == nullptr) found = find_slip(names.front(), names);
  if (found == nullptr) return nullptr;
  found->is_used = true;
  if (found->is_blank && !is_required) {
    diagnostics_.warning(
        found->where,
        in_quotes(names.front()) + " is only white space, which is dropped, as in Flume",
        "remove it, or write more than white space");
    return nullptr;
  }
  if (found->is_blank) {
    diagnostics_.warning(
        found->where,
        in_quotes(names.front()) + " is only white space, which Flume drops, but here it is kept",
        "in a pattern, write a tab as \\\\t");
  }
  if (found->has_lost_backslash && is_pattern(names.front())) {
    diagnostics_.warning(found->where,
                         in_quotes(names.front()) + " loses a backslash, as in Flume, and is " +
                             in_quotes(found->value),
                         "write each backslash twice");
  }
  if (is_pattern(names.front())) found->value = with_nuls_named(found->value);
  if (found->looks_like_utf8) warn_of_utf8(*found, names.front(), diagnostics_);
  return found->value.empty() ? nullptr : found;
}

std::optional<std::string> Section::peek(const std::string& name) const {
  const auto found = properties_.find(prefix_ + name);
  return found == properties_.end() ? std::nullopt : std::optional(found->second.value);
}

const Property* Section::require(std::string_view key) {
  if (const Property* const found = find(key, true)) return found;
  const std::string name(key.substr(0, key.find('|')));
  std::string remedy = "add it";
  for (const Property* const property : unused()) {
    if (!nearest(name_in(prefix_, *property), std::span(&name, 1))) continue;
    remedy = fmt::format("is {} on line {} meant for it?", in_quotes(name_in(prefix_, *property)),
                         property->where.line);
    break;
  }
  diagnostics_.error(where_, fmt::format("{} has no {}", subject_, in_quotes(name)), remedy);
  return nullptr;
}

std::vector<std::pair<std::string, const Property*>> Section::under(const std::string& prefix) {
  std::vector<std::pair<std::string, const Property*>> found;
  for (Property* const property : inner(prefix, {}, {}).unused()) {
    property->is_used = true;
    if (property->looks_like_utf8)
      warn_of_utf8(*property, name_in(prefix_, *property), diagnostics_);
    if (!property->value.empty())
      found.emplace_back(name_in(prefix_ + prefix, *property), property);
  }
  return found;
}

std::string Section::plain(const Property& property) const {
  const std::string& value = property.value;
  const size_t comment = std::min(value.find('#'), value.find(" //"));
  if (comment == std::string::npos) return value;
  diagnostics_.warning(property.where,
                       "Flume takes a comment after a value as part of it, but here it is left out",
                       "put it on a line of its own");
  return std::string(trimmed(value.substr(0, comment)));
}

std::optional<int64_t> Section::number(const Property* property) const {
  if (property == nullptr) return std::nullopt;
  const std::string text = plain(*property);
  int64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, number);
  if (parsed.ec == std::errc() && parsed.ptr == end) return number;
  diagnostics_.error(property->where,
                     fmt::format("{} of {} must be a whole number, not {}",
                                 in_quotes(name_in(prefix_, *property)), subject_, in_quotes(text)),
                     "write digits, with no unit");
  return std::nullopt;
}

bool Section::is_set(std::string_view key, bool otherwise) {
  const Property* const property = find(key);
  if (property == nullptr) return otherwise;
  const std::string word = lowered(plain(*property));
  if (word != "true" && word != "false") {
    diagnostics_.warning(property->where, in_quotes(word) + " counts as false, as in Flume",
                         "write true or false");
  }
  return word == "true";
}

std::vector<std::string> Section::names(const Property* property) const {
  if (property == nullptr) return {};
  std::string text = plain(*property);
  if (text.find(',') != std::string::npos) {
    diagnostics_.warning(property->where,
                         "Flume takes a comma as part of a name, but here it parts them",
                         "part them with spaces");
    std::ranges::replace(text, ',', ' ');
  }
  return words_of(text);
}

void Section::moot(std::string_view key, std::string_view why) {
  const Property* const property = find(key);
  if (property == nullptr) return;
  diagnostics_.note(property->where, fmt::format("{} has no effect here, as {}",
                                                 in_quotes(name_in(prefix_, *property)), why));
}

void Section::report_the_rest() {
  for (Property* const property : unused()) {
    property->is_used = true;
    const std::string name = name_in(prefix_, *property);
    const std::optional<std::string> meant = nearest(name, known_);
    diagnostics_.warning(
        property->where,
        fmt::format("{} has no use for {}, which is ignored", subject_, in_quotes(name)),
        meant && !name.starts_with(*meant + '.') && *meant != name
            ? "did you mean " + in_quotes(*meant) + "?"
            : "remove it");
  }
}

void Section::pass_over_the_rest() {
  for (Property* const property : unused()) property->is_used = true;
}

}  // namespace millrace::topo::flume
