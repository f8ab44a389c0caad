#include "topo/values.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <charconv>
#include <cmath>
#include <ranges>
#include <set>

#include "topo/text.h"

namespace millrace::topo {
namespace {

using Setting = Options::Setting;

struct Unit {
  std::string_view name;
  double scale;
};

// Bounds are shown in the last unit that divides them.
constexpr auto kTimeUnits = std::to_array<Unit>({{"ns", 1},
                                                 {"µs", 1e3},
                                                 {"us", 1e3},
                                                 {"ms", 1e6},
                                                 {"s", 1e9},
                                                 {"m", 60e9},
                                                 {"min", 60e9},
                                                 {"h", 3600e9},
                                                 {"d", 86400e9}});
constexpr auto kSizeUnits = std::to_array<Unit>({{"B", 1},
                                                 {"kB", 1e3},
                                                 {"MB", 1e6},
                                                 {"GB", 1e9},
                                                 {"TB", 1e12},
                                                 {"KiB", 0x1p10},
                                                 {"MiB", 0x1p20},
                                                 {"GiB", 0x1p30},
                                                 {"TiB", 0x1p40}});
constexpr double kLargestQuantity = 0x1p62;  // Leaves room to add a duration to a clock.

std::span<const Unit> units_of(OptionType type) {
  if (type == OptionType::duration) return kTimeUnits;
  if (type == OptionType::size) return kSizeUnits;
  return {};
}

template <typename Number>
std::optional<Number> parse_whole_text(std::string_view text) {
  Number number{};
  const char* const first = std::to_address(text.begin());
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(first, last, number);
  if (error != std::errc{} || end != last) return std::nullopt;
  return number;
}

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  std::string digits(text.substr(text.starts_with('+') ? 1 : 0));
  std::erase(digits, '_');
  const std::optional<Number> number = parse_whole_text<Number>(digits);
  if (number && !std::isfinite(static_cast<double>(*number))) return std::nullopt;
  return number;
}

std::optional<double> parse_quantity(std::string_view text, std::span<const Unit> units) {
  const size_t end = std::min(text.find_first_not_of("+-0123456789._"), text.size());
  const std::optional<double> number = parse_number<double>(text.substr(0, end));
  const std::string written = lowered(trimmed(text.substr(end)));
  const auto unit = std::ranges::find(units, written, [](Unit one) { return lowered(one.name); });
  if (!number || unit == units.end()) return std::nullopt;
  return std::round(*number * unit->scale);
}

std::optional<uint32_t> parse_dotted(std::string_view text) {
  in_addr address{};
  if (inet_pton(AF_INET, std::string(trimmed(text)).c_str(), &address) != 1) return std::nullopt;
  return ntohl(address.s_addr);
}

std::string format_bound(double bound, OptionType type) {
  for (const Unit& unit : std::views::reverse(units_of(type))) {
    if (bound != 0 && std::fmod(bound, unit.scale) == 0) {
      return fmt::format("{}{}", bound / unit.scale, unit.name);
    }
  }
  return fmt::format("{}", bound);
}

/// "a, b" or "[a, b]": how a variable or a default spells a list.
std::vector<std::string> split_list(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = trimmed(text.substr(1, text.size() - 2));
  std::vector<std::string> items = text.empty() ? std::vector<std::string>{} : split(text, ',');
  for (std::string& item : items) item = std::string(trimmed(item));
  return items;
}

class SettingParser {
 public:
  SettingParser(const OptionSpec& spec, const DraftEntry& entry, Diagnostics& diagnostics)
      : spec_(spec), entry_(entry), text_(trimmed(entry.text)), diagnostics_(diagnostics) {}

