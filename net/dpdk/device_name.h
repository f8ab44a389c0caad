#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace::net::dpdk {

inline constexpr size_t kMaxDeviceTextBytes = 1024;

enum class Driver : uint8_t { pci, af_packet, af_xdp, memif, other };

/// What a user wrote for `device`: a PCI address or a virtual device, then `,key=value` arguments.
class DeviceName {
 public:
  /// Throws std::runtime_error with the cause and what to write instead.
  explicit DeviceName(std::string_view text);

  Driver driver() const { return driver_; }
  /// Without the arguments, which may hold a secret. A PCI address is in its full form.
  const std::string& name() const { return name_; }
  /// As DPDK reads it.
  std::string text() const;

  std::optional<std::string> argument(std::string_view key) const;
  /// Throws unless the argument is absent or a number from `least` to `most`.
  std::optional<uint32_t> number(std::string_view key, uint32_t least, uint32_t most) const;
  /// Adds the argument unless it is there.
  void set_default(std::string_view key, std::string value);

  /// Throws std::runtime_error: "device 'NAME' PROBLEM; REMEDY".
  [[noreturn]] void refuse(std::string_view problem, std::string_view remedy) const;

 private:
  void add_argument(std::string_view text);

  std::string name_;
  Driver driver_ = Driver::other;
  std::vector<std::pair<std::string, std::string>> arguments_;
};

}  // namespace millrace::net::dpdk
