#include "engine/components/packets/arbiter.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace millrace::components::packets {
namespace {

using Place = __int128_t;

constexpr unsigned kEpochShift = 88;
/// Charged for each datagram that is kept, so that empty ones are bounded too.
constexpr size_t kOverheadBytes = 256;
/// How many of a feed's latest doubts may vouch for the next.
constexpr size_t kWitnesses = 8;

Place epoch_of(Place place) { return place >> kEpochShift; }

/// In the middle of the next epoch, so that there is room both ways.
Place place_after(Place known, uint64_t number) {
  return ((2 * epoch_of(known) + 3) << (kEpochShift - 1)) + number;
}

Place magnitude(Place distance) { return distance < 0 ? -distance : distance; }

}  // namespace

bool Arbiter::offer(size_t feed, const Datagram& datagram, Duration now) {
  const std::optional<Arrival> arrival = read(feed, datagram, now);
  if (!arrival) return false;
  FeedState& state = feeds_[feed];
  forget_if_stale(state, now);
  std::optional<Place> place = evident_place(state, arrival->number);
  const bool has_gone_back = !place && !is_ahead(state.head, arrival->number);
  if (!place) place = confirmed_place(state, *arrival);
  if (!place || is_restart_by_heartbeat(*arrival, *place)) {
    doubt(state, *arrival);
    return false;
  }
  if (*place >= state.head && !state.doubts.empty()) {
    settle_doubts(state, arrival->number, *place, has_gone_back);
  }
  advance(state, *arrival, *place);
  if (*place != next_ || arrival->count == 0) {
    hold(*arrival, *place);
    return false;
  }
  next_ += arrival->count;
  filled_at_ = now;
  ++counters_.wins[feed];
  return true;
}

std::optional<Arbiter::Event> Arbiter::next(Duration now) {
  for (FeedState& feed : feeds_) {
    if (feed.doubt_deadline && now >= *feed.doubt_deadline) believe_lone_doubts(feed);
    if (now == kEndOfInput) dismiss_doubts(feed);
  }
  while (!held_.empty()) {
    if (held_.begin()->first > next_) {
      if (held_bytes_ <= settings_.buffer_bytes && now < hole_deadline()) break;
      if (const std::optional<Gap> gap = skip_hole(now)) return *gap;
    }
    const Place place = held_.begin()->first;
    const Arrival& arrival = released_.emplace(std::move(held_.begin()->second)).arrival;
    held_.erase(held_.begin());
    held_bytes_ -= arrival.datagram.payload.size() + kOverheadBytes;
    if (place != next_) {
      hold(arrival, place);
    } else if (arrival.count != 0) {
      next_ += arrival.count;
      ++counters_.wins[arrival.feed];
      return arrival.datagram;
    }
  }
  return std::nullopt;
}

std::optional<Duration> Arbiter::deadline() const {
  std::optional<Duration> first;
  if (!held_.empty()) first = hole_deadline();
  for (const FeedState& feed : feeds_) {
    if (feed.doubt_deadline && (!first || feed.doubt_deadline < first)) first = feed.doubt_deadline;
  }
  return first;
}

uint64_t Arbiter::unplaced() const {
  uint64_t count = counters_.malformed + counters_.strays;
  for (const FeedState& feed : feeds_) count += feed.doubts.size();
  return count;
}

std::optional<Arbiter::Arrival> Arbiter::read(size_t feed, const Datagram& datagram, Duration now) {
  const std::optional<PlacedNumber>& counter = settings_.message_count;
  const size_t size = datagram.payload.size();
  if (size >= std::max(settings_.sequence.end(), counter ? counter->end() : 0)) {
    uint64_t count = counter ? counter->read(datagram.payload) : 1;
    // All ones is MoldUDP64's end of session, which is a heartbeat too.
    const bool is_end = counter && count == counter->number.max() && count > size;
    if (is_end) count = 0;
    if (count <= size) {
      largest_count_ = std::max(largest_count_, count);
      return Arrival{datagram, feed, settings_.sequence.read(datagram.payload), count, now, is_end};
    }
  }
  ++counters_.malformed;
  return std::nullopt;
}

// A feed that slept through a restart, or through much of a wrap-around, would be misread.
void Arbiter::forget_if_stale(FeedState& feed, Duration now) const {
  const bool has_missed_restart = epoch_of(feed.head) < epoch_of(next_) &&
                                  now - epoch_began_at_ > std::max(kPatience, settings_.gap_wait);
  const bool is_lapped = epoch_of(feed.head) == epoch_of(front_) &&
                         front_ - feed.head > settings_.sequence.number.max() / 4;
  if (has_missed_restart || is_lapped) feed.head = 0;
}

