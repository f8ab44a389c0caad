#include "topo/partition.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <span>
#include <utility>

#include "topo/sort.h"

namespace millrace::topo {
namespace {

constexpr uint32_t kNoBin = UINT32_MAX;
constexpr int kMostPasses = 8;
constexpr size_t kMostSwapPartners = 256;
constexpr size_t kMostItemsSearched = 16;
constexpr int kMostSearchSteps = 100'000;

/// The load that is out of bounds, and then the weight that is lost. Less is better.
using Cost = std::pair<int64_t, int64_t>;

/// A division under way, which starts with only its fixed items placed.
class Layout {
 public:
  Layout(const Division& division, const Neighbours& neighbours)
      : division_(&division),
        neighbours_(&neighbours),
        bins_(division.sizes.size(), kNoBin),
        loads_(division.capacities.size()),
        pulls_(division.likings) {
    pulls_.resize(bins_.size() * loads_.size());
    for (uint32_t item = 0; item < bins_.size(); ++item) {
      out_of_reach_.push_back(total_pull(item) - std::ranges::max(pulls(item)));
    }
    for (const auto& [item, bin] : division.fixed) put(item, bin);
    for (uint32_t item = 0; item < bins_.size(); ++item) {
      if (bins_[item] == kNoBin) movable_.push_back(item);
    }
  }

  const Division& division() const { return *division_; }
  const std::vector<Neighbour>& neighbours(uint32_t item) const { return (*neighbours_)[item]; }
  const std::vector<uint32_t>& movable() const { return movable_; }
  const std::vector<uint32_t>& bins() const { return bins_; }
  const std::vector<int64_t>& loads() const { return loads_; }
  uint32_t bin_count() const { return static_cast<uint32_t>(loads_.size()); }
  int64_t size(uint32_t item) const { return division_->sizes[item]; }
  int64_t room(uint32_t bin) const { return division_->capacities[bin] - loads_[bin]; }

  /// By bin: the item's liking for it, and its bonds to what is there.
  std::span<const int64_t> pulls(uint32_t item) const {
    return std::span(pulls_).subspan(item * loads_.size(), loads_.size());
  }

  /// What is lost for good if an item that is in no bin goes into this one.
  int64_t loss(uint32_t item, uint32_t bin) const {
    return total_pull(item) - out_of_reach_[item] - pulls(item)[bin];
  }

  /// `bin` may be kNoBin.
  void put(uint32_t item, uint32_t bin) {
    count(item, -1);
    bins_[item] = bin;
    count(item, 1);
  }

  /// How the load that is out of bounds changes if `amount` moves.
  int64_t strain_of_shift(uint32_t from, uint32_t to, int64_t amount) const {
    return strain(from, -amount) - strain(from, 0) + strain(to, amount) - strain(to, 0);
  }

  int64_t total_strain() const {
    int64_t total = 0;
    for (uint32_t bin = 0; bin < bin_count(); ++bin) total += strain(bin, 0);
    return total;
  }

  /// Of the movable items, once all are placed.
  Cost cost() const {
    Layout replay(*division_, *neighbours_);
    int64_t lost = 0;
    for (const uint32_t item : movable_) {
      lost += replay.loss(item, bins_[item]);
      replay.put(item, bins_[item]);
    }
    return {total_strain(), lost};
  }

 private:
  int64_t total_pull(uint32_t item) const {
    return std::reduce(pulls(item).begin(), pulls(item).end());
  }

  int64_t strain(uint32_t bin, int64_t added) const {
    return std::max({int64_t{0}, added - room(bin), division_->least_load - loads_[bin] - added});
  }

  void count(uint32_t item, int64_t sign) {
    const uint32_t bin = bins_[item];
    if (bin == kNoBin) return;
    loads_[bin] += sign * size(item);
    for (const Neighbour& next : neighbours(item)) {
      pulls_[next.item * loads_.size() + bin] += sign * next.weight;
    }
  }

