#include "engine/components/lua/compiler.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "engine/components/lua/hints.h"
#include "engine/components/lua/numbers.h"
#include "engine/components/lua/stack.h"

namespace millrace::components::lua {
namespace {

using Kind = Source::Kind;

constexpr size_t kMaxFieldsUsed = 150;  // A Lua function has room for 200 local variables.

std::string_view text_of(std::span<const Token> tokens, size_t index) {
  return index < tokens.size() ? tokens[index].text : "";
}

bool is_member(std::span<const Token> tokens, size_t index) {
  return text_of(tokens, index - 1) == "." || text_of(tokens, index - 1) == ":";
}

/// Without these, no instruction runs twice.
bool can_loop(std::span<const Token> tokens) {
  return std::ranges::any_of(tokens, [](const Token& token) {
    const std::string_view word = token.text;
    return word == "while" || word == "for" || word == "repeat" || word == "goto" ||
           word == "function";
  });
}

/// Whether it is written as an integer, and a Lua number may not hold it.
bool is_wide_literal(std::string_view text) {
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  text.remove_prefix(is_hex ? 2 : 0);
  int64_t integer = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), integer, is_hex ? 16 : 10);
  return end == text.end() && (error != std::errc{} || integer >= kFirstWideInteger);
}

std::vector<std::string> keys_of(lua_State* state) {
  std::vector<std::string> keys;
  for (lua_pushnil(state); lua_next(state, -2) != 0; lua_pop(state, 1)) {
    keys.emplace_back(text_at(state, -2));
  }
  return keys;
}

std::string as_statements(Kind kind, const std::string& text) {
  return kind == Kind::expression ? fmt::format("return ({}\n)", text) : text;
}

}  // namespace

std::span<const std::string> permissions(const Options& options) {
  return options.has("allow") ? options.list("allow") : std::span<const std::string>();
}

