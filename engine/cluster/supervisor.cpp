#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <list>
#include <utility>

#include "engine/base/files.h"
#include "engine/cluster/bundle.h"
#include "engine/cluster/daemons.h"
#include "engine/cluster/mirror.h"
#include "engine/cluster/process.h"
#include "engine/cluster/requests.h"
#include "engine/cluster/ward.h"

namespace millrace::cluster {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr Duration kTick = 20ms;
constexpr Duration kIdleTick = 200ms;
constexpr Duration kTimeToStopWorkers = 10s;
constexpr auto kAgeOfStaleLogs = std::chrono::days(7);

/// Keeps a host's offer and its report in etcd, from a thread, so that no restart waits for etcd.
class Herald {
 public:
  Herald(Etcd& etcd, const Lease& lease, Host host)
      : etcd_(etcd),
        lease_(lease),
        host_(std::move(host)),
        thread_([this](const std::stop_token& stop) { run(stop); }) {}

  /// Whether this supervisor was the last to be known by its name.
  bool has_name() const { return has_name_; }
  void tell(Report report) {
    const std::scoped_lock lock(mutex_);
    if (report_ == report) return;
    report_ = std::move(report);
    changed_.notify_one();
  }

 private:
  void run(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, stop, revision_ == 0 ? kTick : kIdleTick,
                        [this] { return revision_ != 0 && report_ != sent_; });
      const std::optional<Report> report = report_;
      lock.unlock();
      const LeaseId lease = lease_.id();
      if (!report || lease == 0 || (revision_ != 0 && report == sent_ && lease == sent_lease_))
        continue;
      try {
        send(*report, lease);
      } catch (const std::runtime_error&) {
        revision_ = 0;  // The lease's own thread tells of an outage.
      }
      if (revision_ == 0) nap(stop, kIdleTick);
    }
  }

  // Each write is conditional, so one that was given up on cannot arrive after a later one.
  void send(const Report& report, LeaseId lease) {
    const std::string host_key = kHostKeys + host_.name;
    const std::string report_key = kReportKeys + host_.name;
    Transaction write;
    if (revision_ == 0 || lease != sent_lease_) {
      const Answer found = etcd_.commit(Transaction().get(host_key).get(report_key));
      const Entry* const holder = found.find(host_key);
      if (holder != nullptr && decode<Host>(holder->value).identity != host_.identity) {
        has_name_ = false;
        revision_ = 0;
        return logging::warn_once(
            "name",
            fmt::format(
                "another supervisor is called {}, so this one waits; give it another 'name'",
                in_quotes(host_.name)));
      }
      revision_ = found.find(report_key) == nullptr ? 0 : found.find(report_key)->revision;
      write.put(host_key, encode(host_), lease);
    }
    const Answer answer = etcd_.commit(
        write.if_revision(report_key, revision_).put(report_key, encode(report), lease));
    revision_ = answer.has_succeeded ? answer.revision : 0;
    sent_ = report;
    sent_lease_ = lease;
    if (answer.has_succeeded && !has_name_.exchange(true))
      logging::info(fmt::format("host {} has joined, at {}", in_quotes(host_.name), host_.url));
  }

  Etcd& etcd_;
  const Lease& lease_;
  Host host_;
  std::atomic<bool> has_name_ = false;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<Report> report_;
  std::optional<Report> sent_;
  LeaseId sent_lease_ = 0;
  Revision revision_ = 0;  // Of the report. 0 if that is in doubt.
  std::jthread thread_;
};

bool competes(const Order& one, const Order& other) {
  const Worker& mine = one.worker();
  const Worker& theirs = other.worker();
  return one.record.name == other.record.name || (mine.link && mine.link == theirs.link) ||
         (mine.is_pinned && std::ranges::find_first_of(mine.cpus, theirs.cpus) != mine.cpus.end());
}

/// The workers of one host.
class Wards {
 public:
  explicit Wards(const SupervisorSettings& settings)
      : settings_(settings), root_(settings.daemon.dir + "/workers") {
    fs::create_directories(root_);
    fs::permissions(root_, fs::perms::owner_all);  // Orders hold secrets.
    for (const fs::directory_entry& entry : fs::directory_iterator(root_)) {
      try {
        const auto text = read_whole_file(entry.path().native() + kOrderFile, 16 * kMiB);
        const Order order = Order::decode(text.value_or(""));
        wards_.emplace_back(settings, entry.path(), order_for(order.record, order.node));
      } catch (const std::runtime_error&) {
        fs::remove_all(entry.path());  // No worker is started before its order is whole.
      }
    }
  }

  bool is_empty() const { return wards_.empty(); }
  bool must_follow_again() const { return !homeless_.empty(); }
  bool is_any_alive() const { return std::ranges::any_of(wards_, &Ward::is_alive); }

  void follow(const View& view, Instant now) {
    for (Ward& ward : wards_) {
      const Record& known = ward.order().record;
      if (view.unreadable.contains(kTopologyKeys + known.name)) continue;
      const auto found = view.topologies.find(known.name);
      if (found == view.topologies.end() || !found->second->has_workers() ||
          found->second->fence() != known.fence())
        ward.dismiss();
    }
    homeless_.clear();
    for (const auto& [name, record] : view.topologies) {
      for (uint32_t node = 0; record->has_workers() && node < record->workers.size(); ++node) {
        const Worker& worker = record->workers[node];
        if (worker.host == settings_.host.name && worker.identity == settings_.host.identity)
          follow(*record, node, now);
      }
    }
  }

