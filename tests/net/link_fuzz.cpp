// Two endpoints, with a script in between that loses, replays and rewrites their packets. Rewritten
// packets may get a good checksum, so that they reach the protocol. Nothing may leak or crash, and
// under a key every frame that is delivered must be intact.
#include <cstdlib>
#include <optional>
#include <utility>

#include "net/link/crypto.h"
#include "tests/net/numbered_frames.h"
#include "tests/net/simulated_network.h"

using namespace millrace;
using namespace millrace::net;

namespace {

enum class Step : uint8_t { wait, lose, replay, rewrite, rewrite_with_checksum, invent, expect };
constexpr uint8_t kStepKinds = 7;

class Game {
 public:
  Game(Bytes script, std::array<SimulatedPools, 2>& pools) : script_(script) {
    is_keyed_ = next() % 2 == 1;
    for (uint16_t node = 0; node < 2; ++node) {
      const LinkSettings settings{.self = {node, 0},
                                  .node_count = 2,
                                  .incarnation = node + 1U,
                                  .peer_timeout = std::chrono::seconds(1),
                                  .secret = is_keyed_ ? "a secret" : "",
                                  .packets_per_key_log2 = 6};
      endpoints_[node] = make_link_endpoint(
          settings, std::make_unique<SimulatedPort>(network_, settings.self, pools[node]));
      mail_[node].emplace(*endpoints_[node]).plan({static_cast<uint16_t>(1 - node), 0}, 300);
    }
    network_.filter = [this](CoreAddress from, CoreAddress /*to*/, PacketBytes& packet) {
      seen_[from.node].push_back(packet);
      if (losses_ == 0) return true;
      --losses_;
      return false;
    };
  }

  void play() {
    while (!script_.empty()) {
      const uint8_t choice = next();
      take(static_cast<Step>(choice / 2 % kStepKinds), choice % 2);
      network_.now += network_.faults.delay;
      for (size_t node = 0; node < 2; ++node) {
        endpoints_[node]->poll(network_.now, *mail_[node]);
        mail_[node]->send_some(8);
        endpoints_[node]->flush(network_.now);
      }
    }
    if (is_keyed_ && mail_[0]->damaged() + mail_[1]->damaged() != 0) std::abort();
  }

 private:
  uint8_t next() {
    if (script_.empty()) return 0;
    return std::to_integer<uint8_t>(std::exchange(script_, script_.subspan(1)).front());
  }

  void take(Step step, uint16_t from) {
    const auto to = static_cast<uint16_t>(1 - from);
    if (step == Step::wait) {
      network_.now += std::chrono::microseconds(1U << (next() % 22U));
    } else if (step == Step::lose) {
      losses_ = next() % 16;
    } else if (step == Step::expect) {
      if (!is_keyed_) endpoints_[to]->expect(from, next() % 4);
    } else {
      network_.inject({from, 0}, {to, 0}, make_packet(step, seen_[from]), network_.now);
    }
  }

  PacketBytes make_packet(Step step, const std::vector<PacketBytes>& seen) {
    if (step == Step::invent || seen.empty()) {
      PacketBytes packet(next() % (link::kLeastFrameCapacity + SimulatedPools::kOverheadBytes));
      for (std::byte& byte : packet) byte = std::byte{next()};
      return packet;
    }
    PacketBytes packet = seen[seen.size() - 1 - next() % seen.size()];
    if (step == Step::replay) return packet;
    for (int edits = next() % 8; edits >= 0; --edits) {
      const size_t at = next() % packet.size();
      packet[at] = std::byte{next()};
    }
    if (step == Step::rewrite_with_checksum) {
      const size_t checked = packet.size() - link::kCrcBytes;
      store(&packet[checked], link::crc32c({packet.data(), checked}));
    }
    return packet;
  }

  Bytes script_;
  bool is_keyed_ = false;
  uint32_t losses_ = 0;
  SimulatedNetwork network_{0};
  std::array<std::vector<PacketBytes>, 2> seen_;
  std::array<std::unique_ptr<Endpoint>, 2> endpoints_;
  std::array<std::optional<Correspondent>, 2> mail_;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static std::array<SimulatedPools, 2> pools{SimulatedPools(), SimulatedPools()};
  Game(std::as_bytes(std::span(data, size)), pools).play();
  if (pools[0].frames_in_use() + pools[1].frames_in_use() != 0) std::abort();
  return 0;
}