std::optional<Place> Arbiter::evident_place(const FeedState& feed, uint64_t number) const {
  if (feed.head == 0) {
    const Place place = place_near(front_, number);
    if (front_ == 0 || magnitude(place - front_) > reach()) return std::nullopt;
    return place;
  }
  const Place place = place_near(feed.head, number);
  if (place >= feed.head) {
    const Place known = epoch_of(feed.head) == epoch_of(front_) ? front_ : feed.head;
    return place - known <= reach() ? std::optional(place) : std::nullopt;
  }
  // Behind its own feed, it is of use only if it may fill a hole.
  const bool is_in_output_epoch = epoch_of(place) == epoch_of(next_);
  if (place >= next_ && (is_in_output_epoch || feed.head - place <= reach())) return place;
  return std::nullopt;
}

std::optional<Place> Arbiter::confirmed_place(const FeedState& feed, const Arrival& arrival) const {
  const auto latest = std::span(feed.doubts).last(std::min(feed.doubts.size(), kWitnesses));
  const auto witnesses = std::ranges::count_if(latest, [&](const Copy& doubt) {
    const Place apart = distance(doubt.arrival.number, arrival.number);
    return magnitude(apart) <= reach() && (apart != 0 || doubt.arrival.count == 0);
  });
  if (is_ahead(feed.head, arrival.number)) {
    return witnesses >= 1 ? std::optional(place_ahead(feed, arrival.number)) : std::nullopt;
  }
  if (witnesses < 2) return std::nullopt;
  const Place behind = feed.head - place_near(feed.head, arrival.number);
  if (behind > reach() && belongs_to_newer_epoch(feed, arrival.number)) {
    return place_near(front_, arrival.number);
  }
  const bool has_restarted =
      (behind > reach() && arrival.number <= reach()) || behind > plausible_jump() ||
      arrival.time - feed.moved_at >= kPatience || feed.doubt_bytes >= settings_.buffer_bytes;
  if (!has_restarted) return std::nullopt;
  return epoch_of(feed.head) < epoch_of(front_) ? place_near(front_, arrival.number)
                                                : place_after(front_, arrival.number);
}

// Some senders put 0, or their last number, in a heartbeat. Only data shows that they began anew.
bool Arbiter::is_restart_by_heartbeat(const Arrival& arrival, Place place) const {
  return arrival.count == 0 && !arrival.ends_session && front_ != 0 &&
         epoch_of(place) > epoch_of(front_);
}

Place Arbiter::place_ahead(const FeedState& feed, uint64_t number) const {
  if (front_ == 0) return place_after(front_, number);
  if (feed.head == 0 || belongs_to_newer_epoch(feed, number)) return place_near(front_, number);
  const Place place = place_near(feed.head, number);
  // From the upper half of the numbers, the shorter way to a restart is forwards.
  const bool has_restarted = number <= reach() && place - feed.head > plausible_jump();
  return has_restarted ? place_after(front_, number) : place;
}

bool Arbiter::is_ahead(Place head, uint64_t number) const {
  return head == 0 || place_near(head, number) >= head;
}

bool Arbiter::belongs_to_newer_epoch(const FeedState& feed, uint64_t number) const {
  return epoch_of(feed.head) < epoch_of(front_) &&
         magnitude(place_near(front_, number) - front_) <
             magnitude(place_near(feed.head, number) - feed.head);
}

bool Arbiter::is_credible_alone(const FeedState& feed, uint64_t number) const {
  if (front_ == 0) return true;
  if (!is_ahead(feed.head, number)) return false;
  const Place place = place_ahead(feed, number);
  const Place known = epoch_of(place) == epoch_of(front_) ? front_ : feed.head;
  return magnitude(place - known) <= plausible_jump();
}

void Arbiter::doubt(FeedState& feed, const Arrival& arrival) {
  if (feed.doubt_bytes >= settings_.buffer_bytes) dismiss_doubts(feed);
  feed.doubts.push_back(copy_of(arrival));
  feed.doubt_bytes += arrival.datagram.payload.size() + kOverheadBytes;
  if (!feed.doubt_deadline && is_credible_alone(feed, arrival.number)) {
    feed.doubt_deadline = arrival.time + settings_.gap_wait;
  }
}

// The doubts that lead up to `number`, which is at `place`, are believed with it.
void Arbiter::settle_doubts(FeedState& feed, uint64_t number, Place place, bool has_gone_back) {
  const Place head = feed.head;
  Place earliest = place;
  for (const Copy& doubt : feed.doubts | std::views::reverse) {
    const Arrival& arrival = doubt.arrival;
    const Place own = place + distance(number, arrival.number);
    if (is_ahead(head, arrival.number) == has_gone_back || own - earliest > reach() ||
        earliest - own > plausible_jump()) {
      dismiss(head, arrival);
      continue;
    }
    earliest = std::min(earliest, own);
    advance(feed, arrival, own);
    hold(arrival, own);
  }
  feed.doubts.clear();
  dismiss_doubts(feed);
}