  const Division* division_;
  const Neighbours* neighbours_;
  std::vector<uint32_t> bins_;
  std::vector<uint32_t> movable_;
  std::vector<int64_t> loads_;
  std::vector<int64_t> pulls_;
  std::vector<int64_t> out_of_reach_;  // By item, all its likings but the greatest.
};

Layout packed_evenly(Layout layout) {
  std::vector<uint32_t> items = layout.movable();
  sort_stably(items, [&](uint32_t item) { return -layout.size(item); });
  for (const uint32_t item : items) {
    uint32_t roomiest = 0;
    for (uint32_t bin = 1; bin < layout.bin_count(); ++bin) {
      if (layout.room(bin) > layout.room(roomiest)) roomiest = bin;
    }
    layout.put(item, roomiest);
  }
  return layout;
}

/// Fills a bin up to `share`, each time with the item that it pulls hardest. `rivals` holds each
/// item's strongest pull before any bin grew.
void grow(Layout& layout, uint32_t bin, int64_t share, const std::vector<int64_t>& rivals) {
  std::priority_queue<std::pair<int64_t, int64_t>> queue;
  const auto offer = [&](uint32_t item) {
    if (layout.bins()[item] != kNoBin) return;
    queue.emplace(2 * layout.pulls(item)[bin] - rivals[item], -int64_t{item});
  };
  std::ranges::for_each(layout.movable(), offer);
  while (!queue.empty() && layout.loads()[bin] < share) {
    const auto item = static_cast<uint32_t>(-queue.top().second);
    queue.pop();
    if (layout.bins()[item] != kNoBin) continue;
    const int64_t load = layout.loads()[bin];
    const bool fits = layout.size(item) <= layout.room(bin);
    const bool overshoots = !fits || 2 * load + layout.size(item) > 2 * share;
    if (overshoots && load >= layout.division().least_load) return;
    if (!fits) continue;
    layout.put(item, bin);
    for (const Neighbour& next : layout.neighbours(item)) offer(next.item);
  }
}

Layout grown_along_bonds(Layout layout) {
  const Division& division = layout.division();
  std::vector<int64_t> rivals(division.sizes.size());
  for (const uint32_t item : layout.movable()) rivals[item] = std::ranges::max(layout.pulls(item));
  int64_t load_left = std::reduce(division.sizes.begin(), division.sizes.end());
  int64_t room_left = std::reduce(division.capacities.begin(), division.capacities.end());
  const uint32_t last = layout.bin_count() - 1;
  for (uint32_t bin = 0; bin < last; ++bin) {
    grow(layout, bin, (load_left * division.capacities[bin] + room_left - 1) / room_left, rivals);
    load_left -= layout.loads()[bin];
    room_left -= division.capacities[bin];
  }
  for (const uint32_t item : layout.movable()) {
    if (layout.bins()[item] == kNoBin) layout.put(item, last);
  }
  return layout;
}

/// Moves single items and swaps pairs for as long as that lowers the cost.
class Refiner {
 public:
  explicit Refiner(Layout layout) : layout_(std::move(layout)), bond_to_(layout_.bins().size()) {}

  Layout refine() && {
    bool has_changed = true;
    for (int pass = 0; has_changed && pass < kMostPasses; ++pass) {
      has_changed = false;
      members_.assign(layout_.bin_count(), {});
      for (const uint32_t item : layout_.movable()) members_[layout_.bins()[item]].push_back(item);
      for (const uint32_t item : layout_.movable()) has_changed |= move(item) || trade(item);
    }
    return std::move(layout_);
  }

 private:
  bool move(uint32_t item) {
    const uint32_t from = layout_.bins()[item];
    const std::span<const int64_t> pulls = layout_.pulls(item);
    Cost best{};
    uint32_t chosen = from;
    for (uint32_t to = 0; to < layout_.bin_count(); ++to) {
      const Cost change{layout_.strain_of_shift(from, to, layout_.size(item)),
                        pulls[from] - pulls[to]};
      if (to == from || change >= best) continue;
      best = change;
      chosen = to;
    }
    if (chosen != from) layout_.put(item, chosen);
    return chosen != from;
  }

