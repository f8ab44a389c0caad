// A coordinator's console, which asks each supervisor for its workers' bulletins.
#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <utility>

#include "engine/cluster/leader.h"
#include "engine/console/console.h"

namespace millrace::console {
namespace {

using namespace std::chrono_literals;
using cluster::View;

constexpr size_t kMostAskedAtOnce = 32;
constexpr Duration kTimeForHost = 3s;
constexpr Duration kTimeForRound = 200ms;

class Harvester {
 public:
  explicit Harvester(const cluster::Backstage& backstage)
      : leader_(backstage.leader), caller_(backstage.credentials) {}

  /// A host that is slow to answer holds up no other, and counts in a later round.
  Harvest harvest() {
    const auto view = leader_.mirror().view();
    Harvest harvest;
    if (!view || !leader_.leads(*view)) return {.is_blind = true};
    std::set<std::string> hosts;
    for (const auto& [name, record] : view->topologies) {
      if (record->stage == cluster::Stage::killed) continue;
      harvest.ids[name] = record->id;
      for (const std::string& host : record->hosts_used) {
        if (view->hosts.contains(host)) hosts.insert(host);
      }
    }
    std::vector<std::string> asked;
    for (const std::string& host : hosts) {
      if (pending_.contains(host)) continue;
      pending_[host] =
          std::async(std::launch::async,
                     [this, host, url = view->hosts.at(host)->url] { return ask(host, url); });
      asked.push_back(host);
      if (asked.size() == kMostAskedAtOnce) await(std::exchange(asked, {}));
    }
    await(asked);
    for (auto& [host, answer] : pending_) {
      if (answer.wait_for(0s) != std::future_status::ready) continue;
      for (Harvest::Item& item : answer.get()) {
        if (is_current(item, *view)) harvest.items.push_back(std::move(item));
      }
    }
    std::erase_if(pending_, [](const auto& one) { return !one.second.valid(); });
    return harvest;
  }

 private:
  using Answer = std::future<std::vector<Harvest::Item>>;

  static bool is_current(const Harvest::Item& item, const View& view) {
    const auto found = view.topologies.find(item.topology);
    if (found == view.topologies.end() || found->second->stage == cluster::Stage::killed)
      return false;
    return item.bulletin.has_ended ? item.generation.starts_with(found->second->id)
                                   : found->second->fence() == item.generation;
  }

  void await(const std::vector<std::string>& hosts) {
    const Instant end = Clock::now() + kTimeForRound;
    for (const std::string& host : hosts) pending_.at(host).wait_until(end);
  }

  std::vector<Harvest::Item> ask(const std::string& host, const std::string& url) try {
    const cluster::Reply reply = caller_.call(url, "bulletins?host=" + host, kTimeForHost);
    if (reply.status != 200)
      throw std::runtime_error(fmt::format("it answers with the status {}", reply.status));
    std::vector<Harvest::Item> items;
    for (const Delivery& one : unpacked<Deliveries>(reply.body))
      items.push_back({one.topology, one.fence, host, unpacked<Bulletin>(one.bulletin)});
    return items;
  } catch (const std::runtime_error& error) {
    logging::warn_once(
        "bulletins of " + host,
        fmt::format("the console has no figures from host {}: {}", in_quotes(host), error.what()));
    return {};
  }

  const cluster::Leader& leader_;
  cluster::Caller caller_;
  std::map<std::string, Answer> pending_;  // By host.
};

}  // namespace

std::unique_ptr<cluster::Front> make_cluster_console(const cluster::Backstage& backstage) {
  return std::make_unique<Console>(
      backstage.desk,
      [harvester = std::make_shared<Harvester>(backstage)] { return harvester->harvest(); },
      backstage.url);
}

}  // namespace millrace::console