  std::optional<Setting> parse() {
    if (entry_.shape == DraftEntry::Shape::faulty) return std::nullopt;
    if (spec_.type == OptionType::field_list || spec_.type == OptionType::text_list) return list();
    if (spec_.type == OptionType::mapping) return mapping();
    if (entry_.shape != DraftEntry::Shape::text) {
      return fail("takes a single value", "write one, in quotes if it starts with [ or {");
    }
    switch (spec_.type) {
      case OptionType::boolean:
        return boolean();
      case OptionType::integer:
        return bounded(parse_number<int64_t>(text_), "a whole number", "digits only, such as 1000");
      case OptionType::number:
        return bounded(parse_number<double>(text_), "a number", "one such as 1000 or 0.5");
      case OptionType::choice:
        return choice();
      case OptionType::duration:
      case OptionType::size:
        return quantity();
      default:
        return entry_.text;
    }
  }

 private:
  std::nullopt_t fail(std::string_view problem, std::string remedy) {
    diagnostics_.error(entry_.where, fmt::format("{} {}", in_quotes(spec_.name), problem),
                       std::move(remedy));
    return std::nullopt;
  }

  std::nullopt_t expected(std::string_view kind, std::string_view example) {
    return fail(fmt::format("must be {}, not {}", kind, in_quotes(text_)),
                fmt::format("write {}", example));
  }

  std::nullopt_t out_of_range() {
    const std::string bounds = describe_bounds(spec_);
    const char* const otherwise = text_.starts_with('-') ? "not negative" : "smaller";
    return fail("is out of range at " + in_quotes(text_),
                "write a value that is " + (bounds.empty() ? otherwise : bounds));
  }

  bool in_bounds(double value) const { return value >= spec_.min && value <= spec_.max; }

  template <typename Number>
  std::optional<Setting> bounded(std::optional<Number> number, std::string_view kind,
                                 std::string_view example) {
    const bool overflowed = text_.find_first_not_of("0123456789") == std::string_view::npos;
    if (!number && !overflowed) return expected(kind, example);
    if (!number || !in_bounds(static_cast<double>(*number))) return out_of_range();
    return *number;
  }

  std::optional<Setting> boolean() {
    const std::string word = lowered(text_);
    if (word == "true" || word == "yes" || word == "on") return true;
    if (word == "false" || word == "no" || word == "off") return false;
    return expected("a boolean", "true or false");
  }

  std::optional<Setting> choice() {
    auto found = std::ranges::find(spec_.choices, text_);
    if (found == spec_.choices.end())
      found = std::ranges::find(spec_.choices, folded(text_), folded);
    if (found != spec_.choices.end()) return *found;
    return fail("cannot be " + in_quotes(text_), suggest(text_, spec_.choices));
  }

  std::optional<Setting> quantity() {
    const bool is_time = spec_.type == OptionType::duration;
    const std::optional<double> value =
        text_ == "0" ? 0 : parse_quantity(text_, units_of(spec_.type));  // Equal in every unit.
    if (!value) {
      return is_time ? expected("a duration with a unit", "one such as 250us, 10ms, 30s or 5min")
                     : expected("a size with a unit", "one such as 512B, 4KiB, 64MiB or 1GiB");
    }
    if (!in_bounds(*value) || std::abs(*value) > kLargestQuantity) return out_of_range();
    const auto whole = static_cast<int64_t>(*value);
    if (is_time) return std::chrono::nanoseconds(whole);
    return whole;
  }

  std::optional<Setting> list() {
    if (entry_.shape == DraftEntry::Shape::nested || entry_.shape == DraftEntry::Shape::mapping) {
      return fail("takes a list of plain values", "write it as [a, b]");
    }
    std::vector<std::string> items =
        entry_.shape == DraftEntry::Shape::list ? entry_.items : split_list(text_);
    if (items.size() > kMaxFields) {
      return fail(fmt::format("has more than {} items", kMaxFields), "list fewer");
    }
    if (spec_.type == OptionType::text_list) return items;
    std::set<std::string_view> seen;
    for (const std::string& item : items) {
      if (item.empty()) return fail("has an empty item", "remove it");
      if (!seen.insert(item).second) return fail("repeats " + in_quotes(item), "list it once");
    }
    return items;
  }

