// Lua's string patterns. LuaJIT's own matcher can backtrack for years, and cannot be interrupted.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace millrace::components::lua {

inline constexpr size_t kMaxPatternBytes = 4096;
inline constexpr size_t kMaxCaptures = 32;

struct Match {
  struct Span {
    size_t begin;
    size_t end;
  };
  Span whole;
  std::array<Span, kMaxCaptures> captures;
};

class Pattern {
 public:
  /// Called every few thousand steps. It may throw.
  using Checkpoint = std::function<void()>;

  /// Throws std::invalid_argument. Without `can_anchor`, a leading ^ stands for itself.
  Pattern(std::string_view text, bool can_anchor);

  /// Finds the first match that begins at or after `from`.
  bool find(std::string_view subject, size_t from, Match& match, const Checkpoint& check) const;

  bool is_anchored() const { return is_anchored_; }
  size_t capture_count() const { return capture_count_; }
  /// Whether it was written `()`.
  bool captures_position(size_t capture) const { return positions_[capture]; }

 private:
  class Parser;
  class Search;
  using ByteSet = std::bitset<256>;

  enum class Kind : uint8_t {
    one,
    optional,
    longest,
    shortest,
    open,
    close,
    same_as,
    balanced,
    frontier,
    end
  };
  struct Step {
    Kind kind;
    uint8_t capture = 0;
    char opener = 0;
    char closer = 0;
    ByteSet bytes{};
  };

  std::vector<Step> steps_;
  bool is_anchored_ = false;
  size_t capture_count_ = 0;
  std::bitset<kMaxCaptures> positions_;
};

}  // namespace millrace::components::lua
