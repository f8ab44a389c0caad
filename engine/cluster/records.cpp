#include "engine/cluster/records.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <openssl/rand.h>

#include <array>

#include "engine/cluster/etcd.h"
#include "engine/cluster/json_members.h"
#include "topo/values.h"

namespace millrace::topo {

MILLRACE_JSON(Address, ipv4, port)
MILLRACE_JSON(Interface, prefix_bits, gateway, vlan, mtu_bytes)
MILLRACE_JSON(Cpu, os_index, numa_node, core, cache, is_isolated, package)

}  // namespace millrace::topo

namespace millrace::runtime {
MILLRACE_JSON(SampleOrder, serial, component, stream)
}  // namespace millrace::runtime

namespace millrace::console {
MILLRACE_JSON(Wishes, log_level, log_level_until, sample)
}  // namespace millrace::console

namespace millrace::cluster {
namespace {

constexpr std::array<std::string_view, 6> kStages{"waiting",  "running", "stopping",
                                                  "finished", "failed",  "killed"};
constexpr std::array<std::string_view, 6> kPhases{"starting", "running", "stopped",
                                                  "finished", "refused", "failed"};

template <typename Enum>
Enum enum_named(const Json& name, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name.get<std::string>());
  if (found == names.end()) throw std::runtime_error("it has an unknown stage or phase");
  return static_cast<Enum>(found - names.begin());
}

/// Returns whether the key is one of these.
template <typename T>
bool update(View::ByName<T>& all, std::string_view prefix, const Entry& change) {
  if (!change.key.starts_with(prefix)) return false;
  const std::string name = change.key.substr(prefix.size());
  if (change.is_deleted) {
    all.erase(name);
  } else {
    all.insert_or_assign(name, std::make_shared<const T>(decode<T>(change.value)));
  }
  return true;
}

void check(const auto& /*plain*/) {}

void check(const Host& host) {
  if (!is_cluster_name(host.name) || host.cpus.empty() || host.links.size() < host.slots)
    throw std::runtime_error("it is not a whole host");
}

// Its names become paths, and its workers are looked up by their place among its needs.
void check(const Record& record) {
  const auto is_named = [](const Worker& worker) { return topo::is_valid_name(worker.node); };
  const auto is_time = [](double seconds) {
    return seconds >= 0 && seconds < seconds_of(Duration::max());
  };
  if (!is_time(record.wait_seconds) || !is_time(record.setup.shape.message_timeout_seconds))
    throw std::runtime_error("it has a time that is out of range");
  if (!is_cluster_name(record.name) || !is_cluster_name(record.id) ||
      !std::ranges::all_of(record.workers, is_named) ||
      (record.has_workers() && record.workers.size() != record.setup.shape.needs.size()))
    throw std::runtime_error("it is not a whole topology");
}

}  // namespace

inline void to_json(Json& to, Stage stage) { to = kStages.at(static_cast<size_t>(stage)); }
inline void to_json(Json& to, Phase phase) { to = name_of(phase); }
inline void from_json(const Json& from, Stage& to) { to = enum_named<Stage>(from, kStages); }
inline void from_json(const Json& from, Phase& to) { to = enum_named<Phase>(from, kPhases); }

MILLRACE_JSON(Link, address, device, interface, home)
MILLRACE_JSON(Nic, pci_address, names, numa_nodes)
MILLRACE_JSON(Host, name, identity, url, cpus, is_pinned, slots, cores_per_worker, links,
              other_cpus, nics, memory_bytes, started_at)
MILLRACE_JSON(Need, node, executors, named_cpus, unnamed_executors, is_pinned, tied)
MILLRACE_JSON(Shape, name, guarantee, state_dir, has_durable_channel, names_its_nodes,
              message_timeout_seconds, forgetful, needs)
MILLRACE_JSON(Setup, bundle, workers, parallelism, tasks, nodes, ties, encrypts_links, shape, loads)
MILLRACE_JSON(Worker, node, host, link, cpus, is_pinned, identity)
MILLRACE_JSON(Record, name, id, submitted_at, stage, is_active, generation, link_key, setup,
              workers, hosts_used, has_run, after_stop, wait_seconds, next, next_workers, is_proven,
              is_fresh, dropped_state, previous, shortage, refusal, wishes)
MILLRACE_JSON(WorkerReport, fence, node, phase, is_active, is_over, pid, restarts, error, error_at)
MILLRACE_JSON(Report, workers)

template <typename T>
std::string encode(const T& value) {
  Json json = value;
  json["version"] = kRecordVersion;
  return text_of(json);
}

template <typename T>
T decode(std::string_view text) try {
  const Json json = parse_json(text);
  if (json.value("version", Json()) != kRecordVersion)
    throw std::runtime_error("it is of another release");
  T value = json.get<T>();
  check(value);
  return value;
} catch (const Json::exception&) {
  throw std::runtime_error("it is malformed");  // The library's message might quote a secret.
}

template std::string encode(const Host&);
template std::string encode(const Report&);
template std::string encode(const Record&);
template std::string encode(const Setup&);
template Host decode(std::string_view);
template Report decode(std::string_view);
template Record decode(std::string_view);
template Setup decode(std::string_view);

void View::apply(const Entry& change) try {
  unreadable.erase(change.key);
  if (change.key == kLeaderKey) {
    leader_url = change.value;
    leader_lease = change.lease;
    leader_revision = change.is_deleted ? 0 : change.revision;
  } else if (!update(hosts, kHostKeys, change) && !update(reports, kReportKeys, change)) {
    update(topologies, kTopologyKeys, change);
  }
} catch (const std::runtime_error& error) {
  logging::warn_once(change.key, fmt::format("etcd's key {} cannot be read, as {}",
                                             in_quotes(change.key), error.what()));
  unreadable.insert(change.key);
}

bool View::has_host_of(const Worker& worker) const {
  const auto host = hosts.find(worker.host);
  return host != hosts.end() && host->second->identity == worker.identity;
}

const WorkerReport* View::report_of(const Record& record, const Worker& worker) const {
  const auto report = reports.find(worker.host);
  if (report == reports.end()) return nullptr;
  for (const WorkerReport& one : report->second->workers) {
    if (one.node == worker.node && one.fence == record.fence()) return &one;
  }
  return nullptr;
}

bool is_cluster_name(std::string_view name) {
  return topo::is_valid_name(name) && !name.starts_with('.');
}

std::string_view name_of(Phase phase) { return kPhases.at(static_cast<size_t>(phase)); }

std::string to_string(const topo::Address& address) {
  const uint32_t ip = address.ipv4;
  return fmt::format("{}.{}.{}.{}:{}", ip >> 24U, ip >> 16U & 255U, ip >> 8U & 255U, ip & 255U,
                     address.port);
}

std::string random_secret() {
  std::string bytes(32, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size())) !=
      1)
    throw std::runtime_error("the system gives no random bytes");
  return absl::BytesToHexString(bytes);
}

int64_t seconds_since_1970() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::seconds(1);
}

}  // namespace millrace::cluster
