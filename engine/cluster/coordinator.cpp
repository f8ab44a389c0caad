#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/cluster/daemons.h"
#include "engine/cluster/desk.h"
#include "engine/cluster/process.h"

namespace millrace::cluster {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTick = 100ms;
// After trouble with etcd, supervisors need this long to show that they are there.
constexpr Duration kTimeToRejoin = 1500ms;
constexpr Duration kChoreInterval = 1min;

void tell_of(const Record& before, const Record& after) {
  const std::string name = in_quotes(after.name);
  if (after.generation != before.generation) {
    std::vector<std::string> places;
    places.reserve(after.workers.size());
    for (const Worker& worker : after.workers) places.push_back(worker.node + " on " + worker.host);
    logging::info(fmt::format("{} starts, with {}", name, fmt::join(places, ", ")));
  }
  if (!after.shortage.empty() && after.shortage != before.shortage)
    logging::warn(name + " waits: " + after.shortage);
  if (after.stage > Stage::stopping)
    logging::info(fmt::format("{} is {}", name, status_of(after, {})));
}

/// Those that run come first, so that a lost host's work is moved before any that is queued starts.
std::optional<Record> next_step(const View& view, bool trusts_absence) {
  const Fleet fleet(view);
  std::vector<const Record*> records;
  for (const auto& [name, record] : view.topologies) records.push_back(record.get());
  std::ranges::sort(records, {}, [](const Record* record) {
    return std::tuple(record->stage == Stage::waiting, record->submitted_at,
                      std::string_view(record->name));
  });
  for (const Record* const record : records) {
    if (std::optional<Record> next = advance(*record, view, fleet, trusts_absence)) {
      tell_of(*record, *next);
      return next;
    }
  }
  return std::nullopt;
}

class Coordinator {
 public:
  Coordinator(const CoordinatorSettings& settings, const FrontMaker& make_front)
      : compacts_(settings.compacts),
        claim_(claim_directory(settings.daemon.dir)),
        server_(settings.daemon, Bundle::kMaxBytes + kMiB),
        leader_(settings.daemon, server_.url()),
        desk_(settings.daemon, leader_),
        front_(make_front({[this](const Call& call) { return desk_.serve(call); }, leader_,
                           settings.daemon.credentials, server_.url()})) {
    server_.start([this](const Call& call) { return front_->serve_api(call); },
                  [this] { return unreadiness(); },
                  [this](const Call& call) { return front_->serve_site(call); });
    logging::info("the coordinator and its console listen at " + server_.url());
  }
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;
  ~Coordinator() {
    server_.stop();
    leader_.resign();
  }

  void step() try {
    const auto view = leader_.mirror().await(seen_, kTick);
    if (!view) return;
    seen_ = view->revision;
    if (view->leader_revision == 0) return leader_.campaign();
    if (std::exchange(leads_, leader_.leads(*view)) != leads_) {
      logging::info(leads_ ? "this coordinator leads" : "this coordinator no longer leads");
      leading_since_ = Clock::now();
    }
    if (leads_) {
      const bool is_calm =
          Clock::now() - std::max(leading_since_, leader_.etcd().troubled_at()) > kTimeToRejoin;
      leader_.write([&](const View& newest) { return next_step(newest, is_calm); });
    }
    if (Clock::now() >= chores_at_) do_chores();
  } catch (const std::runtime_error& error) {
    if (std::exchange(last_problem_, error.what()) != last_problem_) logging::warn(last_problem_);
    std::this_thread::sleep_for(kTick);
  }

 private:
  std::string unreadiness() const {
    const auto view = leader_.mirror().view();
    if (!view || !leader_.mirror().problem().empty()) return "etcd does not answer";
    return view->leader_revision == 0 ? "no coordinator leads" : "";
  }

  // Each checkpoint adds to etcd's history, which would fill its quota within days.
  void do_chores() {
    chores_at_ = Clock::now() + kChoreInterval;
    desk_.sweep();
    if (!leads_ || !compacts_) return;
    const Revision now = leader_.etcd().commit(Transaction().get(kLeaderKey)).revision;
    const Revision earlier = std::exchange(revision_at_chores_, now);
    if (earlier > 0 && earlier < now) leader_.etcd().compact(earlier);
  }

  bool compacts_;
  FileDescriptor claim_;
  Server server_;
  Leader leader_;
  Desk desk_;
  std::unique_ptr<Front> front_;
  Revision seen_ = 0;
  bool leads_ = false;
  Instant leading_since_{};
  Instant chores_at_{};
  Revision revision_at_chores_ = 0;
  std::string last_problem_;
};

}  // namespace

void run_coordinator(const CoordinatorSettings& settings, const FrontMaker& make_front,
                     const StopWanted& is_stop_wanted) {
  Coordinator coordinator(settings, make_front);
  while (!is_stop_wanted()) coordinator.step();
}

}  // namespace millrace::cluster