  void step(Instant now, bool may_start) {
    for (Ward& ward : wards_) {
      const auto is_in_the_way = [&](const Ward& other) {
        return other.is_dismissed() && other.is_alive() && competes(ward.order(), other.order());
      };
      ward.step(now, may_start && std::ranges::none_of(wards_, is_in_the_way));
    }
    std::erase_if(wards_,
                  [](const Ward& ward) { return ward.is_dismissed() && ward.report().is_over; });
  }

  void stop_all(Instant now) {
    for (Ward& ward : wards_) ward.stop(kTimeToStopWorkers, now);
  }

  Report report() const {
    Report report{homeless_};
    for (const Ward& ward : wards_) report.workers.push_back(ward.report());
    return report;
  }

 private:
  Order order_for(const Record& record, uint32_t node) const {
    const DaemonSettings& daemon = settings_.daemon;
    return {record, node, daemon.dir, daemon.etcd, daemon.credentials, settings_.site};
  }

  // A full disk must not keep other topologies from being stopped.
  void follow(const Record& record, uint32_t node, Instant now) try {
    ward_for(record, node).follow(record, now);
  } catch (const std::runtime_error& error) {
    logging::warn_once(error.what(), error.what());
    homeless_.push_back({.fence = record.fence(),
                         .node = record.workers[node].node,
                         .phase = Phase::failed,
                         .is_over = record.stage == Stage::stopping,
                         .error = fmt::format("it cannot be started: {}", error.what()),
                         .error_at = record.submitted_at});
  }

  Ward& ward_for(const Record& record, uint32_t node) {
    for (Ward& ward : wards_) {
      if (ward.order().node == node && ward.report().fence == record.fence()) return ward;
    }
    const std::string folder = worker_folder(settings_.daemon.dir, record, record.workers[node]);
    fs::create_directories(folder);
    return wards_.emplace_back(settings_, folder, order_for(record, node));
  }

  const SupervisorSettings& settings_;
  std::string root_;
  std::list<Ward> wards_;
  std::vector<WorkerReport> homeless_;  // Those whose folders could not be made.
};

std::string identity_of(const std::string& dir) {
  const std::string path = dir + "/identity";
  if (!fs::exists(path)) replace_file(path, random_secret());
  return read_whole_file(path, kKiB).value_or("");
}

/// Removes what no topology needs: bundles, and the old logs of those that have ended.
void sweep(const std::string& dir, const View& view) {
  std::set<std::string> bundles;
  for (const auto& [name, record] : view.topologies) bundles.insert(record->setup.bundle);
  if (view.unreadable.empty()) BundleCache(dir).keep_only(bundles);
  std::error_code ignored;
  for (const fs::directory_entry& folder : fs::directory_iterator(dir + "/logs", ignored)) {
    const auto record = view.topologies.find(folder.path().filename());
    if (record != view.topologies.end() && record->second->stage != Stage::killed) continue;
    for (const fs::directory_entry& file : fs::directory_iterator(folder, ignored)) {
      if (fs::file_time_type::clock::now() - file.last_write_time(ignored) > kAgeOfStaleLogs)
        fs::remove(file, ignored);
    }
    fs::remove(folder, ignored);
  }
}

}  // namespace

void run_supervisor(SupervisorSettings settings, const StopWanted& is_stop_wanted) {
  const DaemonSettings& daemon = settings.daemon;
  const FileDescriptor claim = claim_directory(daemon.dir);
  Etcd etcd(daemon.etcd);
  const Mirror mirror(etcd, kTopologyKeys);
  std::atomic<bool> has_joined = false;
  Server server(daemon, kKiB);
  server.start(
      [&, name = settings.host.name](const Call& call) {
        // Two hosts may advertise one address, such as that of loopback.
        if (!call.parameter("host").empty() && call.parameter("host") != name)
          return Reply::error(
              Reply::kNotFound,
              fmt::format("its address leads to host {}; correct its 'listen' or 'advertise'",
                          in_quotes(name)));
        if (call.is_post && call.path == std::vector<std::string>{"log-level"})
          return Reply{text_of(change_log_level(request_in(call.body)))};
        return serve_host_files(call, daemon.dir, mirror.view().get());
      },
      [&] {
        return !mirror.problem().empty() ? "etcd does not answer"
               : has_joined              ? ""
                                         : "it has not joined";
      });
  settings.host.identity = identity_of(daemon.dir);
  settings.host.url = server.url();
  Wards wards(settings);
  // It is not given up at a stop, so that a quick restart moves no worker.
  const Lease lease(etcd, daemon.lease);
  Herald herald(etcd, lease, settings.host);
  std::shared_ptr<const View> followed;
  for (Instant sweep_at{}; !is_stop_wanted();) {
    const Revision known = !herald.has_name() ? INT64_MAX : followed ? followed->revision : 0;
    const auto view = mirror.await(known, wards.is_empty() && followed ? kIdleTick : kTick);
    try {
      if (view && (view != followed || wards.must_follow_again()) && herald.has_name()) {
        wards.follow(*view, Clock::now());
        followed = view;
      }
      if (followed && Clock::now() >= sweep_at) {
        sweep_at = Clock::now() + 10min;
        sweep(daemon.dir, *followed);
      }
    } catch (const std::runtime_error& error) {
      logging::warn_once(error.what(), error.what());
      std::this_thread::sleep_for(kIdleTick);
    }
    wards.step(Clock::now(), followed && herald.has_name());
    herald.tell(wards.report());
    has_joined = herald.has_name();
  }
  if (!settings.stops_workers) return;
  for (wards.stop_all(Clock::now()); wards.is_any_alive(); std::this_thread::sleep_for(kTick))
    wards.step(Clock::now(), false);
}

}  // namespace millrace::cluster
