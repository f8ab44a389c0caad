#include "engine/runtime/rollback.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "topo/paths.h"

namespace millrace::runtime {
namespace {

using Cause = Setback::Cause;

constexpr uint32_t kMaxCrashesInARow = 10;
constexpr size_t kMaxRememberedTuples = 65'536;
constexpr Duration kFirstPause = std::chrono::milliseconds(5);
constexpr Duration kLongestPause = std::chrono::seconds(1);

Duration pause_after(uint32_t failures) {
  constexpr uint32_t kMaxDoublings = 8;
  return std::min(kFirstPause * (1U << std::min(failures - 1, kMaxDoublings)), kLongestPause);
}

}  // namespace

bool is_pipe(const std::string& path) {
  std::error_code ignored;
  return path == "-" || path == "/dev/stdin" || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/self/fd/") || std::filesystem::is_other(path, ignored);
}

bool reads_pipe(const topo::Component& component) {
  return std::ranges::any_of(component.spec->options, [&](const topo::OptionSpec& option) {
    return option.type == topo::OptionType::input_path && component.options.has(option.name) &&
           std::ranges::any_of(topo::expand_input_path(component.options.text(option.name)),
                               is_pipe);
  });
}

std::optional<std::string> loss_of_piped_input(const topo::Graph& graph, uint32_t node) {
  for (const topo::Component& component : graph.components) {
    if (!topo::runs_on(graph, component, node) || !reads_pipe(component)) continue;
    return topo::describe(
        component.where,
        fmt::format("{} reads a pipe, so what it had read and not yet stored is lost",
                    topo::in_quotes(component.name)),
        "run again to go on without that, or with --fresh and the whole input");
  }
  return std::nullopt;
}

bool Rollbacks::allows(Cause cause) const {
  const auto found = in_a_row_.find(cause);
  const uint32_t in_a_row = found == in_a_row_.end() ? 0 : found->second;
  if (cause == Cause::crash) return in_a_row < kMaxCrashesInARow;
  return cause != Cause::tuple || in_a_row < kMaxFailedTuplesInARow;
}

Duration Rollbacks::add(const Setback& setback) {
  ++count_;
  const uint32_t in_a_row = ++in_a_row_[setback.cause];
  if (setback.cause == Cause::peer_restart) return {};
  if (setback.cause != Cause::tuple) return pause_after(in_a_row);
  if (tries_.size() == kMaxRememberedTuples) tries_.clear();
  const uint32_t tries = ++tries_[setback.tuple];
  // One that comes again is on its way to being a dead letter, and an interval may hold many.
  if (tries > 1) in_a_row_.erase(Cause::tuple);
  return pause_after(tries);
}

}  // namespace millrace::runtime
