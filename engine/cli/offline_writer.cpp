#include "engine/cli/offline_writer.h"

#include <stdexcept>

#include "engine/channel/file_channel.h"
#include "net/reactor.h"

namespace millrace::cli {

/// As much of a runtime as a channel's writer needs. Nothing is tracked, so nothing is refused.
class OfflineWriter::Task final : public TaskContext, public Collector {
 public:
  explicit Task(const channel::Setup& setup) : input_{0, setup.name, "default", setup.fields} {}

  bool is_paused() const { return is_paused_; }
  void turn() {
    if (io_->poll() == 0) io_->sleep(std::chrono::milliseconds(10));
    for (const auto& tick : timers_) tick();
  }

  const std::string& component() const override { return input_.component; }
  TaskId task_id() const override { return 1; }
  uint32_t task_index() const override { return 0; }
  uint32_t task_count() const override { return 1; }
  std::span<const InputStream> inputs() const override { return {&input_, 1}; }
  const Config& config() const override { return config_; }
  Metrics& metrics() override { return metrics_; }
  bool is_tracked() const override { return false; }
  bool is_resuming() const override { return true; }
  Guarantee guarantee() const override { return Guarantee::at_least_once; }
  Instant now() const override { return Clock::now(); }
  void every(Duration /*period*/, std::function<void()> tick) override {
    timers_.push_back(std::move(tick));
  }
  void wake_at(Instant /*when*/) override {}
  net::Reactor& io() override { return *io_; }
  void pause_input() override { is_paused_ = true; }
  void resume_input() override { is_paused_ = false; }
  bool congested() const override { return false; }

  TaskRange tasks_of(std::string_view /*component*/) const override { lack(); }
  StreamId stream(std::string_view /*name*/) const override { lack(); }
  const std::string& component_of(TaskId /*task*/) const override { lack(); }
  bool is_read(StreamId /*stream*/) const override { lack(); }
  std::optional<std::string> stored_position() const override { lack(); }
  void keep(std::string_view /*name*/, StateTable& /*table*/) override { lack(); }
  std::optional<std::string> stored_note() const override { lack(); }
  bool may_repeat_input() const override { return false; }
  std::string state_directory() const override { lack(); }
  net::FeedPort& port(std::string_view /*name*/) override { lack(); }
  void report_error(std::string_view /*message*/) override { lack(); }
  void fail(const Tuple& /*input*/) override { lack(); }
  void reset_timeout(const Tuple& /*input*/) override { lack(); }
  void ack(Receipts& /*receipts*/) override { lack(); }
  void postpone(Receipts& /*receipts*/) override { lack(); }
  void reset_timeout(const Receipts& /*receipts*/) override { lack(); }

 private:
  [[noreturn]] static void lack() {
    throw std::logic_error("only a run can do this for a channel");
  }

  TaskIds send(const Lineage* /*anchor*/, Values /*values*/, Route /*route*/) override { lack(); }
  TaskIds send_joined(std::span<const Lineage* const> /*anchors*/, Values /*values*/,
                      Route /*route*/) override {
    lack();
  }
  void send_ack(const Tuple& /*input*/) override { lack(); }

  InputStream input_;
  Config config_;
  Metrics metrics_;
  net::Doorbell doorbell_;
  std::unique_ptr<net::Reactor> io_ = net::make_plain_reactor(doorbell_);
  std::vector<std::function<void()>> timers_;
  bool is_paused_ = false;
};

OfflineWriter::OfflineWriter(const channel::Setup& setup)
    : task_(std::make_unique<Task>(setup)),
      channel_(channel::file_channel_type().open(setup)),
      writer_(channel_->make_writer()) {
  writer_->prepare(*task_, *task_);
  writer_->begin_stop();  // No subscriber will make room.
}

OfflineWriter::~OfflineWriter() { task_->io().shut_down(); }

// It waits after the put, since a commit before it would take the note along.
void OfflineWriter::put(Bytes payload) {
  const Lineage untracked{};
  writer_->execute(Tuple(task_->inputs().front(), 1, payload, untracked, 0), *task_);
  if (task_->is_paused()) writer_->flush(*task_);
  while (task_->is_paused()) task_->turn();
}

void OfflineWriter::close() {
  while (writer_->finish(Ending::stopped, *task_) != Progress::done) task_->turn();
  task_->io().shut_down();
  writer_.reset();
  channel_->close(false);
}

}  // namespace millrace::cli
