#pragma once

#include <atomic>
#include <map>
#include <optional>

#include "alloc/clock.h"
#include "net/ip/wire.h"
#include "net/packet.h"

namespace millrace::net {

/// The MAC address of a next hop. One thread at a time sets it, and any may read it.
class Neighbour {
 public:
  /// Nothing until it has answered.
  std::optional<MacAddress> mac() const {
    const uint64_t word = word_.load(std::memory_order_relaxed);
    if (word == 0) return std::nullopt;
    return load<MacAddress>(reinterpret_cast<const std::byte*>(&word));
  }

  void set_mac(const MacAddress& mac) {
    uint64_t word = ~uint64_t{0};
    std::memcpy(&word, mac.data(), mac.size());
    word_.store(word, std::memory_order_relaxed);
  }

 private:
  std::atomic<uint64_t> word_{0};
};

/// Answers for a station's address, and keeps its next hops' MAC addresses fresh. It remembers no
/// other station, so no traffic makes it grow.
class Arp {
 public:
  Arp(const Station& station, Wire& wire) : station_(station), wire_(wire) {}

  /// The next hop to `ipv4`, which is asked for from now on. It lasts as long as this does.
  const Neighbour& neighbour_for(uint32_t ipv4);
  /// Announces the station and asks for every next hop, as the cable may lead somewhere new.
  void on_link_up();
  /// Tells the segment who has the station's address.
  void announce();
  /// False if the message is malformed.
  bool on_message(Bytes message, Instant now);
  void run_timers(Instant now);
  Instant next_deadline() const { return deadline_; }

 private:
  struct Entry {
    Neighbour neighbour;
    Instant ask_at{};
    unsigned unanswered = 0;
  };

  void ask(uint32_t ipv4, Entry& entry, Instant now);
  void send(uint16_t operation, uint32_t target_ipv4, const MacAddress& to);

  const Station& station_;
  Wire& wire_;
  std::map<uint32_t, Entry> entries_;
  unsigned announcements_left_ = 0;
  Instant announce_at_ = kNever;
  Instant deadline_ = kNever;
};

}  // namespace millrace::net
