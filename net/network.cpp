#include "net/network.h"

#include <random>

#include "net/dpdk/network.h"

namespace millrace::net {

std::unique_ptr<Network> Network::open(NetworkSettings settings) {
  if (settings.incarnation == 0) {
    std::random_device entropy;
    settings.incarnation = std::uniform_int_distribution<uint64_t>(1)(entropy);
  }
  return dpdk::open_network(settings);
}

}  // namespace millrace::net
