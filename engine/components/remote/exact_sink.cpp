#include "engine/components/remote/exact_sink.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <atomic>
#include <deque>
#include <filesystem>
#include <thread>
#include <utility>

#include "engine/api/offload.h"
#include "engine/base/files.h"
#include "engine/components/remote/text.h"

namespace millrace::remote {
namespace {

using namespace std::chrono_literals;

constexpr size_t kBlockBytes = 512 * kKiB;
constexpr size_t kMaxQueuedBytes = 4 * kMiB;
constexpr Duration kNap = 20ms;
constexpr Duration kLongestRetryDelay = 5s;

class ExactSink final : public Bolt {
 public:
  explicit ExactSink(std::unique_ptr<Publisher> publisher) : publisher_(std::move(publisher)) {}

  void prepare(TaskContext& context, Collector& /*out*/) override {
    context_ = &context;
    name_ = context.component();
    directory_ = context.state_directory();
    task_ = context.task_index();
    publisher_->attach(context);
    offload_.emplace(context);
    const std::optional<std::string> note = context.stored_note();
    Stage stored = note && !note->empty() ? Stage::in_note(*note) : Stage{random_token()};
    stored.path = path_of(stored);
    begin_stage(stored.writer);
    enqueue([this, stored] { recover(stored); });
  }

  void execute(const Tuple& input, Collector& out) override {
    payload_.clear();
    publisher_->encode(input, payload_);
    append_record(as_bytes(payload_), records_);
    out.ack(input);
    if (records_.size() >= kBlockBytes) end_block();
  }

  Progress prepare_commit(CheckpointId /*id*/, std::string& note, Collector& /*out*/) override {
    end_block();
    note = open_.note();
    sealed_ = open_;
    if (open_.bytes > 0) {
      enqueue([this, path = open_.path] { sync(path); });
      begin_stage(open_.writer);
    }
    awaited_ = enqueued_;
    return Progress::done;
  }
  bool is_prepared() override { return done_ >= awaited_; }
  Progress commit(CheckpointId /*id*/) override {
    // Not sooner: only a checkpoint shows that they are not those of a process that took its place.
    if (!std::exchange(has_committed_, true)) enqueue([this] { remove_leftovers(); });
    if (sealed_.bytes > 0) {
      enqueue([this, stage = std::exchange(sealed_, {})] { publish(stage); });
      awaited_ = enqueued_;
    }
    return done_ >= awaited_ ? Progress::done : Progress::waiting;
  }
  void cleanup() override {
    is_interrupted_ = true;
    publisher_->interrupt();
  }

 private:
  struct Job {
    std::function<void()> work;
    size_t bytes;
  };

  std::string path_of(const Stage& stage) const {
    return directory_ + '/' + stage.file_name(name_, task_);
  }
  void begin_stage(int64_t writer) {
    open_ = {writer, random_token(), 0, publisher_->layout()};
    open_.path = path_of(open_);
  }

  void end_block() {
    if (records_.empty()) return;
    std::string block = Stage::block_of(records_);
    records_.clear();
    const size_t bytes = block.size();
    const auto write = [this, path = open_.path, at = open_.bytes, block = std::move(block)] {
      if (at == 0) {
        file_ = FileDescriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
        if (!file_.is_open()) throw_file_error("create", path);
      }
      write_at(file_, path, at, block);
    };
    open_.bytes += bytes;
    enqueue(write, bytes);
  }

  void enqueue(std::function<void()> work, size_t bytes = 0) {
    jobs_.push_back({std::move(work), bytes});
    ++enqueued_;
    queued_bytes_ += bytes;
    if (queued_bytes_ >= kMaxQueuedBytes) context_->pause_input();
    if (!offload_->is_busy()) start_next();
  }
  void start_next() {
    offload_->start(std::move(jobs_.front().work), [this] {
      queued_bytes_ -= jobs_.front().bytes;
      jobs_.pop_front();
      ++done_;
      if (queued_bytes_ < kMaxQueuedBytes) context_->resume_input();
      if (!jobs_.empty()) start_next();
    });
  }

  // The rest is offloaded.

  void sync(const std::string& path) {
    if (fdatasync(std::exchange(file_, {}).get()) != 0) throw_file_error("sync", path);
    sync_directory(directory_);
  }

  void recover(const Stage& stored) {
    bool is_found = false;
    for (const DirectoryEntry& entry : list_directory(directory_)) {
      const std::string path = directory_ + '/' + entry.name;
      is_found = is_found || path == stored.path;
      if (entry.name.starts_with(Stage::prefix_of(name_, task_)) && path != stored.path)
        leftovers_.push_back(path);
    }
    if (is_found && std::filesystem::file_size(stored.path) > 0) return publish(stored);
    if (is_found) published_path_ = stored.path;
    if (is_found || stored.bytes == 0) return;
    logging::warn(topo::describe({stored.path},
                                 fmt::format("the last stage of {} is not here", in_quotes(name_)),
                                 "that is no loss if the task has moved after a clean stop"));
  }

