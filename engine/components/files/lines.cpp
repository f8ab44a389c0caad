#include "engine/components/files/lines.h"

#include <algorithm>

#include "engine/components/files/line_reader.h"
#include "engine/components/files/pending_lines.h"
#include "engine/components/files/schedule.h"

namespace millrace::components {
namespace {

// Past this, a task reads no more until lines are acked.
constexpr size_t kMaxHeldBytes = 16 * kMiB;
constexpr double kMinRate = 0.001;

/// As stored. Offsets count through the regular files laid end to end.
struct [[gnu::packed]] Position {
  static constexpr uint8_t kVersion = 1;

  uint8_t version = kVersion;
  uint64_t share_begin = 0;
  uint64_t share_end = 0;
  uint64_t next = 0;  // Lines that start here or later are still to be read.
};

class Lines final : public Spout {
 public:
  Lines(std::shared_ptr<const InputFiles> inputs, std::optional<Schedule> schedule)
      : inputs_(std::move(inputs)), schedule_(std::move(schedule)) {}

  void open(TaskContext& context) override {
    context_ = &context;
    tracked_ = context.is_tracked();
    share_ = inputs_->share(context.task_index(), context.task_count());
    unemitted_ = resume_from(context.stored_position().value_or(""));
    std::vector<Segment> segments =
        inputs_->segments({unemitted_, share_.end}, context.task_index(), context.task_count());
    has_stream_ =
        std::ranges::any_of(segments, [](const Segment& part) { return part.file->is_stream; });
    reader_.emplace(*inputs_, std::move(segments), pool_, context);
  }

  Next next(SpoutCollector& out) override {
    const Instant now = context_->now();
    while (out.has_room()) {
      if (pending_.has_replay()) {
        const MessageId id = pending_.take_replay();
        out.emit({pending_[id].text}, {.id = id, .due = pending_[id].due});
        continue;
      }
      if (!line_ && !take_line(now))
        return reader_->is_exhausted() ? Next::exhausted : Next::waiting;
      if (due_ && *due_ > now) {
        context_->wake_at(*due_);
        return Next::waiting;
      }
      emit_line(now, out);
    }
    return Next::more;
  }

  void ack(MessageId id) override { pending_.ack(id); }
  void fail(MessageId id) override { pending_.fail(id); }

  bool begin_stop() override {
    if (!has_stream_) return false;
    reader_->stop();
    schedule_.reset();
    due_.reset();
    return true;
  }

  void save_position(PositionOf which, std::string& to) const override {
    if (!inputs_->identity()) return;
    const std::optional<uint64_t> unacked = which == PositionOf::settled
                                                ? pending_.oldest_position()
                                                : pending_.oldest_failed_position();
    const Position position{
        .share_begin = share_.begin, .share_end = share_.end, .next = unacked.value_or(unemitted_)};
    to += as_text(std::as_bytes(std::span(&position, 1)));
  }

 private:
  uint64_t resume_from(const std::string& stored) const {
    if (stored.empty() || !inputs_->identity()) return share_.begin;
    if (stored.size() != sizeof(Position) || stored.front() != Position::kVersion) {
      throw FatalError(inputs_->where(), "the stored position is damaged or from another version",
                       "run with --fresh to start over");
    }
    const auto position = load<Position>(as_bytes(stored).data());
    if (position.share_begin != share_.begin || position.share_end != share_.end ||
        position.next < share_.begin || position.next > share_.end) {
      throw FatalError(inputs_->where(),
                       "the stored position is for other input or another number of tasks",
                       "restore them, or run with --fresh to start over");
    }
    return position.next;
  }

  bool take_line(Instant now) {
    const size_t held_bytes = pool_.bytes_in_use() - reader_->buffer_bytes();
    line_ = reader_->next(held_bytes < kMaxHeldBytes || pending_.empty());
    if (line_ && schedule_) {
      due_ = schedule_->claim(now, reader_->file().is_stream ? reader_->arrival() : Instant::min());
    }
    return line_.has_value();
  }

  void emit_line(Instant now, SpoutCollector& out) {
    const Line line = *std::exchange(line_, std::nullopt);
    const uint64_t position = reader_->file().start + line.offset;
    unemitted_ = position + 1;
    Message message{.due = due_};
    if (tracked_) {
      message.id = pending_.add({line.text, reader_->buffer(), position, due_.value_or(now)});
    }
    out.emit({line.text}, message);
  }

  std::shared_ptr<const InputFiles> inputs_;
  std::optional<Schedule> schedule_;
  TaskContext* context_ = nullptr;
  bool tracked_ = false;
  bool has_stream_ = false;
  ByteRange share_;
  uint64_t unemitted_ = 0;  // No line that starts here or later has been emitted.
  BufferPool pool_;
  PendingLines pending_;
  std::optional<LineReader> reader_;
  std::optional<Line> line_;  // Taken from the reader, and waiting until it is due.
  std::optional<Instant> due_;
};

TaskFactory configure(const Options& options) {
  const auto inputs =
      std::make_shared<const InputFiles>(options.text("path"), options.where("path"));
  std::optional<Schedule> schedule;
  if (options.number("rate") > 0) schedule.emplace(options.number("rate"));
  return {.make_spout = [inputs, schedule] { return std::make_unique<Lines>(inputs, schedule); },
          .input_identity = inputs->identity()};
}

std::vector<StreamSpec> outputs(const Options& /*options*/) { return {{.fields = {"line"}}}; }

void check(const Options& options, std::span<const StreamSpec> /*inputs*/, Diagnostics& found) {
  if (options.number("rate") > 0 && options.number("rate") < kMinRate) {
    found.error(options.where("rate"), "`rate` is too low",
                "write 0.001 or more, or 0 for no limit");
  }
}

std::vector<OptionSpec> option_specs() {
  return {{.name = "path",
           .type = OptionType::input_path,
           .help = "A file, a glob, a pipe, or - for standard input. The tasks share regular "
                   "files; each pipe goes to one task, which reads its inputs in turn.",
           .required = true},
          {.name = "rate",
           .type = OptionType::number,
           .help = "Lines a second, over all tasks; 0 means no limit.",
           .fallback = "0",
           .max = 1e9}};
}

}  // namespace

ComponentType lines_component() {
  return {{.type = "lines",
           .role = Role::spout,
           .help = "Reads lines of up to 16 MiB. Drops a leading UTF-8 BOM and the CR of a CRLF.",
           .emits_help = "`line`",
           .options = option_specs(),
           .outputs = outputs,
           .check = check,
           .load = 0.3},
          configure};
}

}  // namespace millrace::components
