#include "topo/flume/mapper.h"

#include <fmt/format.h>

#include <algorithm>

#include "topo/flume/substitution.h"
#include "topo/source_text.h"
#include "topo/text.h"

namespace millrace::topo::flume {
namespace {

constexpr std::string_view kPackage = "org.apache.flume.";
constexpr auto kKindNames =
    std::to_array<std::string_view>({"source", "interceptor", "channel", "sink"});
constexpr auto kAbsentTypes =
    std::to_array<std::string_view>({"thrift", "jms", "irc", "hive", "hbase", "hbase2",
                                     "asynchbase", "morphline_solr", "elasticsearch"});

std::span<const Translation> translations_of(Kind kind) {
  if (kind == Kind::source) return source_translations();
  if (kind == Kind::interceptor) return interceptor_translations();
  return kind == Kind::channel ? channel_translations() : sink_translations();
}

bool is_named(const Translation& translation, const std::string& type) {
  return lowered(type) == translation.short_name ||
         type == fmt::format("{}{}", kPackage, translation.class_name);
}

std::string after_mapping(const Mapper& mapper, const std::string& type) {
  const Variables& classes = mapper.surroundings.settings.classes;
  const auto found = classes.find(type);
  return found == classes.end() ? type : found->second;
}

std::string as_lua_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const bool is_plain = (letter >= ' ' || letter < 0) && letter != '"' && letter != '\\';
    quoted += is_plain ? std::string(1, letter) : fmt::format("\\{:03}", static_cast<int>(letter));
  }
  return quoted + '"';
}

void map_lua(Mapper& mapper, const std::string& path) {
  Diagnostics& diagnostics = mapper.diagnostics();
  const std::optional<std::string> bytes = read_source_file(path, diagnostics);
  const std::optional<std::string> script =
      bytes ? decode_source(*bytes, path, diagnostics) : std::nullopt;
  if (script && trimmed(*script).empty())
    diagnostics.error({path}, "the script is empty",
                      "write `emit(headers, body)` to pass events on");
  std::string table = "properties = {";
  for (const auto& [key, property] : mapper.under("")) {
    table += fmt::format("[{}] = {}, ", as_lua_string(key), as_lua_string(property->value));
  }
  mapper.set("type", "map");
  mapper.set("init", table + "}");
  mapper.set("script", script.value_or(""), {path, 1});
  mapper.set_list("fields", {"headers", "body"}, mapper.where());
  mapper.set("pass_errors", "true");
}

/// A key that it has no option for is in its config, as flume.KEY.
void map_own_type(Mapper& mapper, const ComponentSpec& spec) {
  mapper.set("type", spec.type);
  for (const auto& [key, property] : mapper.under("")) {
    if (std::ranges::count(spec.options, key, &OptionSpec::name) > 0) {
      mapper.text(property, key);
    } else {
      mapper.draft.config.entries.push_back(
          text_entry("flume." + key, property->value, property->where));
    }
  }
}

void refuse_type(const Mapper& mapper, Kind kind, const std::string& type,
                 const Property& property) {
  const std::string_view noun = kKindNames.at(static_cast<size_t>(kind));
  const std::string remedy = fmt::format(
      "give it another type, or map it with --plugin FILE --map {}{}", in_quotes(type + "=TYPE"),
      kind == Kind::interceptor ? ", or to a script with =FILE.lua" : "");
  if (type.find_first_of(".$") != std::string::npos) {
    return mapper.diagnostics().error(property.where,
                                      fmt::format("{} is the Java class {}, which cannot run here",
                                                  mapper.subject(), in_quotes(type)),
                                      remedy);
  }
  if (std::ranges::count(kAbsentTypes, lowered(type)) > 0) {
    return mapper.diagnostics().error(
        property.where, fmt::format("Millrace has no {} {}", in_quotes(type), noun), remedy);
  }
  std::vector<std::string> known;
  for (const Translation& each : translations_of(kind)) known.emplace_back(each.short_name);
  mapper.diagnostics().unknown(
      property.where, fmt::format("unknown {} type {}", noun, in_quotes(type)), type, known);
}

void translate_type(Mapper& mapper, Kind kind, const Property& property) {
  const std::string type = after_mapping(mapper, mapper.plain(property));
  for (const Translation& each : translations_of(kind)) {
    if (!is_named(each, type)) continue;
    mapper.set("type", std::string(each.type), property.where);
    each.translate(mapper);
    return mapper.report_the_rest();
  }
  if (type.ends_with(".lua")) {
    if (kind == Kind::interceptor) return map_lua(mapper, type);
    return mapper.diagnostics().error(
        property.where,
        mapper.subject() + " is mapped to a script, which can only be an interceptor",
        "map it to a plug-in's type");
  }
  for (const auto& spec : mapper.surroundings.catalog) {
    if (spec->type == type && spec->role == mapper.draft.role) return map_own_type(mapper, *spec);
  }
  refuse_type(mapper, kind, type, property);
}

}  // namespace

std::string host_and_port(std::string host, std::string_view port) {
  if (host.find(':') != std::string::npos && !host.starts_with('[')) host = '[' + host + ']';
  return fmt::format("{}:{}", host, port);
}

DraftEntry text_entry(std::string key, std::string text, Location where) {
  return {.key = std::move(key), .where = std::move(where), .text = std::move(text)};
}

