#include "net/network.h"

#include <random>

#include "net/dpdk/network.h"
#include "net/kernel/network.h"

namespace millrace::net {
namespace {

/// A node whose links are the kernel's, and whose feed ports are DPDK's.
class MixedNetwork final : public Network {
 public:
  explicit MixedNetwork(const NetworkSettings& settings)
      : links_(kernel::open_network(settings)), feeds_(dpdk::open_network(settings)) {}

  std::unique_ptr<Endpoint> attach(uint16_t core) override { return links_->attach(core); }
  std::unique_ptr<FeedPorts> attach_feeds(uint16_t core) override {
    return feeds_->attach_feeds(core);
  }
  size_t memory_bytes() const override { return feeds_->memory_bytes(); }

 private:
  std::unique_ptr<Network> links_;
  std::unique_ptr<Network> feeds_;
};

}  // namespace

std::unique_ptr<Network> Network::open(NetworkSettings settings) {
  if (settings.incarnation == 0) {
    std::random_device entropy;
    settings.incarnation = std::uniform_int_distribution<uint64_t>(1)(entropy);
  }
  const bool has_kernel_links = settings.transport == Transport::udp && settings.nodes.size() > 1;
  if (!has_kernel_links) return dpdk::open_network(settings);
  if (settings.feed_ports.empty()) return kernel::open_network(settings);
  return std::make_unique<MixedNetwork>(settings);
}

}  // namespace millrace::net
