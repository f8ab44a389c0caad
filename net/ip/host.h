// What a kernel would do for an interface, apart from UDP. It reads no clock and does no I/O.
#pragma once

#include <vector>

#include "net/ip/arp.h"
#include "net/ip/igmp.h"

namespace millrace::net {

class Host {
 public:
  Host(const Station& station, Wire& wire);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  Arp& arp() { return arp_; }
  Igmp& igmp() { return igmp_; }

  void on_link_up();
  /// False for a stray, which UDP is to a host.
  bool on_packet(const Arrival& arrival, Instant now);
  void run_timers(Instant now);
  Instant next_deadline() const;

 private:
  bool on_icmp(const Arrival& arrival);
  void answer_echo(const Arrival& request);
  bool on_fragmentation_needed(const Arrival& arrival);
  void warn_of_large_datagram(const Arrival& arrival);

  Station station_;
  Wire& wire_;
  Arp arp_;
  Igmp igmp_;
  std::vector<std::byte> echo_;
};

}  // namespace millrace::net
