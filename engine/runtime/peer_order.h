// What a node's main thread and its cores tell each other when another node is lost or restarts.
#pragma once

#include <string>
#include <vector>

#include "net/network.h"

namespace millrace::runtime {

/// What a core's link has found.
struct PeerNews {
  uint16_t node = 0;
  uint32_t core = 0;
  net::PeerEvent event = net::PeerEvent::silent;
  uint64_t incarnation = 0;  // After the event.
  std::string detail{};
};

/// Every core carries out each order, in the order given.
struct PeerOrder {
  enum class Kind : uint8_t {
    hold,     // Fail the trees that may pass through the node, and start no more of them.
    release,  // Start them again.
    sever,    // Forget its old process: lanes to it close, and controls for it are dropped.
    join,     // Its new process is ready: lanes open to the cores that it has now.
  };

  Kind kind = Kind::hold;
  uint16_t node = 0;
  uint64_t incarnation = 0;
  // For `join`.
  std::vector<net::CoreAddress> directory{};
  bool shares_clock = false;
};

}  // namespace millrace::runtime
