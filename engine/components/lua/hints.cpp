#include "engine/components/lua/hints.h"

#include <fmt/core.h>

#include <array>

namespace millrace::components::lua {
namespace {

struct Hint {
  std::string_view written;  // Alternatives, each between spaces.
  std::string_view remedy;
};

constexpr auto kSyntaxHints = std::to_array<Hint>({
    {" != <> ", "write `~=` for \"not equal\""},
    {" && & AND ", "write `and`"},
    {" || | OR ", "write `or`"},
    {" ! NOT ", "write `not`"},
    {" === ", "write `==`"},
    {" += -= ", "write it out, as in `x = x + 1`"},
    {" // ", "write `idiv(a, b)` to divide, or `--` to begin a comment"},
    {" ? ", "write `condition and this or that`"},
});

constexpr auto kNameHints = std::to_array<Hint>({
    {" null NULL None ", "write `nil`"},
    {" True TRUE False FALSE ", "write `true` or `false`"},
    {" field ", "write the name in quotes, as in field(\"unit price\")"},
    {" emit ", "only the `script` of a `map` can emit"},
    {" io ", "write `allow: [files]`, or `allow: [process]` for io.popen"},
    {" io.open io.lines io.tmpfile io.type os.remove os.rename os.tmpname ",
     "write `allow: [files]`"},
    {" io.popen os.execute os.getenv ", "write `allow: [process]`"},
    {" io.write io.stdout io.stderr ", "use `print`, which writes to standard error"},
    {" require package module dofile loadfile load loadstring string.dump debug ffi jit coroutine "
     "getfenv setfenv getmetatable setmetatable rawget rawset rawequal newproxy collectgarbage "
     "os.exit ",
     "scripts cannot use it; docs/scripting.md lists what they can"},
});

std::optional<std::string> look_up(std::span<const Hint> hints, std::string_view written) {
  const std::string wanted = fmt::format(" {} ", written);
  for (const Hint& hint : hints) {
    if (hint.written.find(wanted) != std::string_view::npos) return std::string(hint.remedy);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> syntax_hint(std::string_view message, int line,
                                       std::span<const Token> tokens) {
  // What follows is prose, whose words would give false hints.
  if (message.ends_with("near '#'")) return "write `--` to begin a comment";
  for (const Token& token : tokens) {
    if (token.line != line) continue;
    if (auto hint = look_up(kSyntaxHints, token.text)) return hint;
  }
  if (message.ends_with("near '='")) return "write `==` to compare";
  return std::nullopt;
}

std::optional<std::string> name_hint(std::string_view name) { return look_up(kNameHints, name); }

}  // namespace millrace::components::lua
