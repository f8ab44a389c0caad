#include "engine/components/files/file_spout.h"

#include <fmt/core.h>

namespace millrace::components {
namespace {

constexpr double kMinRate = 0.001;

/// As stored.
struct [[gnu::packed]] Position {
  static constexpr uint8_t kVersion = 1;

  uint8_t version = kVersion;
  uint64_t share_begin = 0;
  uint64_t share_end = 0;
  uint64_t next = 0;  // What starts here or later is still to be read.
};

}  // namespace

std::vector<OptionSpec> file_spout_options(std::string_view sharing, std::string_view units) {
  return {{.name = "path",
           .type = OptionType::input_path,
           .help = fmt::format("A file, a glob, a pipe, or - for standard input. {}; each pipe "
                               "goes to one task, which reads its inputs in turn.",
                               sharing),
           .required = true},
          {.name = "rate",
           .type = OptionType::number,
           .help = fmt::format("{} a second, over all tasks; 0 means no limit.", units),
           .fallback = "0",
           .max = 1e9}};
}

void check_rate(const Options& options, Diagnostics& found) {
  if (options.number("rate") > 0 && options.number("rate") < kMinRate) {
    found.error(options.where("rate"), "`rate` is too low",
                "write 0.001 or more, or 0 for no limit");
  }
}

FileSpoutSettings::FileSpoutSettings(const Options& options, Reading reading)
    : inputs(std::make_shared<InputFiles>(options.text("path"), options.where("path"), reading)) {
  if (options.number("rate") > 0) schedule.emplace(options.number("rate"));
}

FileProgress::FileProgress(const InputFiles& inputs, const TaskContext& context)
    : share_(inputs.share(context.task_index(), context.task_count())), unemitted_(share_.begin) {
  const std::string stored = context.stored_position().value_or("");
  if (stored.empty() || !inputs.identity()) return;
  if (stored.size() != sizeof(Position) || stored.front() != Position::kVersion) {
    throw FatalError(inputs.where(), "the stored position is damaged or from another version",
                     "run with --fresh to start over");
  }
  const auto position = load<Position>(as_bytes(stored).data());
  if (position.share_begin != share_.begin || position.share_end != share_.end ||
      position.next < share_.begin || position.next > share_.end) {
    throw FatalError(inputs.where(),
                     "the stored position is for other input or another number of tasks",
                     "restore them, or run with --fresh to start over");
  }
  unemitted_ = position.next;
}

void FileProgress::save(std::optional<uint64_t> oldest_unacked, std::string& to) const {
  const Position position{.share_begin = share_.begin,
                          .share_end = share_.end,
                          .next = oldest_unacked.value_or(unemitted_)};
  to += as_text(std::as_bytes(std::span(&position, 1)));
}

}  // namespace millrace::components
