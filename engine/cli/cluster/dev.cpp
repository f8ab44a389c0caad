// `millrace cluster dev`: each part is a child process, with the files that a real cluster has.
#include <fmt/format.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <random>
#include <thread>

#include "engine/base/files.h"
#include "engine/cli/cluster/client.h"
#include "engine/cli/signals.h"
#include "engine/cluster/process.h"
#include "topo/text.h"

namespace millrace::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr Duration kTimeToStart = 30s;
constexpr Duration kTimeToStop = 15s;

std::string find_etcd() {
  const char* const path = std::getenv("PATH");
  for (const std::string& directory : topo::split(path == nullptr ? "/usr/bin" : path, ':')) {
    if (access((directory + "/etcd").c_str(), X_OK) == 0) return directory + "/etcd";
  }
  throw std::invalid_argument("there is no etcd on the PATH; in Debian, install etcd-server");
}

/// Of an address of its own on loopback, so that several clusters can have the same ports.
std::string own_subnet(const std::string& dir) {
  const std::string path = dir + "/subnet";
  std::random_device dice;
  if (!fs::exists(path))
    replace_file(path, fmt::format("127.{}.{}", dice() % 200 + 32, dice() % 256));
  return read_whole_file(path, kKiB).value_or("");
}

/// A temporary one goes with it.
class Home {
 public:
  explicit Home(const std::string& given)
      : is_temporary_(given.empty()),
        path_(fs::absolute(is_temporary_
                               ? fs::temp_directory_path() /
                                     ("millrace-dev-" + cluster::random_secret().substr(0, 12))
                               : fs::path(given))),
        claim_(cluster::claim_directory(path_)) {}
  Home(const Home&) = delete;
  Home& operator=(const Home&) = delete;
  ~Home() {
    std::error_code ignored;
    if (is_temporary_) fs::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  bool is_temporary_;
  std::string path_;
  FileDescriptor claim_;
};

class Parts {
 public:
  explicit Parts(std::string dir) : dir_(std::move(dir)) {}
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  // The last first: workers need etcd for their last checkpoint.
  ~Parts() {
    std::ranges::reverse(parts_);
    for (const Part& part : parts_) {
      if (part.launch.words.at(1) == "supervisor" && part.pid != 0) kill(part.pid, SIGTERM);
    }
    for (const Part& part : parts_) {
      for (const int signal : {SIGTERM, SIGKILL}) {
        if (part.pid != 0 && kill(part.pid, signal) == 0 &&
            cluster::await_exit(part.pid, kTimeToStop))
          break;
      }
    }
  }

  void add(const std::string& name, cluster::Launch launch) {
    launch.log = fmt::format("{}/{}.log", dir_, name);
    launch.signal_on_parent_death = SIGTERM;
    parts_.push_back({name, launch, spawn(launch)});
  }
  void add_daemon(const std::string& verb, const std::string& name, Json settings) {
    const std::string file = fmt::format("{}/{}.yaml", dir_, name);
    settings["dir"] = name;
    replace_file(file, cluster::text_of(settings, 2) + '\n');
    add(name, {.words = {"millrace", verb, file}});
  }

  /// Starts again any that has ended, or else throws with what it said.
  void mind(bool may_restart) {
    for (Part& part : parts_) {
      const std::optional<int> status = cluster::await_exit(part.pid, {});
      if (!status) continue;
      part.pid = 0;
      const std::string event = part.name + ' ' + cluster::describe_exit(*status);
      if (!may_restart || WIFEXITED(*status)) {
        const std::string said = read_whole_file(part.launch.log, 1024 * kMiB).value_or("");
        throw std::runtime_error(event + ": " +
                                 std::string(topo::trimmed(said.substr(
                                     said.size() - std::min<size_t>(said.size(), 1000)))));
      }
      logging::warn(event + ", and is started again");
      part.pid = spawn(part.launch);
    }
  }

 private:
  struct Part {
    std::string name;
    cluster::Launch launch;
    pid_t pid;
  };

  std::string dir_;
  std::vector<Part> parts_;
};

void start_parts(const std::string& dir, const std::string& listen, Parts& parts) {
  const std::string subnet = own_subnet(dir);
  const std::string clients = fmt::format("http://{}.1:7629", subnet);
  const std::string peers = fmt::format("http://{}.1:7630", subnet);
  parts.add("etcd", {find_etcd(),
                     {"etcd", "--name=dev", "--data-dir=" + dir + "/etcd",
                      "--listen-client-urls=" + clients, "--advertise-client-urls=" + clients,
                      "--listen-peer-urls=" + peers, "--initial-advertise-peer-urls=" + peers,
                      "--initial-cluster=dev=" + peers, "--heartbeat-interval=20",
                      "--election-timeout=200"}});
  parts.add_daemon("coordinator", "coordinator", {{"etcd", clients}, {"listen", listen}});
  const size_t cpus = topo::Machine::discover().cpus().size();
  for (const int host : {1, 2}) {
    const std::string name = fmt::format("dev-{}", host);
    parts.add_daemon("supervisor", name,
                     {{"name", name},
                      {"etcd", clients},
                      {"listen", fmt::format("{}.{}:0", subnet, host)},
                      {"address", fmt::format("{}.{}:7700", subnet, host)},
                      {"mtu", 9000},
                      {"slots", 8},
                      {"pinned", false},
                      {"cores_per_worker", std::clamp<size_t>(cpus / 2, 1, 8)},
                      {"stop_workers", true}});
  }
}

/// By its own log, as another cluster's coordinator may be what answers at its address.
bool is_ready(const std::string& dir, const std::string& listen, uint64_t old_log_bytes) try {
  if (read_whole_file(dir + "/coordinator.log", 1024 * kMiB)
          .value_or("")
          .find("coordinator leads", old_log_bytes) == std::string::npos)
    return false;
  return cluster::parse_json(cluster::Caller({}).call("http://" + listen, "topologies", 1s).body)
             .value("hosts", Json::array())
             .size() >= 2;
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace

int run_dev_cluster(const ClusterRequest& request) {
  const std::string usual = fmt::format("127.0.0.1:{}", cluster::kCoordinatorPort);
  const std::string listen = request.listen.empty() ? usual : request.listen;
  if (!cluster::is_loopback_host(cluster::host_of_url("http://" + listen)) ||
      listen.ends_with(":0"))
    throw std::invalid_argument("--listen must be a port on loopback, such as " + usual);
  StopSignals signals;
  const Home home(request.dir);
  const uint64_t old_log_bytes =
      read_whole_file(home.path() + "/coordinator.log", 1024 * kMiB).value_or("").size();
  Parts parts(home.path());
  start_parts(home.path(), listen, parts);
  for (const Instant end = Clock::now() + kTimeToStart;
       !is_ready(home.path(), listen, old_log_bytes); std::this_thread::sleep_for(20ms)) {
    parts.mind(false);
    if (signals.count() > 0) return kExitDone;
    if (Clock::now() > end)
      throw std::runtime_error("the cluster has not started in 30 s; add --dir to keep its logs");
  }
  std::cout << fmt::format(
                   "The cluster is ready, with its console at http://{} and its logs in {}. Ctrl-C "
                   "stops it.\n",
                   listen, home.path())
            << std::flush;
  for (; signals.count() == 0; std::this_thread::sleep_for(100ms)) parts.mind(true);
  return kExitDone;
}

}  // namespace millrace::cli
