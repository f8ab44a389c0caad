#include "engine/runtime/conference.h"

#include <thread>

namespace millrace::runtime {
namespace {

constexpr Duration kWakeInterval = std::chrono::milliseconds(50);
constexpr Duration kFarewellTimeout = std::chrono::seconds(1);
// Time to acknowledge a peer's last letter again, should the first acknowledgement be lost.
constexpr Duration kLinger = std::chrono::milliseconds(10);

}  // namespace

Conference::Conference(const topo::Graph& graph, uint32_t self, Board& board,
                       std::function<void()> on_wake)
    : graph_(graph), self_(self), board_(board), on_wake_(std::move(on_wake)) {}

void Conference::tell_all(Letter::Kind kind, const std::string& text) {
  for (uint32_t node = 0; node < graph_.nodes.size(); ++node) {
    if (node != self_) board_.post({static_cast<uint16_t>(node), kind, text});
  }
}

bool Conference::await(const std::function<bool()>& is_met) {
  for (Duration wait{};; wait = kWakeInterval) {
    listen(wait);
    on_wake_();
    if (news_.failure) return false;
    if (is_met()) return true;
  }
}

void Conference::adjourn() {
  board_.advance(Phase::halted);
  if (peer_count() == 0) return;
  const Instant deadline = Clock::now() + kFarewellTimeout;
  listen({});
  while (news_.letters_acknowledged < news_.letters_posted && Clock::now() < deadline) {
    listen(kWakeInterval);
  }
  std::this_thread::sleep_for(kLinger);
}

void Conference::listen(Duration at_most) {
  news_ = board_.await_news(at_most);
  for (Letter& letter : news_.letters) on_letter(letter);
}

void Conference::on_letter(Letter& letter) {
  if (letter.kind == Letter::Kind::stop) board_.request_stop();
  if (letter.kind == Letter::Kind::failed) {
    const std::string node = topo::in_quotes(graph_.nodes.at(letter.node).name);
    board_.fail({letter.text + " (on node " + node + ")", letter.node});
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
