#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::topo {

struct Location {
  std::string file{};
  int line = 0;  // From 1; 0 means the file as a whole.
};

enum class Severity : uint8_t { warning, error };

struct Diagnostic {
  Severity severity = Severity::error;
  Location where;
  std::string problem;
  std::string remedy;
};

/// `FILE:LINE: what is wrong; what to write instead`, on one line.
std::string to_string(const Diagnostic& diagnostic);

/// Collects all of a file's problems, so that the user sees them at once.
class Diagnostics {
 public:
  void add(Diagnostic diagnostic);
  void error(Location where, std::string problem, std::string remedy);
  void warning(Location where, std::string problem, std::string remedy);

  bool has_errors() const;
  /// In line order.
  std::vector<Diagnostic> all() const;

 private:
  std::vector<Diagnostic> found_;
};

/// The user's text in single quotes, shortened and with control characters escaped.
std::string in_quotes(std::string_view text);

/// A remedy for a misspelt name: "did you mean 'x'?", or else the choices.
std::string suggest(std::string_view typed, std::span<const std::string> choices);

}  // namespace millrace::topo
