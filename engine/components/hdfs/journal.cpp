#include "engine/components/hdfs/journal.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <zlib.h>

#include <system_error>

#include "engine/base/files.h"
#include "engine/components/flume/base/event.h"
#include "engine/components/remote/text.h"
#include "topo/text.h"

namespace millrace::hdfs {
namespace {

using remote::percent_encoded;

constexpr std::string_view kTitle = "millrace hdfs journal ";
constexpr std::string_view kVersion = "1";
constexpr size_t kSlackBytes = 256 * kKiB;
constexpr size_t kMaxJournalBytes = 1024 * kMiB;

std::string checksum_of(std::string_view text) {
  return fmt::format("{:08x}",
                     crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

std::string sealed(const std::string& words) { return checksum_of(words) + ' ' + words + '\n'; }

bool apply(std::string_view line, Intents& intents) {
  if (const std::string_view sum = remote::take_until(' ', line); sum != checksum_of(line))
    return false;
  std::vector<std::string> words = topo::split(line, ' ');
  for (std::string& word : words) word = remote::percent_decoded(word).value_or("");
  if (words.size() == 2 && words[0] == "done") {
    intents.erase(words[1]);
    return true;
  }
  if (words.size() != 6) return false;
  const int64_t from = flume::whole_number(words[3]).value_or(-1);
  const int64_t to = flume::whole_number(words[4]).value_or(-1);
  if (from < 0 || to < from) return false;
  intents[words[1]] = {
      words[1], words[2],         static_cast<uint64_t>(from), static_cast<uint64_t>(to),
      words[5], words[0] == "end"};
  return true;
}

bool try_lock(const FileDescriptor& file) { return flock(file.get(), LOCK_EX | LOCK_NB) == 0; }

}  // namespace

std::string line_of(const Intent& intent) {
  return sealed(fmt::format("{} {} {} {} {} {}", intent.is_trailer ? "end" : "write",
                            percent_encoded(intent.path), percent_encoded(intent.final_path),
                            intent.from, intent.to, percent_encoded(intent.trailer)));
}

Intents read_journal(std::string_view text) {
  Intents intents;
  if (!text.starts_with(kTitle) || text.find('\n') == std::string_view::npos) return intents;
  if (remote::take_until('\n', text).substr(kTitle.size()) != kVersion)
    throw std::runtime_error("it is the journal of a later release");
  while (!text.empty() && apply(remote::take_until('\n', text), intents)) {
  }
  return intents;
}

Journal::~Journal() {
  if (file_.is_open() && live_.empty()) unlink(path_.c_str());
}

Intents Journal::open(const std::string& directory, const std::string& owner) {
  const std::scoped_lock lock(mutex_);
  make_directory(directory);
  const FileDescriptor turn = open_file(directory, O_RDONLY | O_DIRECTORY);
  flock(turn.get(), LOCK_EX);
  const std::string start = checksum_of(owner) + '-';
  std::map<std::string, FileDescriptor> orphans;
  Intents found;
  for (const DirectoryEntry& entry : list_directory(directory)) {
    if (!entry.name.starts_with(start)) continue;
    const std::string path = directory + '/' + entry.name;
    FileDescriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (!file.is_open() || !try_lock(file)) continue;
    for (auto& [name, intent] :
         read_journal(read_whole_file(path, kMaxJournalBytes).value_or(""))) {
      // A crash in a rewrite leaves two accounts.
      if (!found.contains(name) || found[name].to < intent.to) found[name] = std::move(intent);
    }
    orphans.emplace(path, std::move(file));
  }
  live_ = found;
  prefix_ = directory + '/' + start;
  try {
    rewrite();
  } catch (const std::system_error&) {
    prefix_.clear();
    throw;
  }
  for (const auto& [path, file] : orphans) unlink(path.c_str());
  return found;
}

void Journal::record(const Intent& intent) {
  const std::scoped_lock lock(mutex_);
  if (prefix_.empty()) return;
  append(line_of(intent));
  live_[intent.path] = intent;
  if (fdatasync(file_.get()) == 0) return;
  rewrite_at_ = 0;
  throw_file_error("sync", path_);
}

void Journal::forget(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (prefix_.empty()) return;
  live_.erase(path);
  append(sealed("done " + percent_encoded(path)));
}

void Journal::append(const std::string& line) {
  if (bytes_ >= rewrite_at_) rewrite();
  write_at(file_, path_, bytes_, line);
  bytes_ += line.size();
}

void Journal::rewrite() {
  std::string text = fmt::format("{}{}\n", kTitle, kVersion);
  for (const auto& [path, intent] : live_) text += line_of(intent);
  const std::string path = fmt::format("{}{:016x}.journal", prefix_, remote::random_token());
  FileDescriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  try {
    if (!file.is_open() || !try_lock(file)) throw_file_error("create", path);
    write_at(file, path, 0, text);
    if (fdatasync(file.get()) != 0) throw_file_error("sync", path);
    sync_directory(path.substr(0, path.rfind('/') + 1));
  } catch (const std::system_error&) {
    unlink(path.c_str());
    throw;
  }
  if (file_.is_open()) unlink(path_.c_str());
  file_ = std::move(file);
  path_ = path;
  bytes_ = text.size();
  rewrite_at_ = 2 * bytes_ + kSlackBytes;
}

}  // namespace millrace::hdfs
