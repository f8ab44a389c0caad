#include "engine/components/lua/pattern.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>
#include <string>

namespace millrace::components::lua {
namespace {

constexpr size_t kStepsPerCheckpoint = 4096;

uint8_t byte_of(char letter) { return static_cast<uint8_t>(letter); }

/// Nothing if `name` is not a class's.
std::optional<bool> is_in_class(int name, int byte) {
  constexpr std::string_view kNames = "acdglpsuwxz";
  const size_t index = kNames.find(static_cast<char>(name));
  if (index == std::string_view::npos) return std::nullopt;
  const std::array answers{std::isalpha(byte),  std::iscntrl(byte), std::isdigit(byte),
                           std::isgraph(byte),  std::islower(byte), std::ispunct(byte),
                           std::isspace(byte),  std::isupper(byte), std::isalnum(byte),
                           std::isxdigit(byte), byte == 0 ? 1 : 0};
  return byte < 128 && answers[index] != 0;
}

/// What `%` and then `letter` stand for.
std::bitset<256> escaped(char letter) {
  static const auto kSets = [] {
    std::array<std::bitset<256>, 256> sets;
    for (int name = 0; name < 256; ++name) {
      const bool is_complement = name >= 'A' && name <= 'Z';
      for (int byte = 0; byte < 256; ++byte) {
        const std::optional<bool> is_in = is_in_class(is_complement ? name + 32 : name, byte);
        sets[name][byte] = is_in ? *is_in != is_complement : byte == name;
      }
    }
    return sets;
  }();
  return kSets[byte_of(letter)];
}

}  // namespace

class Pattern::Parser {
 public:
  Parser(std::string_view text, Pattern& made) : rest_(text), made_(made) {}

  void parse() {
    while (!rest_.empty()) parse_step();
    if (!open_.empty()) refuse("a '(' is not closed");
  }

 private:
  [[noreturn]] static void refuse(const std::string& problem) {
    throw std::invalid_argument("malformed pattern: " + problem);
  }

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char take(const char* problem_at_end) {
    if (rest_.empty()) refuse(problem_at_end);
    const char next = rest_.front();
    rest_.remove_prefix(1);
    return next;
  }

  void add(const Step& step) { made_.steps_.push_back(step); }

  void parse_step() {
    if (skip("(")) {
      if (made_.capture_count_ == kMaxCaptures) refuse("it has over 32 captures");
      open_.push_back(made_.capture_count_++);
      made_.positions_[open_.back()] = rest_.starts_with(')');
      add({.kind = Kind::open, .capture = open_.back()});
    } else if (skip(")")) {
      if (open_.empty()) refuse("a ')' closes nothing");
      add({.kind = Kind::close, .capture = open_.back()});
      open_.pop_back();
    } else if (rest_ == "$" && skip("$")) {
      add({.kind = Kind::end});
    } else if (skip("%b")) {
      constexpr const char* kProblem = "'%b' needs two characters";
      add({.kind = Kind::balanced, .opener = take(kProblem), .closer = take(kProblem)});
    } else if (skip("%f")) {
      if (!skip("[")) refuse("'%f' needs a set in brackets");
      add({.kind = Kind::frontier, .bytes = parse_set()});
    } else if (rest_.size() > 1 && rest_[0] == '%' && std::isdigit(byte_of(rest_[1])) != 0) {
      const auto capture = static_cast<uint8_t>(rest_[1] - '1');
      if (capture >= made_.capture_count_ || std::ranges::count(open_, capture) != 0) {
        refuse("it refers to a capture that is not complete");
      }
      rest_.remove_prefix(2);
      add({.kind = Kind::same_as, .capture = capture});
    } else {
      parse_repetition(parse_single());
    }
  }

  void parse_repetition(const ByteSet& bytes) {
    Kind kind = Kind::one;
    if (skip("+")) {
      add({.kind = Kind::one, .bytes = bytes});
      kind = Kind::longest;
    } else if (skip("*")) {
      kind = Kind::longest;
    } else if (skip("-")) {
      kind = Kind::shortest;
    } else if (skip("?")) {
      kind = Kind::optional;
    }
    add({.kind = kind, .bytes = bytes});
  }

  ByteSet parse_single() {
    if (skip(".")) return ByteSet().set();
    if (skip("[")) return parse_set();
    if (skip("%")) return escaped(take("it ends with '%'"));
    return ByteSet().set(byte_of(take("it ends early")));
  }

