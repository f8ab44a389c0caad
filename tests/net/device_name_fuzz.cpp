// Any text, as a device: it is refused, or what DPDK is given reads back as the same device.
#include <cstdlib>
#include <stdexcept>

#include "net/dpdk/device_name.h"

using millrace::net::dpdk::DeviceName;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string text;
  try {
    const DeviceName name({reinterpret_cast<const char*>(data), size});
    text = name.text();
    name.number("qpairs", 1, 256);
  } catch (const std::runtime_error&) {
    return 0;
  }
  // A short PCI address grows.
  const bool fits = text.size() <= millrace::net::dpdk::kMaxDeviceTextBytes;
  if (fits && DeviceName(text).text() != text) std::abort();
  return 0;
}
