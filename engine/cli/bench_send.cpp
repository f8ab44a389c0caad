#include <fmt/core.h>

#include <iostream>
#include <system_error>
#include <thread>

#include "alloc/log.h"
#include "engine/cli/bench_settings.h"

namespace millrace::cli {
namespace {

constexpr Duration kPatience = std::chrono::seconds(60);
constexpr Duration kRetryInterval = std::chrono::milliseconds(100);

// Either end may be started first.
net::FileDescriptor reach(const lab::SocketAddress& address) {
  const Instant deadline = Clock::now() + kPatience;
  for (bool is_first = true;; is_first = false) {
    try {
      return lab::connect_to(address, SOCK_STREAM);
    } catch (const std::system_error& error) {
      if (Clock::now() > deadline || error.code() != std::errc::connection_refused) {
        throw std::runtime_error(
            fmt::format("cannot reach {}: {}; start `millrace bench FILE --listen` there",
                        address.to_string(), error.code().message()));
      }
    }
    if (is_first) logging::info("waiting for a benchmark on " + address.to_string());
    std::this_thread::sleep_for(kRetryInterval);
  }
}

}  // namespace

int bench_send(const SendRequest& request) {
  Diagnostics diagnostics;
  const auto address = read_address("the address", request.address, diagnostics);
  const auto host =
      request.to.empty() ? address : read_address("--to", request.to + ":1", diagnostics);
  std::vector<std::string> lines =
      lines_to_send(request.input, read_tuple_bytes(request.bytes, diagnostics), diagnostics);
  print(diagnostics, std::cerr);
  if (diagnostics.has_errors()) return kExitBadUsage;
  const net::FileDescriptor control = reach(*address);
  logging::info(
      fmt::format("sending for the benchmark on {}, which has the results", address->to_string()));
  lab::serve_as_sender(control.get(), {*host, std::move(lines)});
  return kExitDone;
}

}  // namespace millrace::cli