  ByteSet parse_set() {
    constexpr const char* kProblem = "a '[' is not closed";
    const bool is_complement = skip("^");
    ByteSet bytes;
    do {  // A ']' that comes first is a member.
      const char first = take(kProblem);
      if (first == '%') {
        bytes |= escaped(take(kProblem));
      } else if (!rest_.starts_with("-]") && skip("-")) {
        const int last = byte_of(take(kProblem));
        if (last == '%') refuse("a range ends with '%'");
        for (int byte = byte_of(first); byte <= last; ++byte) bytes.set(byte);
      } else {
        bytes.set(byte_of(first));
      }
    } while (!skip("]"));
    return is_complement ? ~bytes : bytes;
  }

  std::string_view rest_;
  Pattern& made_;
  std::vector<uint8_t> open_;
};

/// Recurses once for each repetition in the pattern, so its depth is bounded by the pattern's size.
class Pattern::Search {
 public:
  Search(const Pattern& pattern, std::string_view subject, Match& match, const Checkpoint& check)
      : pattern_(pattern), subject_(subject), match_(match), check_(check) {}

  bool matches(size_t index, size_t at) {
    spend(1 + pattern_.steps_.size() - index);
    for (; index < pattern_.steps_.size(); ++index) {
      const Step& step = pattern_.steps_[index];
      if (step.kind == Kind::shortest) return matches_shortest(index, at);
      if (step.kind == Kind::longest) return matches_longest(index, at, subject_.size());
      if (step.kind == Kind::optional) return matches_longest(index, at, at + 1);
      if (!advance(step, at)) return false;
    }
    match_.whole.end = at;
    return true;
  }

 private:
  void spend(size_t steps) {
    spent_ += steps;
    if (spent_ < kStepsPerCheckpoint) return;
    spent_ = 0;
    check_();
  }

  bool accepts(const Step& step, size_t at) const {
    return at < subject_.size() && step.bytes[byte_of(subject_[at])];
  }

  bool matches_shortest(size_t index, size_t at) {
    while (!matches(index + 1, at)) {
      if (!accepts(pattern_.steps_[index], at++)) return false;
    }
    return true;
  }

  bool matches_longest(size_t index, size_t from, size_t limit) {
    size_t at = from;
    while (at < limit && accepts(pattern_.steps_[index], at)) ++at;
    spend(at - from);
    while (!matches(index + 1, at)) {
      if (at-- == from) return false;
    }
    return true;
  }

  /// For the steps that leave no choice.
  bool advance(const Step& step, size_t& at) {
    Match::Span& capture = match_.captures[step.capture];
    switch (step.kind) {
      case Kind::open:
        capture.begin = at;
        return true;
      case Kind::close:
        capture.end = at;
        return true;
      case Kind::same_as: {
        const std::string_view text = subject_.substr(capture.begin, capture.end - capture.begin);
        spend(text.size());
        if (pattern_.positions_[step.capture] || !subject_.substr(at).starts_with(text))
          return false;
        at += text.size();
        return true;
      }
      case Kind::balanced:
        return skip_balanced(step, at);
      case Kind::frontier:
        return !step.bytes[at == 0 ? 0 : byte_of(subject_[at - 1])] &&
               step.bytes[at == subject_.size() ? 0 : byte_of(subject_[at])];
      case Kind::end:
        return at == subject_.size();
      default:
        return accepts(step, at++);
    }
  }

  bool skip_balanced(const Step& step, size_t& at) {
    if (at == subject_.size() || subject_[at] != step.opener) return false;
    ++at;
    size_t depth = 1;
    for (; depth > 0 && at < subject_.size(); ++at) {
      spend(1);
      if (subject_[at] == step.closer) {
        --depth;
      } else if (subject_[at] == step.opener) {
        ++depth;
      }
    }
    return depth == 0;
  }

  const Pattern& pattern_;
  std::string_view subject_;
  Match& match_;
  const Checkpoint& check_;
  size_t spent_ = 0;
};

Pattern::Pattern(std::string_view text, bool can_anchor)
    : is_anchored_(can_anchor && text.starts_with('^')) {
  if (text.size() > kMaxPatternBytes) throw std::invalid_argument("a pattern is over 4096 bytes");
  Parser(text.substr(is_anchored_ ? 1 : 0), *this).parse();
}

bool Pattern::find(std::string_view subject, size_t from, Match& match,
                   const Checkpoint& check) const {
  Search search(*this, subject, match, check);
  for (size_t at = from; at <= subject.size(); ++at) {
    match.whole.begin = at;
    if (search.matches(0, at)) return true;
    if (is_anchored_) break;
  }
  return false;
}

}  // namespace millrace::components::lua