Compiler::Compiler(const Options& options, Fields fields, Diagnostics& found)
    : fields_(std::move(fields)), found_(found) {
  luaL_openlibs(state_.get());
  luaJIT_setmode(state_.get(), 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
  learn_built_ins(options);
  if (options.has("script")) built_ins_.emplace("emit");
  if (!options.has("init")) return;
  const std::string& text = options.text("init");
  for (const Token& token : tokens_of(text)) words_of_init_.emplace(token.text);
  init_ = compile({Kind::init, "init", text, options.where("init")});
  is_init_broken_ = init_->code.empty();
}

void Compiler::learn_built_ins(const Options& options) {
  const Sandbox sandbox("", permissions(options), kMiB);
  lua_State* const state = sandbox.state();
  lua_pushvalue(state, LUA_GLOBALSINDEX);
  for (const std::string& name : keys_of(state)) {
    built_ins_.insert(name);
    lua_getglobal(state, name.c_str());
    if (lua_istable(state, -1) && name != "_G") {
      for (const std::string& key : keys_of(state))
        built_ins_.insert(fmt::format("{}.{}", name, key));
    }
    lua_pop(state, 1);
  }
}

Chunk Compiler::compile(const Source& source) {
  Chunk chunk{source.label};
  lua_settop(state_.get(), 0);
  if (source.text.size() > kMaxCodeBytes) {
    report(source, 1, "the code is over 256 KiB", "split it among several bolts");
    return chunk;
  }
  const std::vector<Token> tokens = tokens_of(source.text);
  // Only a single expression parses both with and without parentheses round it.
  const char* const opening = source.kind == Kind::expression ? "return " : "";
  if (!parses(source, opening + source.text, tokens)) return chunk;
  Parameters parameters;
  const std::string body =
      as_statements(source.kind, with_quoted_fields(source, tokens, parameters));
  if (!parses(source, body, tokens)) return chunk;
  check_numbers(source, tokens);

  const std::vector<GlobalUse> uses = global_uses(state_.get());
  for (const GlobalUse& use : uses) {
    if (use.is_assignment && source.kind == Kind::init) defined_.insert(use.name);
  }
  Names libraries;
  for (const GlobalUse& use : uses) {
    resolve(source, use, parameters);
    const bool is_field = source.kind != Kind::init && position_of(use.name);
    if (!is_field && !defined_.contains(use.name) && use.name != "_G") libraries.insert(use.name);
  }
  check_members(source, tokens, libraries);
  chunk.can_loop = can_loop(tokens);
  if (source.kind == Kind::init) {
    chunk.code = body + "\n";
    return chunk;
  }

  std::vector<std::string> names;
  for (const auto& [position, name] : parameters) {
    chunk.positions.push_back(position);
    names.push_back(name);
  }
  if (names.size() > kMaxFieldsUsed) {
    report(source, 1, "it uses over 150 fields", "split it among several bolts");
    return chunk;
  }
  const bool is_one_name = tokens.size() == 1 || (tokens.size() == 4 && tokens[0].text == "field");
  if (is_one_name && names.size() == 1) chunk.copies = chunk.positions.front();
  chunk.code = fmt::format("return function({}) {}\nend", fmt::join(names, ", "), body);
  parses(source, chunk.code, tokens);
  return chunk;
}

void Compiler::report(const Source& source, int line, const std::string& problem,
                      std::string remedy) {
  // Text of several lines is a block, which begins on the line after its key.
  const auto breaks = static_cast<int>(std::ranges::count(source.text, '\n'));
  const int lines = breaks + (source.text.ends_with('\n') ? 0 : 1);
  Location where = source.where;
  if (where.file.ends_with(".lua")) {
    where.line = std::min(line, lines);  // The whole file is the text.
  } else if (breaks > 0 && where.line > 0 && !source.is_entry) {
    where.line += std::min(line, lines);
  }
  found_.error(where, fmt::format("in `{}`: {}", source.label, problem), std::move(remedy));
}

bool Compiler::parses(const Source& source, const std::string& code,
                      std::span<const Token> tokens) {
  if (load(state_.get(), code, "")) return true;
  std::string_view message = text_at(state_.get(), -1);
  int line = 1;
  if (message.starts_with(':')) {
    std::from_chars(message.begin() + 1, message.end(), line);
    message.remove_prefix(message.find(' ') + 1);
  }
  const char* const general =
      source.kind == Kind::expression ? "write one Lua expression" : "write Lua statements";
  report(source, line, std::string(message.substr(0, 200)),
         syntax_hint(message, line, tokens).value_or(general));
  return false;
}

void Compiler::check_numbers(const Source& source, std::span<const Token> tokens) {
  for (const Token& token : tokens) {
    if (token.kind != Token::Kind::number) continue;
    // LuaJIT's suffixes LL, ULL and i make FFI data, which must all be ours.
    const std::string_view digits = token.text.substr(0, token.text.find_first_of("LlUuIi"));
    if (digits != token.text) {
      report(source, token.line, fmt::format("the number {} has a suffix", in_quotes(token.text)),
             fmt::format("write int(\"{}\")", digits));
    } else if (is_wide_literal(digits)) {
      report(source, token.line, fmt::format("Lua would round the number {}", in_quotes(digits)),
             "write int(\"DIGITS\") for an exact integer, or add .0 for a double");
    }
  }
}

void Compiler::check_members(const Source& source, std::span<const Token> tokens,
                             const Names& libraries) {
  for (size_t i = 0; i + 2 < tokens.size(); ++i) {
    if (tokens[i + 1].text != "." || is_member(tokens, i)) continue;
    if (!libraries.contains(tokens[i].text) || !built_ins_.contains(tokens[i].text)) continue;
    const std::string prefix = fmt::format("{}.", tokens[i].text);
    const std::string name = fmt::format("{}{}", prefix, tokens[i + 2].text);
    if (text_of(tokens, i - 1) == "function" || text_of(tokens, i + 3) == "=")
      built_ins_.insert(name);
    if (built_ins_.contains(name) || is_init_broken_) continue;
    std::vector<std::string> members;
    std::ranges::copy_if(built_ins_, std::back_inserter(members),
                         [&](const std::string& known) { return known.starts_with(prefix); });
    report(source, tokens[i].line, fmt::format("unknown name {}", in_quotes(name)),
           name_hint(name).value_or(topo::suggest(name, members)));
  }
}

/// Replaces each `field("NAME")` with the name of a parameter, and leaves all lines where they are.
std::string Compiler::with_quoted_fields(const Source& source, std::span<const Token> tokens,
                                         Parameters& parameters) {
  if (source.kind == Kind::init) return source.text;
  std::string text;
  const char* copied = source.text.data();
  for (size_t i = 0; i + 3 < tokens.size(); ++i) {
    if (tokens[i].text != "field" || is_member(tokens, i) || tokens[i + 1].text != "(" ||
        tokens[i + 2].kind != Token::Kind::string || tokens[i + 3].text != ")") {
      continue;
    }
    run_trusted(state_.get(), fmt::format("return {}", tokens[i + 2].text), 0);  // Only a literal.
    const std::string name(text_at(state_.get(), -1));
    lua_pop(state_.get(), 1);
    const std::optional<size_t> position = position_of(name);
    if (!position) {
      report(source, tokens[i].line, fmt::format("unknown field {}", in_quotes(name)),
             topo::suggest(name, fields_));
    }
    const size_t used = position.value_or(0);
    text.append(copied, tokens[i].text.data());
    text += parameters.emplace(used, fmt::format("_field_{}", used + 1)).first->second;
    text.append(tokens[i + 3].line - tokens[i].line, '\n').append(" ");
    copied = tokens[i + 3].text.data() + 1;
  }
  return text.append(copied, source.text.data() + source.text.size());
}

void Compiler::resolve(const Source& source, const GlobalUse& use, Parameters& parameters) {
  const std::string& name = use.name;
  const auto problem = [&](std::string_view text, std::string remedy) {
    report(source, use.line, fmt::format(fmt::runtime(text), in_quotes(name)), std::move(remedy));
  };
  if (std::ranges::count(parameters, name, &Parameters::value_type::second) != 0) return;
  if (const auto position = position_of(name); position && source.kind != Kind::init) {
    if (defined_.contains(name))
      problem("{} is a field, and `init` sets it too", "rename that one");
    if (!parameters.emplace(*position, name).second) {
      problem("{} is used both by name and through field()", "use one of the two");
    }
  } else if (defined_.contains(name) || is_init_broken_) {
    return;
  } else if (use.is_assignment) {
    problem("assignment to {}, which is not declared",
            "write `local` before it, or give it a first value in `init`");
  } else if (!built_ins_.contains(name)) {
    problem("unknown name {}", remedy_for_unknown(source, name));
  }
}

std::string Compiler::remedy_for_unknown(const Source& source, const std::string& name) const {
  if (auto hint = name_hint(name)) return *hint;
  if (position_of(name)) return "`init` sees no fields: pass it to the function as an argument";
  if (source.kind != Kind::init && words_of_init_.contains(name)) {
    return "to share it from `init`, set it there without `local`";
  }
  Fields own(defined_.begin(), defined_.end());
  if (source.kind != Kind::init) own.insert(own.begin(), fields_.begin(), fields_.end());
  Fields built_ins(built_ins_.begin(), built_ins_.end());
  std::optional<std::string> near = topo::nearest(name, own);
  if (near && tokens_of(*near).size() > 1) return fmt::format("did you mean field(\"{}\")?", *near);
  if (!near) near = topo::nearest(name, built_ins);
  if (near) return fmt::format("did you mean {}?", in_quotes(*near));
  return own.empty() ? "set it first" : topo::suggest(name, own) + ", or put text in quotes";
}

std::optional<size_t> Compiler::position_of(std::string_view field) const {
  const auto found = std::ranges::find(fields_, field);
  return found == fields_.end() ? std::nullopt : std::optional<size_t>(found - fields_.begin());
}

}  // namespace millrace::components::lua
