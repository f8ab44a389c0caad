#include "net/dpdk/device_name.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>

namespace millrace::net::dpdk {
namespace {

constexpr size_t kMaxNameBytes = 63;
constexpr std::string_view kWhatToWrite =
    "write a PCI address such as 0000:81:00.0, or a virtual device such as "
    "net_af_packet0,iface=eth1";

struct KnownDriver {
  Driver driver;
  std::string_view prefix;
  std::string_view keys;
};

constexpr std::array kKnownDrivers = {
    KnownDriver{Driver::af_packet, "net_af_packet",
                "iface, qpairs, blocksz, framesz, framecnt, qdisc_bypass"},
    KnownDriver{Driver::af_xdp, "net_af_xdp",
                "iface, start_queue, queue_count, shared_umem, xdp_prog, busy_budget, force_copy"},
    KnownDriver{Driver::memif, "net_memif",
                "id, role, bsize, rsize, socket, socket-abstract, mac, zero-copy, secret"}};

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

/// Takes all before the next comma that no brackets enclose, and that comma.
std::string_view take_part(std::string_view& text) {
  size_t end = 0;
  for (bool is_in_list = false; end < text.size() && (is_in_list || text[end] != ','); ++end) {
    is_in_list = text[end] == '[' || (is_in_list && text[end] != ']');
  }
  const std::string_view part = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return trimmed(part);
}

bool is_word(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char each) {
    return std::isalnum(each) != 0 || each == '_' || each == '-';
  });
}

std::optional<uint32_t> parse_number(std::string_view text, int base, uint32_t most) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc{} || end != text.end() || number > most) return std::nullopt;
  return number;
}

std::optional<std::string> full_pci_address(std::string_view text) {
  const auto take_last = [&text](char separator, uint32_t most) {
    const size_t at = text.rfind(separator);
    const std::string_view digits = text.substr(at + 1);
    text = at == std::string_view::npos ? "0" : text.substr(0, at);
    return parse_number(digits, 16, most);
  };
  if (text.find(':') == std::string_view::npos) return std::nullopt;
  const auto function = take_last('.', 7);
  const auto slot = take_last(':', 0x1f);
  const auto bus = take_last(':', 0xff);
  const auto domain = parse_number(text, 16, UINT32_MAX);
  if (!function || !slot || !bus || !domain) return std::nullopt;
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", *domain, *bus, *slot, *function);
}

}  // namespace

DeviceName::DeviceName(std::string_view text) {
  text = trimmed(text);
  const auto is_control = [](unsigned char each) { return each < ' ' && each != '\t'; };
  if (text.size() > kMaxDeviceTextBytes || std::ranges::any_of(text, is_control)) {
    throw std::runtime_error(fmt::format("a device must be one line of at most {} bytes; {}",
                                         kMaxDeviceTextBytes, kWhatToWrite));
  }
  name_ = take_part(text);
  if (const std::optional<std::string> address = full_pci_address(name_)) {
    name_ = *address;
    driver_ = Driver::pci;
  } else if (!is_word(name_) || name_.size() > kMaxNameBytes) {
    refuse("is not a device's name", kWhatToWrite);
  }
  while (!text.empty()) add_argument(take_part(text));

  for (const KnownDriver& known : kKnownDrivers) {
    if (!name_.starts_with(known.prefix)) continue;
    driver_ = known.driver;
    const std::string keys = fmt::format(" {},", known.keys);
    for (const auto& [key, value] : arguments_) {
      if (keys.find(fmt::format(" {},", key)) != std::string::npos) continue;
      refuse(fmt::format("has no argument '{}'", key), fmt::format("it takes {}", known.keys));
    }
  }
}

void DeviceName::add_argument(std::string_view text) {
  if (text.empty()) return;
  const size_t equals = text.find('=');
  const std::string_view key = trimmed(text.substr(0, equals));
  const std::string_view value =
      equals == std::string_view::npos ? "" : trimmed(text.substr(equals + 1));
  const bool has_open_list = value.rfind('[') + 1 > value.rfind(']') + 1;
  if (!is_word(key) || value.empty() || has_open_list) {
    refuse("has a malformed argument", "write each as key=value, with commas between them");
  }
  // Some drivers take a list that way.
  if (argument(key) && std::ranges::any_of(kKnownDrivers, [&](const KnownDriver& known) {
        return name_.starts_with(known.prefix);
      })) {
    refuse(fmt::format("has '{}' twice", key), "remove one");
  }
  arguments_.emplace_back(key, value);
}

std::string DeviceName::text() const {
  std::string text = name_;
  for (const auto& [key, value] : arguments_) text += fmt::format(",{}={}", key, value);
  return text;
}

std::optional<std::string> DeviceName::argument(std::string_view key) const {
  for (const auto& [own_key, value] : arguments_) {
    if (own_key == key) return value;
  }
  return std::nullopt;
}

std::optional<uint32_t> DeviceName::number(std::string_view key, uint32_t least,
                                           uint32_t most) const {
  const std::optional<std::string> text = argument(key);
  if (!text) return std::nullopt;
  const std::optional<uint32_t> number = parse_number(*text, 10, most);
  if (!number || *number < least) {
    refuse(fmt::format("has {}={}", key, *text),
           fmt::format("write a number from {} to {}", least, most));
  }
  return number;
}

void DeviceName::set_default(std::string_view key, std::string value) {
  if (!argument(key)) arguments_.emplace_back(key, std::move(value));
}

void DeviceName::refuse(std::string_view problem, std::string_view remedy) const {
  throw std::runtime_error(fmt::format("device '{}' {}; {}", name_, problem, remedy));
}

}  // namespace millrace::net::dpdk
