#include "engine/runtime/start.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/runtime/wiring.h"

namespace millrace::runtime {
namespace {

class Judge {
 public:
  Judge(const topo::Graph& graph, const std::vector<Announcement>& announcements)
      : graph_(graph), edges_(edges_from(graph)) {
    for (const Announcement& announcement : announcements) {
      inputs_.insert(announcement.inputs.begin(), announcement.inputs.end());
      for (const auto& [component, history] : announcement.channels) {
        channels_.emplace(component, &history);
        start_.stored_notes.insert(history.notes.begin(), history.notes.end());
      }
    }
  }

  Start decide() && {
    compare_inputs();
    const auto started = [](const auto& channel) { return channel.second->started; };
    const auto finished = [](const auto& channel) { return channel.second->finished; };
    if (start_.verdict == Verdict::refuse || std::ranges::none_of(channels_, started)) {
      return std::move(start_);
    }
    // No channel is marked before the whole run has finished, but a crash may come between two.
    if (is_bounded_ && std::ranges::any_of(channels_, finished) &&
        std::ranges::all_of(channels_, started)) {
      start_.verdict = Verdict::already_finished;
      return std::move(start_);
    }
    start_.verdict = Verdict::resume;
    for (const auto& [component, history] : channels_) check_lost_state(component, *history);
    return std::move(start_);
  }

 private:
  void compare_inputs() {
    for (uint32_t index = 0; index < graph_.components.size(); ++index) {
      const topo::Component& spout = graph_.components[index];
      if (spout.spec->role != Role::spout) continue;
      const auto input = inputs_.find(index);
      is_bounded_ = is_bounded_ && input != inputs_.end();
      // Tasks share a finite input by their number, so positions hold only for that number.
      const std::string note = input == inputs_.end()
                                   ? "stream"
                                   : fmt::format("{}/{}", input->second, spout.tasks.count);
      const std::string key = "input/" + spout.name;
      start_.input_notes[key] = note;
      const auto stored = start_.stored_notes.find(key);
      if (stored == start_.stored_notes.end() || stored->second == note) continue;
      refuse(spout.where,
             fmt::format("the stored run read other input than {} has now, or with other tasks",
                         in_quotes(spout.name)),
             "give it the same input, or add --fresh to discard what is stored and start over");
    }
  }

  void check_lost_state(uint32_t index, const channel::History& history) {
    const bool has_consumed = std::ranges::count(history.consumed, true) > 0;
    if (!history.started || history.finished || (!is_bounded_ && !has_consumed)) return;
    for (const uint32_t reached : reach_before_disk(graph_, edges_, index)) {
      const topo::Component& bolt = graph_.components[reached];
      if (!bolt.spec->stateful || bolt.spec->role != Role::bolt) continue;
      const std::string problem = fmt::format(
          "the stored run was interrupted, and what {} had taken from channel {} died with it, "
          "because the topology has no `state`",
          in_quotes(bolt.name), in_quotes(graph_.components[index].name));
      if (is_bounded_) {
        refuse(bolt.where, problem, "add --fresh to start over");
      } else {
        start_.remarks.push_back({topo::Severity::warning, bolt.where, problem,
                                  "its results now cover only what it takes from here on"});
      }
    }
  }

  void refuse(const Location& where, const std::string& problem, const std::string& remedy) {
    start_.verdict = Verdict::refuse;
    start_.remarks.push_back({topo::Severity::error, where, problem, remedy});
  }

  const topo::Graph& graph_;
  EdgesFrom edges_;
  std::map<uint32_t, std::string> inputs_;
  std::map<uint32_t, const channel::History*> channels_;
  bool is_bounded_ = true;
  Start start_;
};

}  // namespace

Start decide_start(const topo::Graph& graph, const std::vector<Announcement>& announcements) {
  return Judge(graph, announcements).decide();
}

std::string position_key(const topo::Component& spout, TaskId task) {
  return fmt::format("position/{}/{}", spout.name, task - spout.tasks.first);
}

}  // namespace millrace::runtime
