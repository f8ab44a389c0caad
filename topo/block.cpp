#include "topo/block.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "topo/text.h"
#include "topo/values.h"

namespace millrace::topo {
namespace {

bool is_blank(const DraftEntry& entry, const OptionSpec& spec) {
  if (entry.shape != DraftEntry::Shape::text) return false;
  // Empty text can be meant, where it replaces a default.
  if (spec.type == OptionType::text) return entry.text.empty() && !spec.fallback;
  return trimmed(entry.text).empty();
}

/// A path, a command or a library's setting would silently end there.
bool holds_nul(const DraftEntry& entry) {
  const auto has = [](const std::string& text) { return text.find('\0') != std::string::npos; };
  const auto pair_has = [&](const auto& pair) { return has(pair.first) || has(pair.second); };
  return has(entry.text) || std::ranges::any_of(entry.items, has) ||
         std::ranges::any_of(entry.pairs, pair_has);
}

}  // namespace

Block::Block(const DraftBlock& draft, const BlockRules& rules, Diagnostics& diagnostics)
    : values_(draft.where), is_partial_(draft.is_partial) {
  std::map<std::string_view, const DraftEntry*> seen;
  std::vector<const DraftEntry*> strangers;
  for (const DraftEntry& entry : draft.entries) {
    const auto spec = std::ranges::find(rules.keys, entry.key, &OptionSpec::name);
    if (const auto [first, is_new] = seen.emplace(entry.key, &entry); !is_new) {
      report_repeat("key", entry.key, entry.where, first->second->where, diagnostics);
    } else if (holds_nul(entry)) {
      diagnostics.error(entry.where, in_quotes(entry.key) + " cannot hold a NUL character",
                        "remove it");
      faulty_.insert(entry.key);
    } else if (spec != rules.keys.end()) {
      take(entry, *spec, diagnostics);
    } else {
      strangers.push_back(&entry);
    }
  }
  for (const DraftEntry* entry : strangers) reject_key(*entry, rules, diagnostics);
  for (const OptionSpec& spec : rules.keys) fill_in(spec, rules, diagnostics);
}

void Block::take(const DraftEntry& entry, const OptionSpec& spec, Diagnostics& diagnostics) {
  std::optional<Options::Setting> setting;
  if (!is_blank(entry, spec)) {
    setting = parse_setting(spec, entry, diagnostics);
  } else if (spec.required) {
    diagnostics.error(entry.where, in_quotes(entry.key) + " is empty", "give it a value");
  } else {
    return;
  }
  if (setting) {
    values_.set(spec.name, std::move(*setting), entry.where);
    // As OPTION.KEY, so that a component can name the line of one key of a mapping.
    for (size_t at = 0; at < entry.pairs_where.size(); ++at) {
      const auto& [key, text] = entry.pairs[at];
      values_.set(fmt::format("{}.{}", spec.name, key), text, entry.pairs_where[at]);
    }
  } else {
    faulty_.insert(spec.name);
  }
}

void Block::reject_key(const DraftEntry& entry, const BlockRules& rules, Diagnostics& diagnostics) {
  std::vector<std::string> known;
  std::ranges::transform(rules.keys, std::back_inserter(known), &OptionSpec::name);
  std::ranges::copy(rules.reader_keys, std::back_inserter(known));
  const std::optional<std::string> meant = nearest(entry.key, known);
  const bool explains_a_gap = meant && !values_.has(*meant) && faulty_.insert(*meant).second;
  if (rules.allows_other_keys && !explains_a_gap) return;
  diagnostics.unknown(entry.where,
                      fmt::format("unknown key {} in {}", in_quotes(entry.key), rules.subject),
                      entry.key, known);
}

void Block::fill_in(const OptionSpec& spec, const BlockRules& rules, Diagnostics& diagnostics) {
  if (values_.has(spec.name) || faulty_.contains(spec.name)) return;
  if (spec.fallback) {
    const DraftEntry entry{.key = spec.name, .where = values_.where(), .text = *spec.fallback};
    if (auto setting = parse_setting(spec, entry, diagnostics)) {
      values_.set(spec.name, std::move(*setting));
    } else {
      faulty_.insert(spec.name);
    }
  } else if (spec.required && !is_partial_) {
    faulty_.insert(spec.name);
    diagnostics.error(values_.where(),
                      fmt::format("{} has no {}", rules.subject, in_quotes(spec.name)),
                      fmt::format("add '{}: ...'", spec.name));
  }
}

std::vector<unsigned> read_cores(const Options& values, Diagnostics& diagnostics) {
  if (!values.has("cores")) return {};
  const std::vector<std::string>& items = values.list("cores");
  if (auto cpus = parse_cpus(items)) return std::move(*cpus);
  diagnostics.error(
      values.where("cores"),
      "'cores' cannot be " + in_quotes(fmt::to_string(fmt::join(items, ","))),
      fmt::format("name each CPU once, from 0 to {}, as in [2, 3] or \"2-5,8\"", kMaxCpuIndex));
  return {};
}

void check_name(std::string_view kind, std::string_view name, const Location& where,
                Diagnostics& diagnostics) {
  if (is_valid_name(name)) return;
  diagnostics.error(where, fmt::format("a {} cannot be named {}", kind, in_quotes(name)),
                    fmt::format("use up to {} ASCII letters, digits, '_', '-' and '.', and do not "
                                "start with '__'",
                                kMaxNameBytes));
}

void report_repeat(std::string_view kind, std::string_view name, const Location& where,
                   const Location& first, Diagnostics& diagnostics) {
  diagnostics.error(where,
                    fmt::format("{} {} is already on line {}", kind, in_quotes(name), first.line),
                    kind == "key" ? "keep one of them" : "give each its own name");
}

}  // namespace millrace::topo
