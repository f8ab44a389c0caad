#include "topo/yaml_tree.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "topo/text.h"
#include "topo/variables.h"

namespace millrace::topo {
namespace {

using Kind = YamlValue::Kind;

constexpr std::string_view kMergeKey = "<<";

struct SyntaxError : std::runtime_error {
  SyntaxError(int at_line, const std::string& problem, const char* advice)
      : std::runtime_error(problem), line(at_line), remedy(advice) {}

  int line;
  const char* remedy;
};

/// The file's lines, numbered from 1.
class Lines {
 public:
  explicit Lines(std::string_view text)
      : lines_(split(text.substr(0, text.find_last_not_of('\n') + 1), '\n')) {
    for (const std::string& line : lines_) {
      const size_t start = line.find_first_not_of(" \t");
      is_tabbed_.push_back(start < line.size() && line[start] != '#' && line.find('\t') < start);
    }
  }

  int last() const { return static_cast<int>(lines_.size()); }
  int of(const YAML::Mark& mark) const { return std::clamp(mark.line + 1, 1, last()); }
  std::string_view at(int line) const { return lines_[line - 1]; }
  bool is_tabbed(int line) const { return is_tabbed_[line - 1]; }

 private:
  std::vector<std::string> lines_;
  std::vector<bool> is_tabbed_;
};

SyntaxError tab_error(int line) { return {line, "a tab indents this line", "indent with spaces"}; }

bool has_no_break_space(std::string_view text) {
  return text.find("\u00a0") != std::string_view::npos;
}

SyntaxError no_break_space_error(int line) {
  return {line, "this line has a no-break space (U+00A0)", "replace it with a plain space"};
}

/// The mapping's own keys win, and then those of the earlier source.
void apply_merges(YamlValue& mapping) {
  std::vector<YamlValue> own;
  std::vector<YamlValue> sources;
  for (YamlValue& child : mapping.children) {
    if (child.key != kMergeKey) {
      own.push_back(std::move(child));
    } else if (child.kind == Kind::list) {
      std::ranges::move(child.children, std::back_inserter(sources));
    } else {
      sources.push_back(std::move(child));
    }
  }
  std::set<std::string> keys;
  size_t indexed = 0;
  for (YamlValue& source : sources) {
    if (source.kind != Kind::mapping) {
      throw SyntaxError(source.line, "'<<' merges only mappings", "write '<<: *anchor'");
    }
    for (; indexed < own.size(); ++indexed) keys.insert(own[indexed].key);
    for (YamlValue& child : source.children) {
      if (!keys.contains(child.key)) own.push_back(std::move(child));
    }
  }
  mapping.children = std::move(own);
}

class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const Lines& lines) : lines_(lines) {}