  void remove_leftovers() {
    for (const std::string& path : std::exchange(leftovers_, {})) unlink(path.c_str());
  }

  void publish(const Stage& stage) {
    for (Duration delay = 100ms; !try_publish(stage);
         delay = std::min(2 * delay, kLongestRetryDelay)) {
      for (const Instant end = Clock::now() + delay; Clock::now() < end;) {
        if (is_interrupted_) throw std::runtime_error("the run has stopped");
        std::this_thread::sleep_for(kNap);
      }
    }
    // Empty, it shows that it is published, even once the server has forgotten the token.
    const FileDescriptor file = open_file(stage.path, O_WRONLY | O_TRUNC);
    if (fdatasync(file.get()) != 0) throw_file_error("sync", stage.path);
    if (!published_path_.empty()) unlink(published_path_.c_str());
    published_path_ = stage.path;
  }

  bool try_publish(const Stage& stage) try {
    publisher_->publish(stage);
    return true;
  } catch (const FatalError&) {
    throw;
  } catch (const std::runtime_error& error) {
    if (!is_interrupted_)
      logging::warn(
          fmt::format("{} will try its commit again: {}", in_quotes(name_), error.what()));
    return false;
  }

  std::unique_ptr<Publisher> publisher_;
  TaskContext* context_ = nullptr;
  std::string name_;
  std::string directory_;
  uint32_t task_ = 0;
  std::string payload_;
  std::string records_;
  Stage open_;
  Stage sealed_;
  std::deque<Job> jobs_;
  size_t queued_bytes_ = 0;
  uint64_t enqueued_ = 0;
  uint64_t done_ = 0;
  uint64_t awaited_ = 0;
  bool has_committed_ = false;

  FileDescriptor file_;
  std::string published_path_;
  std::vector<std::string> leftovers_;
  std::atomic<bool> is_interrupted_ = false;
  std::optional<Offload> offload_;
};

/// Sources are past the rows of a stage, so to go on without it would lose them.
void require_nothing_staged(const TaskContext& context) {
  const std::string note = context.stored_note().value_or("");
  if (note.empty()) return;
  const std::string path =
      context.state_directory() + '/' +
      Stage::in_note(note).file_name(context.component(), context.task_index());
  std::error_code is_missing;
  if (std::filesystem::file_size(path, is_missing) == 0 || is_missing) return;
  throw FatalError({path},
                   in_quotes(context.component()) + " has staged rows that it has not yet stored",
                   "run once more under exactly-once, and stop it cleanly");
}

/// A factory is not told the guarantee.
class ByGuarantee final : public Bolt {
 public:
  using Make = std::function<std::unique_ptr<Bolt>(Guarantee)>;

  explicit ByGuarantee(Make make) : make_(std::move(make)) {}

  void prepare(TaskContext& context, Collector& out) override {
    if (context.guarantee() != Guarantee::exactly_once) require_nothing_staged(context);
    bolt_ = make_(context.guarantee());
    bolt_->prepare(context, out);
  }
  void execute(const Tuple& input, Collector& out) override { bolt_->execute(input, out); }
  Progress flush(Collector& out) override { return bolt_->flush(out); }
  void renew(Collector& out) override { bolt_->renew(out); }
  void begin_stop() override { bolt_->begin_stop(); }
  Progress finish(Ending ending, Collector& out) override { return bolt_->finish(ending, out); }
  void cleanup() override {
    if (bolt_) bolt_->cleanup();
  }
  Progress prepare_commit(CheckpointId id, std::string& note, Collector& out) override {
    return bolt_->prepare_commit(id, note, out);
  }
  bool is_prepared() override { return bolt_->is_prepared(); }
  Progress commit(CheckpointId id) override { return bolt_->commit(id); }

 private:
  Make make_;
  std::unique_ptr<Bolt> bolt_;
};

}  // namespace

std::unique_ptr<Bolt> make_exact_or_plain(
    std::function<std::unique_ptr<Publisher>()> make_publisher,
    std::function<std::unique_ptr<Bolt>()> make_plain) {
  return std::make_unique<ByGuarantee>(
      [make_publisher = std::move(make_publisher),
       make_plain = std::move(make_plain)](Guarantee guarantee) -> std::unique_ptr<Bolt> {
        if (guarantee != Guarantee::exactly_once) return make_plain();
        return std::make_unique<ExactSink>(make_publisher());
      });
}

}  // namespace millrace::remote
