#pragma once

#include <memory>
#include <vector>

#include "engine/runtime/executor.h"
#include "engine/runtime/peer_order.h"

namespace millrace::runtime {

/// One core's part in outliving another node. Roster, on the main thread, leads it.
class Absences {
 public:
  /// `executors` are the core's, and may be filled in later.
  Absences(uint32_t core, CoreSite& site, net::Endpoint& endpoint,
           const std::vector<std::unique_ptr<Executor>>& executors);

  /// Once the executors exist: ties the links to the processes that announced themselves.
  void begin();
  /// From within the link's poll.
  void on_event(uint16_t node, net::PeerEvent event, std::string_view detail);
  /// Call it each turn after begin(). Returns whether there were any.
  bool obey_orders() { return site_.board.orders_given() != orders_obeyed_ && obey_new_orders(); }

 private:
  struct Absence {
    bool is_held = false;
    bool is_severed = false;

    bool stops_trees() const { return is_held || is_severed; }
  };

  bool obey_new_orders();
  void obey(const PeerOrder& order);
  void sever(uint16_t node);
  void join(const PeerOrder& order);
  void change(uint16_t node, Absence next);
  void report_durable_notes();

  uint32_t core_;
  CoreSite& site_;
  net::Endpoint& endpoint_;
  const std::vector<std::unique_ptr<Executor>>& executors_;
  std::vector<Absence> by_node_;
  uint64_t orders_obeyed_ = 0;
};

}  // namespace millrace::runtime
