#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "engine/base/files.h"
#include "engine/cluster/application.h"
#include "engine/cluster/daemons.h"
#include "engine/cluster/json.h"
#include "engine/cluster/pulse.h"
#include "engine/console/feed/slot.h"

namespace millrace::cluster {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxTailBytes = 4 * kMiB;
constexpr const char* kBinary = "application/octet-stream";

std::string end_of_file(const std::string& path, size_t bytes) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  if (!file.is_open()) return text;
  const auto size = static_cast<uint64_t>(stat_of(file, path).st_size);
  read_at(file, path, size - std::min<uint64_t>(size, bytes), bytes, text);
  return text;
}

std::string last_lines(const std::string& path, uint64_t count) {
  // The console asks often, for few.
  std::string text = end_of_file(path, 64 * kKiB);
  if (static_cast<uint64_t>(std::ranges::count(text, '\n')) > count)
    return last_lines_of(text, count);
  text = end_of_file(path, kMaxTailBytes);
  if (text.size() < kMaxTailBytes) text.insert(0, end_of_file(path + ".1", kMaxTailBytes));
  return last_lines_of(text, count);
}

std::set<fs::path> files_in(const std::string& directory, std::string_view extension) {
  std::set<fs::path> files;
  std::error_code is_missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, is_missing)) {
    if (entry.path().native().ends_with(extension)) files.insert(entry.path());
  }
  return files;
}

void add_last_words(const std::string& directory, console::Deliveries& to) {
  constexpr auto kTimeToBeHeard = std::chrono::seconds(30);
  for (const fs::path& path : files_in(directory, kLastWordsExtension)) {
    std::error_code ignored;
    if (fs::last_write_time(path, ignored) < fs::file_time_type::clock::now() - kTimeToBeHeard)
      continue;
    if (const std::optional<std::string> bytes = console::Slot(path).get())
      std::ranges::move(console::unpacked<console::Deliveries>(*bytes), std::back_inserter(to));
  }
}

Reply bulletins(const std::string& daemon_dir, const View& view) {
  console::Deliveries all;
  for (const auto& [name, record] : view.topologies) {
    for (const Worker& worker : record->workers) {
      const std::string path = worker_folder(daemon_dir, *record, worker) + kBulletinFile;
      if (!record->has_workers() || access(path.c_str(), F_OK) != 0) continue;
      if (std::optional<std::string> bytes = console::Slot(path).get())
        all.push_back({name, record->fence(), std::move(*bytes)});
    }
    if (record->stage != Stage::killed) add_last_words(Order::log_directory(daemon_dir, name), all);
  }
  return {.body = console::packed(all), .type = kBinary};
}

Reply logs(const Call& call, const std::string& directory) {
  Json items = Json::array();
  for (const fs::path& path : files_in(directory, ".log")) {
    if (!call.parameter("node").empty() && call.parameter("node") != path.stem()) continue;
    items.push_back({{"node", path.stem()},
                     {"text", last_lines(path, call.number("lines", 100, kMaxLogLines))}});
  }
  return {text_of({{"logs", items}})};
}

Reply errors(const Record& record, const std::string& directory) {
  Json items = Json::array();
  for (const fs::path& path : files_in(directory, ".errors")) {
    // A power cut may have left it empty.
    const Json all = Json::parse(read_whole_file(path, 16 * kMiB).value_or(""), nullptr, false);
    if (!all.is_object() || all.value("id", "") != record.id) continue;
    for (const auto& [component, last] : all.at("components").items()) {
      items.push_back(last);
      items.back().update({{"component", component}, {"node", path.stem()}});
    }
  }
  return {text_of({{"errors", items}})};
}

/// With no file, it says whether the directory is there.
Reply state(const Call& call, const std::string& directory) {
  const std::string name = call.parameter("file");
  if (!name.empty() && (name.find_first_of(std::string("/\0", 2)) != std::string::npos ||
                        (!name.ends_with(".state") && !name.ends_with(".stage"))))
    throw std::invalid_argument("that is no file of a checkpoint");
  const std::string path = directory + '/' + name;
  const FileDescriptor file(
      directory.empty() ? -1 : open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  if (!file.is_open() && !directory.empty() && errno != ENOENT) throw_file_error("open", path);
  if (!file.is_open()) return Reply::error(Reply::kGone, "this host does not have it");
  Reply reply{.type = kBinary};
  if (!name.empty())
    read_at(file, path, call.number("offset", 0, INT64_MAX), kStatePieceBytes, reply.body);
  return reply;
}

}  // namespace

std::string last_lines_of(const std::string& text, uint64_t count) {
  size_t start = text.size();
  for (; count > 0 && start > 0; --count) start = start == 1 ? 0 : text.rfind('\n', start - 2) + 1;
  return text.substr(start);
}

Reply serve_host_files(const Call& call, const std::string& daemon_dir, const View* view) {
  if (view == nullptr) throw EtcdError("etcd has not answered yet");
  if (call.path == std::vector<std::string>{"bulletins"}) return bulletins(daemon_dir, *view);
  const auto found = call.path.size() == 2 && !call.is_post ? view->topologies.find(call.path[1])
                                                            : view->topologies.end();
  if (found != view->topologies.end()) {
    const Record& record = *found->second;
    const std::string directory = Order::log_directory(daemon_dir, record.name);
    if (call.path[0] == "logs") return logs(call, directory);
    if (call.path[0] == "errors") return errors(record, directory);
    if (call.path[0] == "state") return state(call, record.setup.shape.state_dir);
  }
  return Reply::error(Reply::kNotFound, "there is no such route or topology");
}

}  // namespace millrace::cluster
