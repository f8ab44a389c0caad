// Merges one or two copies of a numbered feed into one ordered stream. It does no I/O.
#pragma once

#include <array>
#include <map>
#include <memory_resource>
#include <optional>
#include <variant>
#include <vector>

#include "engine/components/packets/datagram.h"
#include "engine/components/packets/wire_number.h"

namespace millrace::components::packets {

/// Each datagram gets a place: its number, unwrapped, within an epoch that each restart of the
/// numbering begins. Output follows the places.
///
/// A datagram that is far from where its own feed had got to is a doubt. It gets a place only if
/// those that follow it on that feed agree, so no single number can move the stream far.
///
/// Times are on any one clock that never goes back. Call next() until it has nothing before each
/// offer().
class Arbiter {
 public:
  static constexpr size_t kMaxFeeds = 2;
  static constexpr Duration kEndOfInput = Duration::max();
  /// In datagrams: the furthest that a feed may jump and be believed at once.
  static constexpr uint64_t kReach = 64;
  /// In datagrams: the furthest that one datagram may jump and be believed after `gap_wait`.
  static constexpr uint64_t kPlausibleJump = 65'536;
  /// No network delays a copy this long, so a feed that stays behind itself has restarted.
  static constexpr Duration kPatience = std::chrono::seconds(1);

  struct Settings {
    PlacedNumber sequence;
    std::optional<PlacedNumber> message_count{};
    size_t feeds = 1;
    Duration gap_wait{};
    Duration reorder_wait{};
    size_t buffer_bytes = 0;
  };

  struct Gap {
    uint64_t first = 0;
    uint64_t count = 0;

    bool operator==(const Gap&) const = default;
  };
  using Event = std::variant<Datagram, Gap>;

  struct Counters {
    uint64_t gaps = 0;
    uint64_t missed = 0;
    uint64_t duplicates = 0;
    uint64_t malformed = 0;
    uint64_t strays = 0;
    uint64_t restarts = 0;
    std::array<uint64_t, kMaxFeeds> wins{};
  };

  explicit Arbiter(const Settings& settings) : settings_(settings) {}

  /// True if it is the next to be output, which the caller does. Otherwise it is copied or dropped.
  bool offer(size_t feed, const Datagram& datagram, Duration now);
  /// All that arrived before `now` must have been offered. The event lasts until the next call.
  std::optional<Event> next(Duration now);
  /// When next() may have more though nothing is offered.
  std::optional<Duration> deadline() const;

  /// Whether the output has got to a datagram that ends the session.
  bool has_reached_end() const { return end_ && next_ >= *end_; }
  const Counters& counters() const { return counters_; }
  /// The datagrams that were malformed or strays, and those that are in doubt now.
  uint64_t unplaced() const;
  /// Of those that wait for a hole to be filled, overheads included.
  size_t held_bytes() const { return held_bytes_; }

 private:
  using Place = __int128_t;

  struct Arrival {
    Datagram datagram;
    size_t feed = 0;
    uint64_t number = 0;
    uint64_t count = 0;  // 0 for a heartbeat.
    Duration time{};
    bool ends_session = false;
  };
  struct Copy {
    Arrival arrival;  // Its payload is `bytes`.
    std::pmr::vector<std::byte> bytes;
    Duration passed_at{};  // When a feed last got as far as this.
  };
  struct FeedState {
    Place head = 0;  // The place that it should bring next; 0 while that is unknown.
    Duration moved_at{};
    std::vector<Copy> doubts;
    size_t doubt_bytes = 0;
    std::optional<Duration> doubt_deadline;
  };

  std::optional<Arrival> read(size_t feed, const Datagram& datagram, Duration now);
  void forget_if_stale(FeedState& feed, Duration now) const;
  std::optional<Place> evident_place(const FeedState& feed, uint64_t number) const;
  std::optional<Place> confirmed_place(const FeedState& feed, const Arrival& arrival) const;
  bool is_restart_by_heartbeat(const Arrival& arrival, Place place) const;
  Place place_ahead(const FeedState& feed, uint64_t number) const;
  bool is_ahead(Place head, uint64_t number) const;
  bool belongs_to_newer_epoch(const FeedState& feed, uint64_t number) const;
  bool is_credible_alone(const FeedState& feed, uint64_t number) const;

  void doubt(FeedState& feed, const Arrival& arrival);
  void settle_doubts(FeedState& feed, uint64_t number, Place place, bool has_gone_back);
  void believe_lone_doubts(FeedState& feed);
  void dismiss_doubts(FeedState& feed);
  void dismiss(Place head, const Arrival& arrival);

  void advance(FeedState& feed, const Arrival& arrival, Place place);
  void hold(const Arrival& arrival, Place place);
  Copy copy_of(const Arrival& arrival);
  Duration hole_deadline() const;
  std::optional<Gap> skip_hole(Duration now);

  /// Signed, and the shorter way round.
  Place distance(uint64_t from, uint64_t to) const;
  Place place_near(Place known, uint64_t number) const;
  // The two limits, in numbers.
  Place reach() const;
  Place plausible_jump() const;

  Settings settings_;
  std::pmr::unsynchronized_pool_resource memory_{{.largest_required_pool_block = 64 * kKiB}};
  std::array<FeedState, kMaxFeeds> feeds_;
  std::pmr::map<Place, Copy> held_{&memory_};
  size_t held_bytes_ = 0;
  std::optional<Copy> released_;
  Place next_ = 0;   // To be output.
  Place front_ = 0;  // The furthest that any feed has got.
  std::optional<Place> end_;
  Duration filled_at_{};       // When a datagram last came just as it was needed.
  Duration epoch_began_at_{};  // In the output.
  uint64_t largest_count_ = 1;
  Counters counters_;
};

}  // namespace millrace::components::packets
