#pragma once

#include <map>
#include <vector>

#include "alloc/clock.h"
#include "net/ip/wire.h"
#include "net/packet.h"

namespace millrace::net {

/// The group that every station is in, and that queries come to.
inline constexpr uint32_t kAllHostsGroup = 0xe0000001;

/// A host's side of IGMPv3, which speaks version 2 or 1 while a querier of that version is heard.
class Igmp {
 public:
  Igmp(const Station& station, Wire& wire);

  /// For datagrams from `source`, or from anyone if that is 0. Each join needs its own leave.
  void join(uint32_t group, uint32_t source, Instant now);
  void leave(uint32_t group, uint32_t source, Instant now);
  bool is_member(uint32_t group) const;
  std::vector<uint32_t> groups() const;

  /// Reports every group afresh.
  void on_link_up();
  /// False if the message is malformed.
  bool on_message(Bytes message, Instant now);
  void run_timers(Instant now);
  Instant next_deadline() const { return deadline_; }

 private:
  enum class Record : uint8_t { is_in = 1, is_ex, to_in, to_ex, allow, block };

  struct Group {
    unsigned open_joins = 0;        // Those for any source.
    std::vector<uint32_t> sources;  // One for each other join, sorted.
    // The change that is being reported.
    bool has_changed_mode = false;
    std::vector<uint32_t> blocked;
    unsigned reports_left = 0;
    Instant report_at = kNever;
    Instant answer_at = kNever;

    bool is_joined() const { return open_joins > 0 || !sources.empty(); }
  };

  unsigned version(Instant now) const;
  Instant random_time(Instant now, Duration within);
  void begin_reports(uint32_t address, Group& group, Instant now);
  void report_change(uint32_t address, Group& group, Instant now);
  void answer(uint32_t address, const Group& group, Instant now);
  void send_old_report(uint32_t address, const Group& group, Instant now);
  void send_record(Record record, uint32_t group, std::span<const uint32_t> sources);
  /// Fills in the message's checksum.
  void send(uint32_t to, Bytes message);

  const Station& station_;
  Wire& wire_;
  std::map<uint32_t, Group> groups_;
  Instant version_1_until_{};
  Instant version_2_until_{};
  Instant deadline_ = kNever;
  uint64_t draws_;
};

}  // namespace millrace::net