  YamlValue take_root() { return std::move(root_); }
  int latest_line() const { return latest_line_; }
  int innermost_line() const { return open_.empty() ? latest_line_ : open_.back().value.line; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (++documents_ == 1) return;
    throw SyntaxError(lines_.of(mark), "a second YAML document starts here",
                      "keep one topology in a file, with its top-level keys indented alike");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // The mark of an empty value is that of whatever follows it.
    if (expects_key()) latest_line_ = lines_.of(mark);
    finish({.line = latest_line_}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const bool is_quoted = tag == "!" || tag.ends_with(":str");
    finish({.line = begin(mark, tag), .text = text, .is_quoted = is_quoted}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const int line = begin(mark, "");
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      throw SyntaxError(line, "an alias is inside its own anchor", "write the value out");
    }
    charge(found->second, open_.size());
    YamlValue copy = found->second;
    copy.line = line;
    finish(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open({.kind = Kind::list, .line = begin(mark, tag)}, anchor, style);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open({.kind = Kind::mapping, .line = begin(mark, tag)}, anchor, style);
  }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    YamlValue value;
    YAML::anchor_t anchor = YAML::NullAnchor;
    bool is_flow = false;
    bool has_key = false;  // The last child awaits its value.
  };

  bool expects_key() const {
    return !open_.empty() && open_.back().value.kind == Kind::mapping && !open_.back().has_key;
  }

  int begin(const YAML::Mark& mark, std::string_view tag) {
    latest_line_ = lines_.of(mark);
    const bool in_block = !open_.empty() && !open_.back().is_flow;
    if (in_block && lines_.is_tabbed(latest_line_)) throw tab_error(latest_line_);
    const bool is_standard = tag.starts_with("tag:yaml.org,2002:") && !tag.ends_with("binary");
    if (tag.size() > 1 && !is_standard) {
      throw SyntaxError(latest_line_, "unknown YAML tag " + in_quotes(tag),
                        "remove it, or put the value in quotes");
    }
    return latest_line_;
  }

  void check_depth(size_t depth) const {
    if (depth <= kMaxYamlDepth) return;
    throw SyntaxError(latest_line_, fmt::format("values nest more than {} deep", kMaxYamlDepth),
                      "flatten them");
  }

  void count(size_t bytes) {
    bytes_ += bytes;
    if (++values_ <= kMaxYamlValues && bytes_ <= kMaxExpandedBytes) return;
    throw SyntaxError(latest_line_,
                      fmt::format("with its aliases, the file has more than {} values or {} MiB",
                                  kMaxYamlValues, kMaxExpandedBytes >> 20),
                      "use fewer values and aliases");
  }

  /// Counts a copy before it is made.
  void charge(const YamlValue& root, size_t root_depth) {
    std::vector<std::pair<const YamlValue*, size_t>> pending = {{&root, root_depth}};
    while (!pending.empty()) {
      const auto [value, depth] = pending.back();
      pending.pop_back();
      check_depth(depth);
      count(value->key.size() + value->text.size());
      for (const YamlValue& child : value->children) pending.emplace_back(&child, depth + 1);
    }
  }

  void open(YamlValue value, YAML::anchor_t anchor, YAML::EmitterStyle::value style) {
    check_depth(open_.size() + 1);
    open_.push_back({std::move(value), anchor, style == YAML::EmitterStyle::Flow});
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    if (closed.value.kind == Kind::mapping) apply_merges(closed.value);
    finish(std::move(closed.value), closed.anchor);
  }

  void finish(YamlValue value, YAML::anchor_t anchor) {
    count(value.text.size());
    if (anchor != YAML::NullAnchor) {
      charge(value, 0);
      anchors_[anchor] = value;
    }
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (expects_key()) {
      add_key(std::move(value));
    } else if (Open& parent = open_.back(); parent.has_key) {
      YamlValue& slot = parent.value.children.back();
      slot.kind = value.kind;
      slot.is_quoted = value.is_quoted;
      slot.text = std::move(value.text);
      slot.children = std::move(value.children);
      parent.has_key = false;
    } else {
      parent.value.children.push_back(std::move(value));
    }
  }

  void add_key(YamlValue key) {
    if (has_no_break_space(key.text)) throw no_break_space_error(key.line);
    if (key.text.empty()) {
      throw SyntaxError(key.line, "a key is empty, null or not plain text",
                        "write a name before the ':', in quotes if it is \"null\"");
    }
    open_.back().value.children.push_back({.line = key.line, .key = std::move(key.text)});
    open_.back().has_key = true;
  }

  const Lines& lines_;
  YamlValue root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, YamlValue> anchors_;
  size_t documents_ = 0;
  size_t values_ = 0;
  size_t bytes_ = 0;
  int latest_line_ = 1;
};

int line_of_open_quote(const Lines& lines, int first) {
  for (int line = first; line <= lines.last(); ++line) {
    const auto is_odd = [&](char quote) {
      return std::ranges::count(lines.at(line), quote) % 2 == 1;
    };
    if (is_odd('"') || is_odd('\'')) return line;
  }
  return first;
}

/// yaml-cpp says what its parser met. This says what the user is likely to have done.
SyntaxError explain(const YAML::Exception& error, const Lines& lines, const TreeBuilder& builder) {
  namespace message = YAML::ErrorMsg;
  const int line = lines.of(error.mark);
  const std::string_view text = lines.at(line);
  if (error.msg == message::DOC_IN_SCALAR || error.msg == message::EOF_IN_SCALAR) {
    return {line_of_open_quote(lines, builder.latest_line()), "a quote is never closed",
            "add the closing quote"};
  }
  if (error.msg == message::END_OF_MAP_FLOW || error.msg == message::END_OF_SEQ_FLOW) {
    if (text.substr(0, error.mark.column + 1).ends_with("${")) {
      return {line, "a variable inside { } or [ ] needs quotes", "write \"${name}\""};
    }
    return {builder.innermost_line(), "a { or [ is not closed, or lacks a comma",
            "separate its items with commas, and close it"};
  }
  for (int near = builder.latest_line(); near <= line; ++near) {
    if (lines.is_tabbed(near)) return tab_error(near);
    if (has_no_break_space(lines.at(near))) return no_break_space_error(near);
    if (lines.at(near).starts_with("```"))
      return {near, "a Markdown fence is not YAML", "remove it"};
  }
  if (error.msg == message::BLOCK_ENTRY && text.find(": -") != std::string_view::npos) {
    return {line, "a bare - starts a list", "write \"-\" in quotes"};
  }
  if (error.msg.starts_with(message::UNKNOWN_ANCHOR) || error.msg == message::ALIAS_NOT_FOUND) {
    return {line, "a value that starts with * is an alias, and this one has no anchor",
            "put a glob in quotes, or define the &anchor above"};
  }
  if (text.find("?,") != std::string_view::npos || text.find("?}") != std::string_view::npos ||
      text.find("? }") != std::string_view::npos) {
    return {line, "inside { } or [ ], a value with ? needs quotes", "write it as in \"string?\""};
  }
  return {line, "invalid YAML: " + error.msg,
          "check the indentation, put a space after each key's ':', and quote values with "
          "punctuation"};
}

YamlValue parse(const std::string& text) {
  const Lines lines(text);
  TreeBuilder builder(lines);
  // Without an end marker, yaml-cpp lets an open quote swallow the rest of the file.
  std::istringstream stream(text + (text.ends_with('\n') ? "...\n" : "\n...\n"));
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    throw explain(error, lines, builder);
  }
  return builder.take_root();
}

}  // namespace

std::optional<YamlValue> parse_yaml(const std::string& text, const std::string& file,
                                    Diagnostics& diagnostics) {
  try {
    return parse(text);
  } catch (const SyntaxError& error) {
    diagnostics.error({file, error.line}, error.what(), error.remedy);
    return std::nullopt;
  }
}

}  // namespace millrace::topo
