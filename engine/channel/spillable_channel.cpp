#include "engine/channel/spillable_channel.h"

#include <fmt/core.h>

#include <algorithm>

#include "alloc/log.h"
#include "engine/channel/file_channel.h"
#include "engine/channel/forwarding_context.h"
#include "engine/channel/inspect.h"
#include "engine/channel/patient_gate.h"
#include "engine/channel/spill_reader.h"

namespace millrace::channel {
namespace {

using Room = PatientGate::Room;

/// Puts go to memory until that has been full for a while, and then to disk until memory has room.
class SpillWriter final : public ChannelWriter {
 public:
  SpillWriter(const Options& options, SpillOrder& order, MemoryQueue& memory,
              std::unique_ptr<ChannelWriter> disk)
      : overflow_timeout_(options.duration("overflow_timeout")),
        free_share_to_return_(options.number("overflow_deactivation_threshold") / 100),
        order_(order),
        memory_(memory),
        gate_(options),
        disk_(std::move(disk)) {}
  ~SpillWriter() override { memory_.set_listener({}); }

  void prepare(TaskContext& context, Collector& out) override {
    context_ = &context;
    gate_.attach(context);
    spilled_ = &context.metrics().add<CountMetric>("spilled_tuples");
    memory_.set_listener([this] { choose_side(); });
    disk_context_.emplace(context, [this](bool is_paused) {
      is_disk_full_ = is_paused;
      choose_side();
    });
    disk_->prepare(*disk_context_, out);
    if (overflow_timeout_ > Duration::zero()) {
      context.every(PatientGate::tick_for(overflow_timeout_), [this] { choose_side(); });
    }
    choose_side();
  }

  void execute(const Tuple& input, Collector& out) override {
    if (gate_.refuses(input, out)) return;
    order_.add(side_);
    if (side_ == Side::disk) return spill(input, out);
    memory_.put(input.payload());
    if (memory_.is_full()) choose_side();
    out.ack(input);
  }

  Progress flush(Collector& out) override {
    gate_.end_turn();
    return has_spilled_ ? disk_->flush(out) : Progress::done;
  }
  void renew(Collector& out) override { disk_->renew(out); }
  Progress finish(Ending ending, Collector& out) override {
    const Progress progress = disk_->finish(ending, out);
    if (progress != Progress::done) return progress;
    order_.has_ended = true;
    gate_.announce_end();
    return Progress::done;
  }
  void cleanup() override { disk_->cleanup(); }
  Progress prepare_commit(CheckpointId id, std::string& /*note*/, Collector& /*out*/) override {
    order_.barrier = {id, order_.puts()};
    return Progress::done;
  }

  // Notes tell the next run whose tuples it finds, so they are needed only beside some.
  void store(std::string_view key, std::string_view note) override {
    if (has_spilled_) return disk_->store(key, note);
    notes_[std::string(key)] = note;
  }
  void expect_note(bool /*expected*/) override {}
  uint64_t backlog() const override { return memory_.held().records + disk_->backlog(); }
  std::optional<double> fill() const override {
    return disk_->backlog() > 0 ? disk_->fill() : 0;  // Puts wait only for the disk.
  }
  uint64_t puts() const override { return memory_.end_record() + disk_->puts(); }
  uint64_t staging_copies() const override {
    return memory_.end_record() + disk_->staging_copies();
  }

 private:
  void spill(const Tuple& input, Collector& out) {
    if (!std::exchange(has_spilled_, true)) {
      for (const auto& [key, note] : notes_) disk_->store(key, note);
    }
    spilled_->add();
    disk_->execute(input, out);
  }

  void choose_side() {
    if (memory_.is_full()) {
      spill_at_ = std::min(spill_at_, context_->now() + overflow_timeout_);
      if (context_->now() >= spill_at_) side_ = Side::disk;
    } else {
      spill_at_ = kNever;
      if (memory_.free_share() >= free_share_to_return_) side_ = Side::memory;
    }
    if (side_ == Side::disk) {
      gate_.set_room(is_disk_full_ ? Room::none : Room::some);
    } else {
      gate_.set_room(memory_.is_full() ? Room::soon : Room::some);
    }
  }