  /// Swaps the item with one in the bin where it would rather be.
  bool trade(uint32_t item) {
    const uint32_t from = layout_.bins()[item];
    const std::span<const int64_t> pulls = layout_.pulls(item);
    const auto to = static_cast<uint32_t>(std::ranges::max_element(pulls) - pulls.begin());
    if (pulls[to] == pulls[from]) return false;
    for (const Neighbour& next : layout_.neighbours(item)) bond_to_[next.item] += next.weight;
    const std::vector<uint32_t>& members = members_[to];
    Cost best{};
    uint32_t chosen = item;
    for (size_t i = 0; i < std::min(members.size(), kMostSwapPartners); ++i) {
      const uint32_t partner = members[(item + i) % members.size()];
      if (layout_.bins()[partner] != to) continue;
      const std::span<const int64_t> its = layout_.pulls(partner);
      const Cost change{
          layout_.strain_of_shift(from, to, layout_.size(item) - layout_.size(partner)),
          pulls[from] - pulls[to] + its[to] - its[from] + 2 * bond_to_[partner]};
      if (change >= best) continue;
      best = change;
      chosen = partner;
    }
    for (const Neighbour& next : layout_.neighbours(item)) bond_to_[next.item] = 0;
    if (chosen == item) return false;
    layout_.put(item, to);
    layout_.put(chosen, from);
    return true;
  }

  Layout layout_;
  std::vector<int64_t> bond_to_;                // From the item in hand.
  std::vector<std::vector<uint32_t>> members_;  // By bin, as the pass began.
};

/// Branch and bound, for a bounded number of steps.
class Search {
 public:
  Search(Layout start, const Layout& known)
      : layout_(std::move(start)), best_(known.bins()), best_cost_(known.cost()) {}

  std::vector<uint32_t> run() && {
    descend(0, 0);
    return std::move(best_);
  }

 private:
  void descend(size_t depth, int64_t lost) {
    if (Cost{0, lost} >= best_cost_) return;
    if (depth == layout_.movable().size()) {
      if (layout_.total_strain() > 0) return;
      best_ = layout_.bins();
      best_cost_ = {0, lost};
      return;
    }
    const uint32_t item = layout_.movable()[depth];
    for (uint32_t bin = 0; bin < layout_.bin_count() && steps_left_-- > 0; ++bin) {
      if (layout_.size(item) > layout_.room(bin)) continue;
      const int64_t loss = layout_.loss(item, bin);
      layout_.put(item, bin);
      descend(depth + 1, lost + loss);
      layout_.put(item, kNoBin);
    }
  }

  Layout layout_;
  std::vector<uint32_t> best_;
  Cost best_cost_;
  int steps_left_ = kMostSearchSteps;
};

}  // namespace

Neighbours neighbours_of(size_t items, const std::vector<Bond>& bonds) {
  std::map<std::pair<uint32_t, uint32_t>, int64_t> sums;
  for (const Bond& bond : bonds) {
    if (bond.one != bond.other) sums[std::minmax(bond.one, bond.other)] += bond.weight;
  }
  Neighbours neighbours(items);
  for (const auto& [ends, weight] : sums) {
    neighbours[ends.first].push_back({ends.second, weight});
    neighbours[ends.second].push_back({ends.first, weight});
  }
  return neighbours;
}

std::vector<int64_t> even_loads(const Division& division) {
  const Neighbours none(division.sizes.size());
  return packed_evenly(Layout(division, none)).loads();
}

std::vector<uint32_t> divide(const Division& division) {
  const Neighbours neighbours = neighbours_of(division.sizes.size(), division.bonds);
  const Layout start(division, neighbours);
  const Layout grown = Refiner(grown_along_bonds(start)).refine();
  const Layout packed = Refiner(packed_evenly(start)).refine();
  const Layout& better = packed.cost() < grown.cost() ? packed : grown;
  if (start.movable().size() > kMostItemsSearched) return better.bins();
  return Search(start, better).run();
}

}  // namespace millrace::topo
