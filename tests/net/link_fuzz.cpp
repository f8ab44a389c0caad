// Any packets from a peer, at any times: the endpoint reports a loss at most once and leaks
// nothing.
#include <cstdlib>

#include "tests/net/numbered_frames.h"
#include "tests/net/simulated_network.h"

using namespace millrace;
using namespace millrace::net;

namespace {

constexpr CoreAddress kSelf{0, 0};

/// A step is a byte of time, a byte of size, and a packet of that size.
void play(Bytes script, SimulatedNetwork& network, Endpoint& endpoint) {
  Correspondent mail(endpoint);
  mail.plan({1, 0}, 300);
  while (script.size() >= 2) {
    const auto pause = std::to_integer<uint8_t>(script[0]);
    const size_t size = std::min({std::to_integer<size_t>(script[1]), script.size() - 2,
                                  kLinkHeaderBytes + SimulatedPools::kCapacity});
    const Bytes packet = script.subspan(2, size);
    script = script.subspan(2 + size);

    const CoreAddress from{1, static_cast<uint16_t>(pause % 2)};
    network.carry(from, kSelf, {packet.begin(), packet.end()});
    network.now += std::chrono::milliseconds(1 + pause);
    endpoint.poll(network.now, mail);
    mail.send_some(8);
    endpoint.flush(network.now);
  }
  if (mail.losses().size() > 1) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static SimulatedPools pools;
  SimulatedNetwork network(0);
  const LinkSettings settings{
      .node_count = 2, .incarnation = 1, .fingerprint = 0, .peer_timeout = std::chrono::seconds(1)};
  play(std::as_bytes(std::span(data, size)), network,
       *make_link_endpoint(settings, std::make_unique<SimulatedPort>(network, kSelf, pools)));
  if (pools.frames_in_use() != 0) std::abort();
  return 0;
}
