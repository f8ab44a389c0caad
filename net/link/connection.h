#pragma once

#include <vector>

#include "net/link/session.h"

namespace millrace::net::link {

/// This core's dealings with one core of another node, whichever process runs there.
struct Connection {
  enum class Stage : uint8_t {
    apart,      // There is no session, or only a suspended one.
    half_open,  // The other side may not have the session yet.
    open,
  };

  static constexpr Duration kFirstHelloInterval = std::chrono::milliseconds(2);
  /// Heartbeats come once a beat, so this many beats without a packet are unusual.
  static constexpr uint32_t kQuietBeats = 4;

  CoreAddress address{};
  Stage stage = Stage::apart;
  bool is_to_be_flushed = false;
  bool is_timed = false;
  uint32_t beats_unheard = 0;
  Duration silence{};
  FrameQueue waiting{};
  std::unique_ptr<Session> session{};
  Instant next_hello = kNever;
  Duration hello_interval = kFirstHelloInterval;

  bool is_heard() const { return beats_unheard < kQuietBeats; }
  Instant deadline() const { return stage == Stage::open ? session->deadline() : next_hello; }
};

/// The connections that have something to do, so that a turn costs nothing for the others.
class Agenda {
 public:
  /// Makes room, so that the lists never allocate on the data path.
  void add_connection() {
    if (++connections_ <= timed_.capacity()) return;
    to_flush_.reserve(2 * connections_);
    timed_.reserve(2 * connections_);
  }

  bool has_flushes() const { return !to_flush_.empty(); }
  /// No connection's timer is earlier, though none may be this early.
  Instant next_timer() const { return next_timer_; }

  void flush_soon(Connection& connection) {
    if (connection.is_to_be_flushed) return;
    connection.is_to_be_flushed = true;
    to_flush_.push_back(&connection);
  }

  /// `flush` says whether a connection is done with until its next event.
  template <typename Flush>
  void run_flushes(Flush flush) {
    size_t kept = 0;
    for (Connection* const connection : to_flush_) {
      connection->is_to_be_flushed = !flush(*connection);
      if (connection->is_to_be_flushed) to_flush_[kept++] = connection;
      watch(*connection);
    }
    to_flush_.resize(kept);
  }

  /// Calls `expire` for each connection whose deadline has come, and has it flushed.
  template <typename Expire>
  void run_timers(Instant now, Expire expire) {
    next_timer_ = kNever;
    std::erase_if(timed_, [&](Connection* connection) {
      if (now >= connection->deadline()) {
        expire(*connection);
        flush_soon(*connection);
      }
      const Instant deadline = connection->deadline();
      next_timer_ = std::min(next_timer_, deadline);
      connection->is_timed = deadline != kNever;
      return !connection->is_timed;
    });
  }

 private:
  void watch(Connection& connection) {
    const Instant deadline = connection.deadline();
    next_timer_ = std::min(next_timer_, deadline);
    if (connection.is_timed || deadline == kNever) return;
    connection.is_timed = true;
    timed_.push_back(&connection);
  }

  std::vector<Connection*> to_flush_;
  std::vector<Connection*> timed_;
  Instant next_timer_ = kNever;
  size_t connections_ = 0;
};

}  // namespace millrace::net::link
