#include "engine/runtime/roster.h"

#include <fmt/core.h>

#include <algorithm>

#include "alloc/log.h"
#include "engine/runtime/loss.h"
#include "engine/runtime/node_setup.h"

namespace millrace::runtime {
namespace {

using Kind = Letter::Kind;

constexpr Duration kReminderInterval = std::chrono::minutes(1);
constexpr std::string_view kStartAllAgain = "see what that node logged, then start all nodes again";

}  // namespace

Roster::Roster(const NodeSite& site, Board& board, Conference& conference,
               std::optional<Duration> patience)
    : site_(site),
      board_(board),
      conference_(conference),
      patience_(patience),
      members_(site.graph.nodes.size()) {}

void Roster::step(Instant now) {
  for (const PeerNews& news : conference_.take_peer_news()) take(news);
  const auto nodes = static_cast<uint16_t>(members_.size());
  for (uint16_t node = 0; node < nodes; ++node) {
    if (board_.phase() >= Phase::halted) return;
    mind_absence(node, now);
    if (board_.phase() == Phase::running) advance(node, now);
  }
}

bool Roster::are_all_present() const { return std::ranges::none_of(members_, &Member::is_away); }

void Roster::take(const PeerNews& news) {
  Member& member = members_[news.node];
  switch (news.event) {
    case net::PeerEvent::silent:
      if (news.incarnation != conference_.incarnation_of(news.node)) return;
      member.unheard_by.insert(news.core);
      member.why_lost = news.detail;
      return;
    case net::PeerEvent::back:
      member.unheard_by.erase(news.core);
      return;
    case net::PeerEvent::restarted:
      if (news.core == 0) on_restart(news);
      return;
    case net::PeerEvent::turned_away:
      return logging::warn(topo::describe(
          site_.graph.nodes[news.node].where,
          fmt::format("turned away node {}: {}", name_of(news.node), news.detail), {}));
    case net::PeerEvent::unusable:
      return board_.fail(
          {topo::describe(
               site_.graph.nodes[news.node].where,
               fmt::format("cannot work with node {}: {}", name_of(news.node), news.detail), {}),
           news.node});
  }
}

void Roster::on_restart(const PeerNews& news) {
  Member& member = members_[news.node];
  member.unheard_by.clear();
  member.why_lost = news.detail;
  if (run_ == Run::meeting) {
    conference_.admit(news.node);
    return conference_.tell(news.node, Kind::announce, encode(announcement_of(site_)));
  }
  if (site_.graph.state) return roll_back(news.node);
  // It may have died before it emptied its outputs, to which a node that rejoins would append.
  if (run_ == Run::preparing) {
    return give_up(news.node, "it restarted while the run was starting",
                   is_newcomer() ? "start this node again" : "start all nodes again");
  }
  member.stage = Stage::restarted;
}

void Roster::roll_back(uint16_t node) {
  const std::optional<Setback> setback = site_.if_allowed({Setback::Cause::peer_restart});
  if (!setback) return give_up(node, "it restarted", "start all nodes again");
  const std::string event = topo::describe(site_.graph.nodes[node].where,
                                           fmt::format("node {} restarted", name_of(node)), {});
  const size_t cores = site_.plan.cores[site_.node].size();
  const bool is_reading = run_ == Run::running && conference_.news().finished_cores < cores;
  if (const auto loss = is_reading ? loss_of_piped_input(site_.graph, site_.node) : std::nullopt) {
    return board_.fail({event + '\n' + *loss, node});
  }
  board_.fail({event, node, setback});
}

// Each step waits for all cores, so that nothing meant for one process can reach the next.
void Roster::advance(uint16_t node, Instant now) {
  Stage& stage = members_[node].stage;
  if (stage == Stage::restarted) {
    stage = Stage::severing;
    return board_.order({PeerOrder::Kind::sever, node, conference_.incarnation_of(node)});
  }
  if (!board_.are_all_obeyed(conference_.news().orders_obeyed)) return;
  if (stage == Stage::severing) {
    stage = Stage::announced;
    conference_.tell(node, Kind::announce, encode(running_announcement()));
  } else if (stage == Stage::announced && conference_.heard(Kind::ready).contains(node)) {
    stage = Stage::joining;
    order_join(node);
  } else if (stage == Stage::joining) {
    stage = Stage::present;
    conference_.admit(node);
    conference_.tell(node, Kind::ready);
    conference_.repeat_ending(node);
    mind_absence(node, now);
  }
}

void Roster::order_join(uint16_t node) {
  const Announcement theirs =
      decode_announcement(as_bytes(conference_.heard(Kind::announce).at(node)));
  PeerOrder order{PeerOrder::Kind::join, node, conference_.incarnation_of(node), site_.directory,
                  shares_clock_with(theirs)};
  locate_executors(site_.wiring, node, theirs, order.directory);
  board_.order(std::move(order));
}

Announcement Roster::running_announcement() const {
  Announcement announcement = announcement_of(site_);
  announcement.is_running = true;
  announcement.run_notes = site_.start.new_notes;
  announcement.occupied_outputs.clear();
  for (auto& [component, history] : announcement.channels) {
    history.notes = conference_.news().durable_notes.at(component);
  }
  return announcement;
}

void Roster::mind_absence(uint16_t node, Instant now) {
  Member& member = members_[node];
  if (!member.is_away()) {
    if (std::exchange(member.lost_at, kNever) == kNever) return;
    logging::info(fmt::format("node {} is back", name_of(node)));
    return board_.order({PeerOrder::Kind::release, node});
  }
  if (member.lost_at == kNever) on_lost(node, now);
  if (member.stage == Stage::restarted) {
    for (const topo::Diagnostic& cost : costs_of_restart(site_, node)) {
      const std::string text = topo::describe(cost.where, cost.problem, cost.remedy);
      cost.severity == topo::Severity::error ? board_.fail({text}) : logging::warn(text);
    }
  }
  if (board_.is_stopping()) {
    give_up(node, member.why_lost + ", and this node was stopped before it came back",
            "start all nodes again");
  } else if (patience_ && now - member.lost_at >= *patience_) {
    give_up(node, member.why_lost, std::string(kStartAllAgain));
  } else if (now >= member.next_reminder) {
    member.next_reminder = now + kReminderInterval;
    logging::info("still waiting for node " + name_of(node));
  }
}

void Roster::on_lost(uint16_t node, Instant now) {
  Member& member = members_[node];
  member.lost_at = now;
  member.next_reminder = now + kReminderInterval;
  if (patience_ == Duration::zero()) return;
  const bool is_silent = member.stage == Stage::present;
  const bool may_be_spoiled = is_silent && run_ == Run::running && !site_.graph.state;
  if (const topo::Component* const bolt =
          may_be_spoiled ? spoiled_by_replays(site_, node) : nullptr) {
    return give_up(node,
                   fmt::format("{}, and without `state` replays would make the results of {} wrong",
                               member.why_lost, in_quotes(bolt->name)),
                   "start all nodes again, with --fresh; raise `peer_timeout` to outlast a pause");
  }
  board_.order({PeerOrder::Kind::hold, node});
  logging::warn(topo::describe(site_.graph.nodes[node].where,
                               fmt::format("lost node {}: {}", name_of(node), member.why_lost),
                               is_silent ? "waiting for it to come back, or to be started again"
                                         : "bringing it back into the run"));
}

std::string Roster::name_of(uint16_t node) const { return in_quotes(site_.graph.nodes[node].name); }

void Roster::give_up(uint16_t node, const std::string& problem, const std::string& remedy) {
  if (board_.phase() >= Phase::halted) return;
  const std::string message =
      topo::describe(site_.graph.nodes[node].where,
                     fmt::format("lost node {}: {}", name_of(node), problem), remedy);
  // Or they would wait for this node. Those that a newcomer was to join do better to wait.
  if (!is_newcomer()) conference_.tell_all(Kind::failed, message);
  board_.fail({message, node});
}

}  // namespace millrace::runtime