void Arbiter::believe_lone_doubts(FeedState& feed) {
  feed.doubt_deadline.reset();
  const auto latest_first = feed.doubts | std::views::reverse;
  const auto found = std::ranges::find_if(latest_first, [&](const Copy& doubt) {
    return is_credible_alone(feed, doubt.arrival.number);
  });
  if (found == latest_first.end()) return;
  const uint64_t number = found->arrival.number;
  settle_doubts(feed, number, place_ahead(feed, number), false);
}

void Arbiter::dismiss_doubts(FeedState& feed) {
  for (const Copy& doubt : feed.doubts) dismiss(feed.head, doubt.arrival);
  feed.doubts.clear();
  feed.doubt_bytes = 0;
  feed.doubt_deadline.reset();
}

void Arbiter::dismiss(Place head, const Arrival& arrival) {
  const Place behind = head - place_near(head, arrival.number);
  if (head == 0 || behind <= 0 || behind > plausible_jump()) {
    ++counters_.strays;
  } else if (arrival.count != 0) {
    ++counters_.duplicates;
  }
}

void Arbiter::advance(FeedState& feed, const Arrival& arrival, Place place) {
  if (arrival.ends_session) end_ = place;
  if (place + arrival.count < feed.head) return;
  const Place from = std::exchange(feed.head, place + arrival.count);
  for (auto at = held_.upper_bound(from); at != held_.end() && at->first <= feed.head; ++at) {
    at->second.passed_at = std::max(at->second.passed_at, arrival.time);
  }
  feed.moved_at = arrival.time;
  front_ = std::max(front_, feed.head);
}

void Arbiter::hold(const Arrival& arrival, Place place) {
  if (place < next_ || (place == next_ && arrival.count == 0)) {
    if (arrival.count != 0) ++counters_.duplicates;
    if (place + arrival.count <= next_) return;
    // It overlaps what was output and cannot be cut, but shows like a heartbeat what else exists.
    return hold({.datagram = {}, .feed = arrival.feed, .time = arrival.time},
                place + arrival.count);
  }
  Arrival timed = arrival;
  if (const auto found = held_.find(place); found != held_.end()) {
    const Arrival& earlier = found->second.arrival;
    if (arrival.count == 0) return;
    if (earlier.count != 0) {
      ++counters_.duplicates;
      return;
    }
    // It takes the place of a heartbeat, which has shown the hole since then.
    timed.time = std::min(timed.time, earlier.time);
    held_bytes_ -= earlier.datagram.payload.size() + kOverheadBytes;
    held_.erase(found);
  }
  held_.emplace(place, copy_of(timed)).first->second.passed_at = arrival.time;
  held_bytes_ += arrival.datagram.payload.size() + kOverheadBytes;
}

Arbiter::Copy Arbiter::copy_of(const Arrival& arrival) {
  const Bytes payload = arrival.datagram.payload;
  Copy copy{arrival, {payload.begin(), payload.end(), &memory_}, arrival.time};
  copy.arrival.datagram.payload = copy.bytes;
  return copy;
}

// A hole that a lagging feed is filling is waited for afresh after each datagram.
Duration Arbiter::hole_deadline() const {
  const auto& [place, first] = *held_.begin();
  const Duration given_up = std::max(first.arrival.time, filled_at_) + settings_.gap_wait;
  for (const FeedState& feed : std::span(feeds_).first(settings_.feeds)) {
    if (feed.head < place) return given_up;
  }
  if (settings_.reorder_wait == Duration::zero()) return Duration::min();
  return std::min(given_up, first.passed_at + settings_.reorder_wait);
}

std::optional<Arbiter::Gap> Arbiter::skip_hole(Duration now) {
  const Place from = std::exchange(next_, held_.begin()->first);
  if (epoch_of(from) != epoch_of(next_)) {
    if (from != 0) ++counters_.restarts;
    epoch_began_at_ = now;
    return std::nullopt;
  }
  const Gap gap{static_cast<uint64_t>(from) & settings_.sequence.number.max(),
                static_cast<uint64_t>(std::min<Place>(next_ - from, INT64_MAX))};
  ++counters_.gaps;
  counters_.missed += gap.count;
  return gap;
}

Place Arbiter::distance(uint64_t from, uint64_t to) const {
  return settings_.sequence.number.as_signed(to - from);
}

Place Arbiter::place_near(Place known, uint64_t number) const {
  return known + distance(static_cast<uint64_t>(known), number);
}

// Most numbers must be out of reach, however few there are.
Place Arbiter::reach() const {
  return std::min(kReach * largest_count_, settings_.sequence.number.max() / 8);
}

Place Arbiter::plausible_jump() const { return kPlausibleJump * largest_count_; }

}  // namespace millrace::components::packets