  std::optional<Setting> mapping() {
    const bool is_blank = entry_.shape == DraftEntry::Shape::text && text_.empty();
    if (entry_.shape != DraftEntry::Shape::mapping && !is_blank) {
      return fail("takes a mapping of plain values",
                  "write it as {a: x, b: y}, with quotes round a value that starts with [ or {");
    }
    if (entry_.pairs.size() > kMaxFields) {
      return fail(fmt::format("has more than {} keys", kMaxFields), "list fewer");
    }
    std::set<std::string_view> seen;
    for (const auto& pair : entry_.pairs) {
      const std::string& key = pair.first;
      if (key.empty()) return fail("has an empty key", "give it a name");
      if (!seen.insert(key).second) return fail("repeats " + in_quotes(key), "keep one of them");
    }
    return entry_.pairs;
  }

  const OptionSpec& spec_;
  const DraftEntry& entry_;
  std::string_view text_;
  Diagnostics& diagnostics_;
};

}  // namespace

std::optional<Setting> parse_setting(const OptionSpec& spec, const DraftEntry& entry,
                                     Diagnostics& diagnostics) {
  return SettingParser(spec, entry, diagnostics).parse();
}

std::string describe_bounds(const OptionSpec& spec) {
  const std::string least = format_bound(spec.min, spec.type);
  if (spec.max < kLargestQuantity) {
    return fmt::format("from {} to {}", least, format_bound(spec.max, spec.type));
  }
  return spec.min == 0 || spec.min < -kLargestQuantity ? "" : "at least " + least;
}

std::optional<std::vector<unsigned>> parse_cpus(const std::vector<std::string>& items) {
  std::vector<unsigned> cpus;
  std::bitset<kMaxCpuIndex + 1> seen;
  for (const std::string_view item : items) {
    const size_t dash = item.find('-');
    const auto first = parse_whole_text<unsigned>(trimmed(item.substr(0, dash)));
    const auto last = dash == std::string_view::npos
                          ? first
                          : parse_whole_text<unsigned>(trimmed(item.substr(dash + 1)));
    if (!first || !last || *first > *last || *last > kMaxCpuIndex) return std::nullopt;
    for (unsigned cpu = *first; cpu <= *last; ++cpu) {
      if (seen[cpu]) return std::nullopt;
      seen.set(cpu);
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

std::optional<uint32_t> parse_host(std::string_view text) {
  const uint32_t ipv4 = parse_dotted(text).value_or(INADDR_ANY);
  if (ipv4 == INADDR_ANY || ipv4 == INADDR_BROADCAST || IN_MULTICAST(ipv4)) return std::nullopt;
  return ipv4;
}

std::optional<uint8_t> parse_netmask(std::string_view text) {
  text = trimmed(text);
  int bits = parse_whole_text<int>(text.substr(text.starts_with('/') ? 1 : 0)).value_or(0);
  if (const std::optional<uint32_t> mask = parse_dotted(text)) {
    bits = std::countl_one(*mask) == std::popcount(*mask) ? std::popcount(*mask) : 0;
  }
  if (bits < 1 || bits > 32) return std::nullopt;
  return static_cast<uint8_t>(bits);
}

std::optional<Address> parse_address(std::string_view text) {
  const std::vector<std::string> parts = split(trimmed(text), ':');
  if (parts.size() != 2) return std::nullopt;
  const Address address{parse_host(parts[0]).value_or(0),
                        parse_whole_text<uint16_t>(parts[1]).value_or(0)};
  if (address.ipv4 == 0 || address.port == 0) return std::nullopt;
  return address;
}

bool is_valid_name(std::string_view name) {
  return is_identifier(name) && name.size() <= kMaxNameBytes && !name.starts_with("__");
}

}  // namespace millrace::topo