Mapper::Mapper(Section section, const std::string& name, Role role, Surroundings& surroundings)
    : Section(std::move(section)),
      draft{name, role, {where()}, {}, {where()}},
      surroundings(surroundings) {}

void Mapper::set(const std::string& option, std::string text, const Location& where) {
  std::vector<DraftEntry>& entries = draft.block.entries;
  std::erase_if(entries, [&](const DraftEntry& entry) { return entry.key == option; });
  entries.push_back(text_entry(option, std::move(text), where));
}

void Mapper::set_list(const std::string& option, std::vector<std::string> items,
                      const Location& where) {
  if (items.empty()) return;
  set(option, {}, where);
  draft.block.entries.back().shape = DraftEntry::Shape::list;
  draft.block.entries.back().items = std::move(items);
}

void Mapper::add_pair(const std::string& option, std::string key, std::string text,
                      const Location& where) {
  std::vector<DraftEntry>& entries = draft.block.entries;
  auto entry = std::ranges::find(entries, option, &DraftEntry::key);
  if (entry == entries.end())
    entry =
        entries.insert(entry, {.key = option, .where = where, .shape = DraftEntry::Shape::mapping});
  entry->pairs.emplace_back(std::move(key), std::move(text));
  entry->pairs_where.push_back(where);
}

void Mapper::text(const Property* property, const std::string& option) {
  if (property == nullptr) return;
  set(option, property->value, property->where);
  draft.block.entries.back().variable = property->variable;
}

void Mapper::flag(std::string_view key, const std::string& option) {
  if (const Property* const property = find(key))
    set(option, is_set(key) ? "true" : "false", property->where);
}

void Mapper::quantity(std::string_view key, const std::string& option, std::string_view unit,
                      int64_t least) {
  const Property* const property = find(key);
  const std::optional<int64_t> value = number(property);
  if (value >= least) {
    set(option, fmt::format("{}{}", *value, unit), property->where);
  } else if (value) {
    diagnostics().note(property->where, fmt::format("a value under {} counts as none", least));
  }
}

void Mapper::clamped(std::string_view key, const std::string& option, std::string_view unit,
                     int64_t most) {
  quantity(key, option, unit, 1);
  const Property* const property = find(key);
  if (number(property) <= most) return;
  set(option, fmt::format("{}{}", most, unit), property->where);
  diagnostics().note(property->where, fmt::format("a value over {0} counts as {0}", most));
}

std::string Mapper::choice(std::string_view key, const std::string& option, Choices choices) {
  const Property* const property = find(key);
  if (property == nullptr) return std::string(choices.begin()->second);
  const std::string written = after_mapping(*this, plain(*property));
  std::vector<std::string> words;
  for (const auto& [flumes, ours] : choices) {
    if (flumes.find('.') == std::string_view::npos) words.emplace_back(flumes);
    if (lowered(written) != lowered(flumes) && written != fmt::format("{}{}", kPackage, flumes))
      continue;
    if (!option.empty()) set(option, std::string(ours), property->where);
    return std::string(ours);
  }
  if (written.find_first_of(".$") == std::string::npos) {
    diagnostics().unknown(
        property->where,
        fmt::format("{} of {} cannot be {}", in_quotes(key.substr(0, key.find('|'))), subject(),
                    in_quotes(written)),
        written, words);
  } else {
    diagnostics().error(
        property->where,
        fmt::format("{} uses the Java class {}, which cannot run here", subject(),
                    in_quotes(written)),
        fmt::format("write one of {}, or map it to one with --map", fmt::join(words, ", ")));
  }
  return {};
}

void Mapper::address(const Property* host, const Property* port, const std::string& option) {
  if (const std::optional<int64_t> digits = number(port)) {
    set(option, host_and_port(host == nullptr ? "0.0.0.0" : plain(*host), fmt::to_string(*digits)),
        port->where);
  }
}

void Mapper::note_batch(std::string_view key, int64_t fallback) {
  const Property* const property = find(key);
  batch = {number(property).value_or(fallback), property == nullptr ? where() : property->where};
}

std::string Mapper::home() const {
  return system_property(surroundings.settings, "user.home").value_or(".");
}

std::string Mapper::option(std::string_view name) const {
  const auto found = std::ranges::find(draft.block.entries, name, &DraftEntry::key);
  return found == draft.block.entries.end() ? "" : found->text;
}

bool is_built_in(Kind kind, const std::string& type) {
  return std::ranges::any_of(translations_of(kind),
                             [&](const Translation& each) { return is_named(each, type); });
}

void translate(Mapper& mapper, Kind kind) {
  const size_t errors_before = mapper.diagnostics().error_count();
  const auto own_options = mapper.under("millrace.");
  if (const Property* const type = mapper.require("type")) {
    mapper.draft.block.where = type->where;
    translate_type(mapper, kind, *type);
  }
  mapper.pass_over_the_rest();
  for (const auto& [option, property] : own_options) mapper.text(property, option);
  if (mapper.diagnostics().error_count() == errors_before) return;
  mapper.draft.block.entries = {
      {.key = "type", .where = mapper.where(), .shape = DraftEntry::Shape::faulty}};
}

}  // namespace millrace::topo::flume
