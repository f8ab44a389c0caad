#include "engine/agent/takeover.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "engine/base/files.h"
#include "engine/components/flume/avro/binary.h"
#include "topo/text.h"

namespace millrace::agent {
namespace {

namespace fs = std::filesystem;
using flume::avro::Malformed;
using flume::avro::Reader;

constexpr const char* kLockName = "in_use.lock";
constexpr size_t kMaxSmallFileBytes = 256 * kMiB;

/// The fixed-width numbers of a protobuf message that follows its length. Any other field is 0.
class Message {
 public:
  explicit Message(Reader& outer) {
    for (Reader in(outer.fixed(varint(outer))); !in.rest().empty();) {
      const uint64_t tag = varint(in);
      int64_t& field = fields_[tag >> 3U];
      const auto next = [&](size_t bytes) { return as_bytes(in.fixed(bytes)).data(); };
      switch (tag & 7U) {
        case 0:
          varint(in);
          break;
        case 1:
          field = load<int64_t>(next(8));
          break;
        case 2:
          in.fixed(varint(in));
          break;
        case 5:
          field = load<int32_t>(next(4));
          break;
        default:
          throw Malformed("no protobuf");
      }
    }
  }
  static Message in_file(const std::string& path) {
    const std::string bytes = read_whole_file(path, kMaxSmallFileBytes).value_or("");
    Reader in(bytes.empty() ? std::string_view("\0", 1) : bytes);
    return Message(in);
  }

  bool has(uint64_t number) const { return fields_.contains(number); }
  int64_t operator[](uint64_t number) const { return has(number) ? fields_.at(number) : 0; }

 private:
  // Avro's numbers are these, in zigzag.
  static uint64_t varint(Reader& in) {
    const int64_t number = in.number();
    return static_cast<uint64_t>(number) << 1U ^ static_cast<uint64_t>(number >> 63U);
  }

  std::map<uint64_t, int64_t> fields_;
};

/// Starts from Flume's checkpoint, and follows the records of its logs that come after.
class Replay {
 public:
  explicit Replay(const fs::path& directory) {
    enum Field : uint8_t { write_order = 2, queue_size = 3 };
    const Message checkpoint = Message::in_file(directory / "checkpoint.meta");
    if (!checkpoint.has(write_order)) return;
    checkpoint_order_ = checkpoint[write_order];
    queued_ = checkpoint[queue_size];
    read_in_flight(directory / "inflightputs", 1);
    queued_ += read_in_flight(directory / "inflighttakes", -1);
  }

  /// False if the log is encrypted and has such records.
  bool follow(const std::string& path) {
    enum Field : uint8_t { position = 3, write_order = 4, encryption = 5 };
    constexpr int kRecord = 0x7f;
    constexpr int kVoidRecord = 0;
    constexpr size_t kMostHeaderBytes = 64;
    const Message meta = Message::in_file(path + ".meta");
    std::ifstream log(path, std::ios::binary);
    if (!log) throw_file_error("read", path);
    if (meta[write_order] <= checkpoint_order_) log.seekg(meta[position]);
    std::array<char, sizeof(uint32_t)> digits{};
    for (int kind = log.get();
         (kind == kRecord || kind == kVoidRecord) && log.read(digits.data(), digits.size());
         kind = log.get()) {
      const uint32_t size = flume::avro::load_big_endian(digits.data());
      std::string start(std::min<size_t>(size, kMostHeaderBytes), '\0');
      if (size == 0 || !log.read(start.data(), std::ssize(start))) break;
      log.ignore(static_cast<std::streamsize>(size - start.size()));
      if (kind == kVoidRecord) continue;
      if (meta.has(encryption)) return false;
      Reader in(start);
      note(Message(in));
    }
    return true;
  }

  uint64_t queued() const { return std::max<int64_t>(queued_, 0); }

 private:
  /// After a checksum: each transaction, its count of events and their places. Returns the sum.
  int64_t read_in_flight(const std::string& path, int64_t sign) {
    const std::string bytes = read_whole_file(path, kMaxSmallFileBytes).value_or("");
    Reader in(std::string_view(bytes).substr(std::min<size_t>(bytes.size(), 16)));
    const auto number = [&] {
      return __builtin_bswap64(load<uint64_t>(as_bytes(in.fixed(8)).data()));
    };
    int64_t total = 0;
    while (in.rest().size() >= 16) {
      const auto transaction = static_cast<int64_t>(number());
      const auto count = static_cast<uint32_t>(number());
      in.fixed(uint64_t{count} * 8);
      open_[transaction] += sign * count;
      total += count;
    }
    return total;
  }

  // A transaction's records are all in one directory, in order.
  void note(const Message& header) {
    enum Field : uint8_t { type = 1, transaction = 2, write_order = 3 };
    enum Type : uint8_t { put = 1, take = 2, commit = 4 };
    if (header[write_order] <= checkpoint_order_) return;
    int64_t& change = open_[header[transaction]];
    if (header[type] == put || header[type] == take) {
      change += header[type] == put ? 1 : -1;
      return;
    }
    if (header[type] == commit) queued_ += change;
    open_.erase(header[transaction]);
  }

