#include "engine/runtime/chair.h"

#include <fmt/core.h>

#include "alloc/log.h"
#include "engine/runtime/node_setup.h"

namespace millrace::runtime {
namespace {

using Kind = Letter::Kind;

constexpr Duration kPatienceWithPeers = std::chrono::seconds(3);

}  // namespace

Chair::Chair(NodeSite& site, Board& board, Conference& conference, bool are_peers_started)
    : site_(site),
      board_(board),
      conference_(conference),
      are_peers_started_(are_peers_started),
      roster_(site, board, conference,
              are_peers_started ? Duration::zero() : site.graph.settings.rejoin_timeout) {}

// Through the board, so that the peers hear of it.
template <typename Step>
void Chair::reporting_failure(Step step) {
  try {
    step();
  } catch (const FatalError& error) {
    board_.fail({error.what()});
  } catch (const BadManifest& problem) {
    board_.fail(
        {fmt::format("{}: another node sent a checkpoint that {}; run the same version of "
                     "millrace on every node",
                     site_.graph.file, problem.what())});
  }
}

std::optional<Outcome> Chair::step(Instant now, Wish wish) {
  wish == Wish::stop ? board_.request_stop() : board_.set_active(wish == Wish::run);
  if (wish != Wish::stop) board_.set_held(wish == Wish::hold);
  if (conference_.news().failure) return Outcome::failed;
  // First, since a peer that has said its last word may well be silent.
  if (const std::optional<Outcome> outcome = agree_on_end()) return outcome;
  roster_.step(now);
  if (board_.is_stopping()) mind_stop(now);
  if (board_.phase() >= Phase::halted) return std::nullopt;  // The next news has the failure.
  const Stage before = stage_;
  std::optional<Outcome> outcome;
  reporting_failure([&] { outcome = advance(now); });
  if (stage_ != before) board_.report([](Board::News& /*unchanged*/) {});  // Step again at once.
  return outcome;
}

std::optional<Outcome> Chair::advance(Instant now) {
  const Board::News& news = conference_.news();
  const size_t cores = site_.plan.cores[site_.node].size();
  if (porter_ && stage_ < Stage::running) porter_->step();
  switch (stage_) {
    case Stage::new_born:
      stage_ = Stage::meeting;
      announced_at_ = now;
      conference_.tell_all(Kind::announce, encode(announcement_of(site_)));
      break;
    case Stage::meeting:
      return meet_peers(now);
    case Stage::fetching:
      if (!porter_->has_all()) break;
      stage_ = Stage::preparing;
      board_.advance(Phase::preparing);
      break;
    case Stage::preparing:
      if (news.prepared_cores == cores) stage_ = Stage::prepared;
      break;
    case Stage::prepared:
      stage_ = Stage::ready;
      conference_.tell_all(Kind::ready);
      break;
    case Stage::ready:
      // No input is consumed until every task of every node has opened.
      if (any_said(Kind::abandon)) return Outcome::stopped;
      if (!all_said(Kind::ready)) break;
      stage_ = Stage::running;
      started_at_ = now;
      board_.advance(Phase::running);
      roster_.on_running();
      break;
    case Stage::running:
      mind_run(now);
      break;
    case Stage::ended:
      break;
  }
  return std::nullopt;
}

void Chair::mind_run(Instant now) {
  const Board::News& news = conference_.news();
  const bool have_all_ended = news.finished_cores == site_.plan.cores[site_.node].size();
  if (coordinator_) {
    if (have_all_ended) coordinator_->note_end();
    if (news.failure_after_stop) {
      if (have_all_ended && all_said(Kind::ended)) board_.fail(*news.failure_after_stop);
      return;
    }
    coordinator_->step(now);
  }
  if (!have_all_ended || (coordinator_ && !coordinator_->is_concluded())) return;
  stage_ = Stage::ended;
  conference_.tell_all(news.was_cut_short ? Kind::stopped : Kind::finished);
}

Instant Chair::next_deadline() const {
  return coordinator_ && stage_ == Stage::running ? coordinator_->next_deadline() : kNever;
}

void Chair::close_checkpoints(Outcome outcome) {
  if (coordinator_) coordinator_->close(outcome == Outcome::finished);
}

CheckpointCounts Chair::checkpoint_counts() const {
  return coordinator_ ? coordinator_->counts() : CheckpointCounts{};
}

std::optional<Outcome> Chair::meet_peers(Instant now) {
  // A peer that announced itself and died may yet be replaced, at no cost before tasks open.
  if (!all_said(Kind::announce) || !roster_.are_all_present()) {
    if (!board_.is_stopping() && !any_said(Kind::abandon)) {
      if (!all_said(Kind::announce)) mind_silent_peers(now - announced_at_);
      return std::nullopt;
    }
    conference_.tell_all(Kind::abandon);
    return Outcome::stopped;
  }
  std::vector<Announcement> announcements(site_.graph.nodes.size(), announcement_of(site_));
  for (const auto& [node, text] : conference_.heard(Kind::announce)) {
    announcements[node] = decode_announcement(as_bytes(text));
  }
  learn_from(announcements, site_);
  site_.incarnations = conference_.incarnations();
  if (const std::optional<Outcome> verdict = judge_start()) return verdict;
  if (site_.store) {
    coordinator_.emplace(site_, board_, conference_);
    porter_.emplace(site_, conference_);
    stage_ = Stage::fetching;
  } else {
    stage_ = Stage::preparing;
    board_.advance(Phase::preparing);
  }
  roster_.on_met();
  return std::nullopt;
}

void Chair::mind_silent_peers(Duration waited) {
  if (waited > kPatienceWithPeers && !std::exchange(has_told_of_wait_, true)) {
    logging::info("waiting for node " + conference_.silent_peers(Kind::announce));
  }
  if (!are_peers_started_ || waited < site_.graph.settings.peer_timeout) return;
  const topo::Node& self = site_.graph.nodes[site_.node];
  const bool uses_memif = self.transport == topo::Transport::dpdk && self.device.empty();
  board_.fail({topo::describe(
      self.where,
      fmt::format("node {} cannot reach node {}", in_quotes(self.name),
                  conference_.silent_peers(Kind::announce)),
      uses_memif ? "memif needs descriptors and shared memory, so raise `ulimit -n` and `ulimit -f`"
                 : "check their addresses, and that their devices are up and reach each other")});
}

std::optional<Outcome> Chair::judge_start() {
  const Start& start = site_.start;
  // Nodes that start together all have the same to say.
  const bool tells =
      start.verdict == Verdict::resume && (site_.node == 0 || start.joins_running_nodes);
  for (const topo::Diagnostic& remark : start.remarks) {
    if (remark.severity == topo::Severity::error) {
      if (!refusal_.empty()) refusal_ += '\n';
      refusal_ += to_string(remark);
    } else if (tells) {
      logging::warn(topo::describe(remark.where, remark.problem, remark.remedy));
    }
  }
  const bool is_rollback = site_.rollbacks != nullptr && site_.rollbacks->count() > 0;
  if (tells && !site_.is_agent && !is_rollback) {
    logging::info(site_.graph.file +
                  (start.joins_running_nodes
                       ? ": joining the run that is under way"
                       : ": going on from the stored run; add --fresh to start over"));
  }
  if (start.verdict == Verdict::refuse) return Outcome::refused;
  if (start.verdict == Verdict::already_finished) return Outcome::already_finished;
  return std::nullopt;
}

// Cores run on until every node has ended: a peer may still need a packet resent.
std::optional<Outcome> Chair::agree_on_end() {
  if (stage_ != Stage::ended) return std::nullopt;
  const size_t ended =
      conference_.heard(Kind::finished).size() + conference_.heard(Kind::stopped).size();
  if (ended < conference_.peer_count()) return std::nullopt;
  const bool was_stopped = conference_.news().was_cut_short || any_said(Kind::stopped);
  return was_stopped ? Outcome::stopped : Outcome::finished;
}

void Chair::mind_stop(Instant now) {
  const Duration timeout = site_.graph.settings.stop_timeout;
  if (stop_deadline_ == kNever) {
    stop_deadline_ = now + timeout;
    conference_.tell_all(Kind::stop);
  } else if (now > stop_deadline_) {
    if (const auto& cause = conference_.news().failure_after_stop) return board_.fail(*cause);
    board_.fail({topo::describe(
        {site_.graph.file},
        fmt::format("tuples were still on their way {:g} s after the request to stop",
                    seconds_of(timeout)),
        !site_.is_agent ? "free the sink that holds them up, or raise `stop_timeout` under `config`"
                        : "free the sink that holds them up, or use a file channel")});
  }
}

bool Chair::all_said(Kind kind) {
  return conference_.heard(kind).size() == conference_.peer_count();
}

bool Chair::any_said(Kind kind) { return !conference_.heard(kind).empty(); }

}  // namespace millrace::runtime
