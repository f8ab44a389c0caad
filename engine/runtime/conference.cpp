#include "engine/runtime/conference.h"

#include <thread>

#include "alloc/log.h"

namespace millrace::runtime {
namespace {

constexpr Duration kFarewellTimeout = std::chrono::seconds(1);
// Time to acknowledge a peer's last letter again, should the first acknowledgement be lost.
constexpr Duration kLinger = std::chrono::milliseconds(10);

}  // namespace

Conference::Conference(const topo::Graph& graph, uint32_t self, Board& board)
    : graph_(graph), self_(self), board_(board), incarnations_(graph.nodes.size()) {}

void Conference::tell(uint16_t node, Letter::Kind kind, const std::string& text) {
  board_.post({node, kind, text, kind == Letter::Kind::failed ? 0 : incarnations_[node]});
}

void Conference::tell_all(Letter::Kind kind, const std::string& text) {
  if (kind == Letter::Kind::finished || kind == Letter::Kind::stopped) ending_ = kind;
  for (uint32_t node = 0; node < graph_.nodes.size(); ++node) {
    if (node != self_) tell(static_cast<uint16_t>(node), kind, text);
  }
}

void Conference::repeat_ending(uint16_t node) {
  if (ending_) tell(node, *ending_);
}

void Conference::admit(uint16_t node) {
  newcomers_.erase(node);
  if (heard(Letter::Kind::stop).contains(node)) board_.request_stop();
}

void Conference::tell_of_failure() {
  const std::optional<Failure>& failure = news_.failure;
  if (failure && !failure->peer && !failure->setback)
    tell_all(Letter::Kind::failed, failure->message);
}

void Conference::adjourn() {
  board_.advance(Phase::halted);
  if (peer_count() == 0 || (news_.failure && news_.failure->setback)) return;
  const Instant deadline = Clock::now() + kFarewellTimeout;
  listen({});
  while (news_.letters_acknowledged < news_.letters_posted && Clock::now() < deadline) {
    listen(deadline - Clock::now());
  }
  std::this_thread::sleep_for(kLinger);
}

void Conference::listen(Duration at_most) {
  news_ = board_.await_news(at_most);
  for (PeerNews& news : news_.of_peers) {
    if (news.event == net::PeerEvent::restarted && news.core == 0) on_restart(news);
    peer_news_.push_back(std::move(news));
  }
  for (Letter& letter : news_.letters) on_letter(letter);
  for (ComponentStates& snapshot : news_.snapshots) snapshots_.push_back(std::move(snapshot));
}

void Conference::on_restart(const PeerNews& news) {
  incarnations_[news.node] = news.incarnation;
  newcomers_.insert(news.node);
  for (auto& [kind, by_sender] : heard_) by_sender.erase(news.node);
}

void Conference::on_letter(Letter& letter) {
  uint64_t& incarnation = incarnations_.at(letter.node);
  if (incarnation == 0) incarnation = letter.incarnation;
  if (letter.incarnation != incarnation) return;
  const bool is_member = !newcomers_.contains(letter.node);
  if (letter.kind == Letter::Kind::stop && is_member) board_.request_stop();
  if (letter.kind == Letter::Kind::failed) {
    const std::string node = topo::in_quotes(graph_.nodes.at(letter.node).name);
    const std::string text = letter.text + " (on node " + node + ")";
    is_member ? board_.fail({text, letter.node}) : logging::warn(text);
  }
  heard_[letter.kind][letter.node] = std::move(letter.text);
}

std::string Conference::silent_peers(Letter::Kind kind) {
  std::string names;
  for (uint32_t node = 0; node < graph_.nodes.size(); ++node) {
    if (node == self_ || heard_[kind].contains(static_cast<uint16_t>(node))) continue;
    names += (names.empty() ? "" : ", ") + topo::in_quotes(graph_.nodes[node].name);
  }
  return names;
}

}  // namespace millrace::runtime