  int64_t checkpoint_order_ = 0;
  int64_t queued_ = 0;
  std::map<int64_t, int64_t> open_;  // What each transaction will add if it commits.
};

std::map<uint64_t, std::string> logs_in(const std::vector<std::string>& directories) {
  std::map<uint64_t, std::string> logs;
  for (const std::string& directory : directories) {
    if (!fs::is_directory(directory)) continue;
    for (const DirectoryEntry& entry : list_directory(directory)) {
      const std::string& name = entry.name;
      if (!name.starts_with("log-") || name.size() == 4 || name.size() > 20 ||
          name.find_first_not_of("0123456789", 4) != std::string::npos)
        continue;
      if (const std::string path = fs::path(directory) / name; fs::is_regular_file(path))
        logs[std::stoull(name.substr(4))] = path;
    }
  }
  return logs;
}

bool is_flume_of(uid_t user, const fs::path& process) {
  struct stat status{};
  std::string command;
  std::getline(std::ifstream(process / "cmdline"), command, '\n');
  return stat(process.c_str(), &status) == 0 && status.st_uid == user &&
         command.find("org.apache.flume.node.Application") != std::string::npos;
}

/// Another user's descriptors are hidden, so any Flume of the file's owner counts.
bool has_open(const fs::path& process, const struct stat& file) {
  std::error_code error;
  fs::directory_iterator entry(process / "fd", error);
  if (error) return is_flume_of(file.st_uid, process);
  for (; !error && entry != fs::directory_iterator(); entry.increment(error)) {
    std::error_code gone;
    if (fs::read_symlink(*entry, gone).filename() != kLockName) continue;
    struct stat status{};
    if (stat(entry->path().c_str(), &status) != 0) continue;
    if (status.st_dev == file.st_dev && status.st_ino == file.st_ino) return true;
  }
  return false;
}

/// Flume tests its lock with a second descriptor, and closing that releases it. So the sign of a
/// running Flume is that it has the file open.
std::optional<pid_t> holder_of(const fs::path& directory) {
  struct stat file{};
  if (stat((directory / kLockName).c_str(), &file) != 0) return std::nullopt;
  for (const fs::directory_entry& process : fs::directory_iterator("/proc")) {
    const std::string name = process.path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    if (has_open(process, file)) return std::stoi(name);
  }
  return std::nullopt;
}

}  // namespace

std::optional<uint64_t> count_undelivered(const topo::flume::ChannelStore& store) try {
  const std::map<uint64_t, std::string> logs = logs_in(store.data_dirs);
  if (logs.empty()) return 0;
  Replay replay(store.checkpoint_dir);
  for (const auto& [number, path] : logs) {
    if (!replay.follow(path)) return std::nullopt;
  }
  return replay.queued();
} catch (const std::runtime_error&) {
  return std::nullopt;
}

namespace {

void check_store(const topo::flume::ChannelStore& store, topo::Severity severity,
                 topo::Diagnostics& diagnostics) {
  const std::string drain =
      "run Flume with this agent's 'sources' empty until the channel's ChannelSize is 0, and stop "
      "it cleanly";
  const std::string channel = "channel " + topo::in_quotes(store.name);
  std::vector<std::string> directories = store.data_dirs;
  directories.push_back(store.checkpoint_dir);
  for (const std::string& directory : directories) {
    const std::optional<pid_t> holder = holder_of(directory);
    if (!holder) continue;
    return diagnostics.add({severity, store.where,
                            fmt::format("Flume, as process {}, holds the lock of {} in {}", *holder,
                                        channel, topo::in_quotes(directory)),
                            "to drain it, " + drain});
  }
  const std::optional<uint64_t> count = count_undelivered(store);
  if (count == 0U) return;
  diagnostics.add({severity, store.where,
                   count ? fmt::format("Flume has left {} in {}",
                                       topo::counted(*count, "undelivered event"), channel)
                         : fmt::format("Flume may have left events in {}, whose files are "
                                       "unreadable, damaged, or encrypted and not closed",
                                       channel),
                   "to drain it, " + drain});
}

}  // namespace

void check_takeover(const topo::Graph& graph, topo::Severity severity,
                    topo::Diagnostics& diagnostics) {
  for (const topo::Component& component : graph.components) {
    const topo::Options& options = component.options;
    // Flume's has both.
    if (component.spec->role != Role::channel || !options.has("dirs") ||
        !options.has("checkpoint_dir"))
      continue;
    check_store({component.name, options.where("dirs"), options.text("checkpoint_dir"),
                 options.list("dirs")},
                severity, diagnostics);
  }
}

}  // namespace millrace::agent
