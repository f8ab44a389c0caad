// Checks a user's Lua without running it, and turns it into a function of the fields that it uses.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/api/component.h"
#include "engine/components/lua/globals.h"
#include "engine/components/lua/lexer.h"
#include "engine/components/lua/sandbox.h"

namespace millrace::components::lua {

inline constexpr size_t kMaxCodeBytes = 256 * kKiB;

struct Source {
  enum class Kind : uint8_t { expression, script, init };

  Kind kind;
  std::string label;  // In messages: `where`, `set.total`.
  std::string text;
  Location where;
  bool is_entry = false;  // Of a mapping, so that `where` is the mapping's line.
};

struct Chunk {
  std::string label;
  /// Unless it is `init`, it returns a function whose arguments are the fields at `positions`.
  std::string code{};
  std::vector<size_t> positions{};  // Ascending.
  bool can_loop = false;
  /// Set if the whole expression is the name of one field.
  std::optional<size_t> copies{};
};

class Compiler {
 public:
  /// Reads the options `allow`, `init` and `script`. Problems go to `found`.
  Compiler(const Options& options, Fields fields, Diagnostics& found);

  const std::optional<Chunk>& init() const { return init_; }
  /// The chunk is of no use if an error was reported.
  Chunk compile(const Source& source);

 private:
  using Names = std::set<std::string, std::less<>>;
  using Parameters = std::map<size_t, std::string>;  // By the field's position.

  void learn_built_ins(const Options& options);
  void report(const Source& source, int line, const std::string& problem, std::string remedy);
  bool parses(const Source& source, const std::string& code, std::span<const Token> tokens);
  void check_numbers(const Source& source, std::span<const Token> tokens);
  void check_members(const Source& source, std::span<const Token> tokens, const Names& libraries);
  std::string with_quoted_fields(const Source& source, std::span<const Token> tokens,
                                 Parameters& parameters);
  void resolve(const Source& source, const GlobalUse& use, Parameters& parameters);
  std::string remedy_for_unknown(const Source& source, const std::string& name) const;
  std::optional<size_t> position_of(std::string_view field) const;

  Fields fields_;
  Diagnostics& found_;
  StatePointer state_ = new_state();
  Names built_ins_;  // And the members of libraries, as `math.pi`.
  Names defined_;    // The globals that `init` assigns.
  Names words_of_init_;
  std::optional<Chunk> init_;
  bool is_init_broken_ = false;
};

/// The option `allow`, which may be absent.
std::span<const std::string> permissions(const Options& options);

}  // namespace millrace::components::lua
