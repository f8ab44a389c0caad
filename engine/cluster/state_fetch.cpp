#include "engine/cluster/state_fetch.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>

#include "engine/base/files.h"
#include "engine/cluster/daemons.h"
#include "engine/components/remote/text.h"
#include "engine/runtime/state/manifest.h"

namespace millrace::cluster {
namespace {

constexpr Duration kTimeForPiece = std::chrono::seconds(20);

struct Wanted {
  std::string name;
  uint64_t bytes;
  bool is_stage = false;  // Once it is published it is empty, and after a clean stop not needed.
};

std::vector<Wanted> files_of(const topo::Component& component, uint32_t task,
                             const runtime::ComponentState& stored) {
  std::vector<Wanted> files;
  const auto member = stored.members.find(std::to_string(task));
  if (member == stored.members.end()) return files;
  for (const auto& [name, table] : member->second.tables) {
    for (const runtime::TableFile& file : table.files) files.push_back({file.name(), file.bytes});
  }
  if (component.spec->staged_file && !member->second.note.empty()) {
    const auto [name, bytes] =
        component.spec->staged_file(component.name, task, member->second.note);
    if (bytes > 0) files.push_back({name, bytes, true});
  }
  return files;
}

class Fetcher {
 public:
  Fetcher(const Order& order, Etcd& etcd, const std::function<void()>& on_progress)
      : order_(order),
        directory_(order.record.setup.shape.state_dir),
        etcd_(etcd),
        caller_(order.credentials),
        on_progress_(on_progress) {}

  /// Returns whether it is here now.
  bool bring(const Wanted& file) {
    std::error_code is_missing;
    const uint64_t size = std::filesystem::file_size(directory_ + '/' + file.name, is_missing);
    if (!is_missing && (size >= file.bytes || file.is_stage)) return true;
    for (const std::string& host : order_.record.hosts_used) {
      if (host == order_.worker().host || silent_.contains(host)) continue;
      try {
        if (download(host, file)) return true;
      } catch (const std::system_error&) {
        throw;
      } catch (const std::runtime_error& error) {
        logging::warn(
            fmt::format("cannot fetch state from host {}: {}", in_quotes(host), error.what()));
        silent_.insert(host);
      }
    }
    return false;
  }

  const std::set<std::string>& silent_hosts() const { return silent_; }

 private:
  const std::string& url_of(const std::string& host) {
    if (urls_.contains(host)) return urls_[host];
    const std::optional<std::string> text = etcd_.get(kHostKeys + host);
    if (!text) throw std::runtime_error("it is not in the cluster");
    return urls_[host] = decode<Host>(*text).url;
  }

  // Its blocks have checksums, which whoever reads it checks.
  bool download(const std::string& host, const Wanted& file) {
    const std::string& url = url_of(host);
    make_directory(directory_);
    const std::string path = fmt::format("{}/fetched.{}", directory_, order_.node);
    FileDescriptor draft;
    for (uint64_t offset = 0; offset < file.bytes; offset += kStatePieceBytes) {
      const std::string route =
          fmt::format("state/{}?host={}&file={}&offset={}", order_.record.name, host,
                      remote::percent_encoded(file.name), offset);
      const Reply reply = caller_.call(url, route, kTimeForPiece);
      on_progress_();
      if (reply.status == Reply::kGone) return false;
      if (reply.status != 200) throw std::runtime_error(reply.body);
      if (offset == 0)
        draft = FileDescriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
      if (!draft.is_open()) throw_file_error("create", path);
      if (file.is_stage && offset == 0 && reply.body.empty()) break;
      const size_t due = std::min<uint64_t>(file.bytes - offset, kStatePieceBytes);
      if (reply.body.size() < due) return false;
      write_at(draft, path, offset, std::string_view(reply.body).substr(0, due));
    }
    if (!draft.is_open()) return true;
    if (fdatasync(draft.get()) != 0) throw_file_error("sync", path);
    std::filesystem::rename(path, directory_ + '/' + file.name);
    sync_directory(directory_);
    return true;
  }

  const Order& order_;
  std::string directory_;
  Etcd& etcd_;
  Caller caller_;
  const std::function<void()>& on_progress_;
  Texts urls_;
  std::set<std::string> silent_;
};

[[noreturn]] void give_up(const topo::Component& component, const Order& order,
                          const std::set<std::string>& silent) {
  const std::string subject = "the state of " + in_quotes(component.name);
  const std::string otherwise =
      fmt::format("or go on without it by `millrace rebalance {} --drop-state {}`",
                  order.record.name, component.name);
  if (silent.empty())
    throw FatalError(component.where, subject + " is on no host",
                     "restore its directory, " + otherwise);
  throw FatalError(
      component.where,
      fmt::format("{} is not here, and may be on host '{}'", subject, fmt::join(silent, "' or '")),
      "bring that back, " + otherwise);
}

}  // namespace

void fetch_state(const Order& order, const topo::Graph& graph, std::string_view manifest,
                 Etcd& etcd, const std::set<std::string>& dropped,
                 const std::function<void()>& on_progress) {
  const runtime::Manifest stored = runtime::decode_manifest(manifest);
  Fetcher fetcher(order, etcd, on_progress);
  for (const topo::Executor& executor : graph.executors) {
    const topo::Component& component = graph.components[executor.component];
    const auto state = stored.components.find(component.name);
    if (executor.node != order.node || state == stored.components.end() ||
        dropped.contains(component.name))
      continue;
    for (uint32_t task = executor.tasks.first; task < executor.tasks.end(); ++task) {
      for (const Wanted& file : files_of(component, task - component.tasks.first, state->second)) {
        if (!fetcher.bring(file) &&
            (!file.is_stage || stored.closure == runtime::Manifest::Closure::open))
          give_up(component, order, fetcher.silent_hosts());
      }
    }
  }
}

}  // namespace millrace::cluster
