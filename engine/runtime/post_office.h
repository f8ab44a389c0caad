#pragma once

#include <deque>
#include <map>

#include "engine/runtime/board.h"
#include "engine/runtime/reassembly.h"

namespace millrace::runtime {

/// Carries letters between a node's board and the first cores of its peers.
class PostOffice {
 public:
  PostOffice(Board& board, net::Endpoint& endpoint) : board_(board), endpoint_(endpoint) {}

  /// Call it each turn. Returns whether it sent anything.
  bool send() {
    return (board_.has_letters_to_send() || sent_ != reported_ || has_queue()) && work();
  }
  void on_piece(uint16_t from_node, const Frame& piece);
  /// Drops the halves of letters to and from the node's old process.
  void on_restart(uint16_t node);

 private:
  bool has_queue() const { return !queue_.empty(); }
  bool work();
  bool send_piece();
  void finish_first();

  Board& board_;
  net::Endpoint& endpoint_;
  struct Outgoing {
    uint16_t node;
    uint64_t incarnation;
    std::string bytes;
  };
  std::deque<Outgoing> queue_;
  size_t sent_bytes_ = 0;  // Of the first in the queue.
  uint64_t sent_ = 0;
  uint64_t reported_ = 0;
  std::map<uint16_t, Reassembly> incoming_;
};

}  // namespace millrace::runtime