  Duration overflow_timeout_;
  double free_share_to_return_;
  SpillOrder& order_;
  MemoryQueue& memory_;
  TaskContext* context_ = nullptr;
  PatientGate gate_;
  Side side_ = Side::memory;  // Of the next put.
  Instant spill_at_ = kNever;
  bool is_disk_full_ = false;
  bool has_spilled_ = false;
  std::map<std::string, std::string> notes_;
  CountMetric* spilled_ = nullptr;
  std::optional<ForwardingContext> disk_context_;
  std::unique_ptr<ChannelWriter> disk_;
};

/// What earlier runs left on the disk.
struct Leftovers {
  uint64_t end_record = 0;
  uint64_t unread = 0;  // By the subscriber that is furthest behind.
};

Leftovers find_leftovers(const Setup& setup, const Channel& disk) {
  if (!disk.history().started) return {};
  const Options& options = setup.options;
  const std::string& parent =
      options.has("dir") ? options.text("dir") : options.list("dirs").front();
  const ChannelSummary summary =
      inspect({parent + '/' + directory_name(setup.name)}, {})->summary();
  uint64_t oldest = summary.end_record;
  for (const auto& subscriber : summary.subscribers)
    oldest = std::min(oldest, subscriber.next_record);
  return {summary.end_record, summary.end_record - oldest};
}

std::unique_ptr<Channel> open_disk(const Setup& setup) {
  const ChannelType file = file_channel_type();
  Setup own = setup;
  own.has_checkpoints = false;  // Barriers pass through in order, as through memory.
  own.options = Options(setup.options.where());
  for (const OptionSpec& option : file.spec.options) {
    // It must refuse nothing that already has a place in the order.
    if (option.name == "keep_alive" || !setup.options.has(option.name)) continue;
    own.options.set(option.name, setup.options.setting(option.name),
                    setup.options.where(option.name));
  }
  return file.open(own);
}

class SpillableChannel final : public Channel {
 public:
  explicit SpillableChannel(const Setup& setup)
      : options_(setup.options),
        disk_(open_disk(setup)),
        leftovers_(find_leftovers(setup, *disk_)),
        memory_(capacity_of(setup.options, "memory_"), setup.readers.size(), setup.numa_node),
        order_(leftovers_.end_record, setup.readers.size()) {
    if (leftovers_.unread == 0) return;
    logging::warn(topo::describe(
        setup.options.where(),
        fmt::format("an interrupted run left {} tuples on the disk of channel {}, which come "
                    "first; those that it held in memory are gone",
                    leftovers_.unread, in_quotes(setup.name)),
        "to discard them and start over, stop and add --fresh"));
  }

  /// With nothing left on disk it has no past, like a memory channel.
  History history() const override {
    History history = disk_->history();
    history.finished = false;
    if (leftovers_.unread > 0) return history;
    return {.notes = {}, .consumed = std::vector<bool>(history.consumed.size())};
  }
  std::unique_ptr<ChannelWriter> make_writer() override {
    return std::make_unique<SpillWriter>(options_, order_, memory_, disk_->make_writer());
  }
  std::unique_ptr<ChannelReader> make_reader(size_t reader) override {
    return std::make_unique<SpillReader>(order_, reader, memory_, disk_->make_reader(reader));
  }
  void close(bool finished) override { disk_->close(finished); }

 private:
  Options options_;
  std::unique_ptr<Channel> disk_;
  Leftovers leftovers_;
  MemoryQueue memory_;
  SpillOrder order_;
};

std::vector<OptionSpec> option_specs(const std::vector<OptionSpec>& of_disk) {
  std::vector<OptionSpec> specs{
      {.name = "memory_capacity",
       .type = OptionType::size,
       .help = "Bytes of unconsumed tuples at which memory is full. With 0, all go to disk.",
       .fallback = "32MiB",
       .max = 0x1p40},
      {.name = "memory_tuple_capacity",
       .type = OptionType::integer,
       .help = "Unconsumed tuples at which memory is full.",
       .max = 0x1p50},
      {.name = "overflow_timeout",
       .type = OptionType::duration,
       .help = "How long puts wait for a full memory before they go to disk.",
       .fallback = "3s",
       .max = 86'400e9},
      {.name = "overflow_deactivation_threshold",
       .type = OptionType::number,
       .help = "The percentage of memory that must be free for puts to return to it.",
       .fallback = "5",
       .max = 100}};
  specs.insert(specs.end(), of_disk.begin(), of_disk.end());
  return specs;
}

}  // namespace

ChannelType spillable_channel_type() {
  const ComponentSpec disk = file_channel_type().spec;
  return {
      .spec =
          {.type = "spillable",
           .role = Role::channel,
           .help = "Queues tuples in memory, and on disk when that is full. A clean stop drains "
                   "it; a crash loses what is in memory. Options that it shares with `file` are "
                   "for the disk.",
           .emits_help = disk.emits_help,
           .options = option_specs(disk.options),
           .check = disk.check,
           .single_task = true,
           .load = 0.4,
           .exactly_once_obstacle =
               [](const Options&) {
                 return "what it spills is in no checkpoint, unlike what a `file` channel holds";
               }},
      .open = [](const Setup& setup) { return std::make_unique<SpillableChannel>(setup); },
  };
}

}  // namespace millrace::channel
