#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/runtime/board.h"
#include "topo/graph.h"

namespace millrace::runtime {

/// The main thread's view of a run: what its cores have reported, and what each peer has said.
class Conference {
 public:
  /// `on_wake` runs at least twenty times a second during any wait.
  Conference(const topo::Graph& graph, uint32_t self, Board& board, std::function<void()> on_wake);

  void tell_all(Letter::Kind kind, const std::string& text = {});
  /// Returns true once `is_met` holds, or false once the run has failed.
  bool await(const std::function<bool()>& is_met);
  /// Halts the cores, and gives the links a moment to deliver the last letters.
  void adjourn();

  const Board::News& news() const { return news_; }
  /// The letters of one kind, by sender.
  const std::map<uint16_t, std::string>& heard(Letter::Kind kind) { return heard_[kind]; }
  size_t peer_count() const { return graph_.nodes.size() - 1; }
  /// The quoted names of the peers that have sent no letter of this kind.
  std::string silent_peers(Letter::Kind kind);

 private:
  void listen(Duration at_most);
  void on_letter(Letter& letter);

  const topo::Graph& graph_;
  uint32_t self_;
  Board& board_;
  std::function<void()> on_wake_;
  Board::News news_;
  std::map<Letter::Kind, std::map<uint16_t, std::string>> heard_;
};

}  // namespace millrace::runtime
