#include "engine/components/lua/lexer.h"

#include <algorithm>
#include <string>

namespace millrace::components::lua {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// LuaJIT takes any byte outside ASCII for a letter.
bool is_in_word(char letter) {
  const int lower = letter | 0x20;
  return is_digit(letter) || letter == '_' || (lower >= 'a' && lower <= 'z') ||
         static_cast<uint8_t>(letter) >= 0x80;
}

/// Of the [==[...]==] that `text` begins with, or else 0.
size_t long_bracket_size(std::string_view text) {
  if (!text.starts_with('[')) return 0;
  const size_t second = text.find_first_not_of('=', 1);
  if (second == kNowhere || text[second] != '[') return 0;
  std::string closer(second + 1, '=');
  closer.front() = closer.back() = ']';
  const size_t end = text.find(closer, second + 1);
  return end == kNowhere ? text.size() : end + closer.size();
}

/// Of the white space or comment that `text` begins with.
size_t gap_size(std::string_view text) {
  if (!text.starts_with("--")) return std::min(text.size(), text.find_first_not_of(" \t\r\n\v\f"));
  if (const size_t size = long_bracket_size(text.substr(2))) return 2 + size;
  return std::min(text.size(), text.find_first_of("\r\n"));
}

size_t quoted_size(std::string_view text) {
  size_t at = 1;
  while (at < text.size() && text[at] != text[0]) at += text[at] == '\\' ? 2 : 1;
  return std::min(text.size(), at + 1);
}

size_t number_size(std::string_view text) {
  const char exponent = text.starts_with("0x") || text.starts_with("0X") ? 'p' : 'e';
  size_t at = 1;
  for (; at < text.size(); ++at) {
    const bool is_sign = (text[at] == '-' || text[at] == '+') && (text[at - 1] | 0x20) == exponent;
    if (!is_in_word(text[at]) && text[at] != '.' && !is_sign) break;
  }
  return at;
}

Token first_token(std::string_view text, int line) {
  const auto token = [&](Token::Kind kind, size_t size) {
    return Token{kind, text.substr(0, size), line};
  };
  if (is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1]))) {
    return token(Token::Kind::number, number_size(text));
  }
  if (is_in_word(text[0])) {
    return token(Token::Kind::word, std::ranges::find_if_not(text, is_in_word) - text.begin());
  }
  if (text[0] == '"' || text[0] == '\'') return token(Token::Kind::string, quoted_size(text));
  if (const size_t size = long_bracket_size(text)) return token(Token::Kind::string, size);
  // Those of other languages too, so that they can be pointed out.
  for (const std::string_view symbol : {"...", "===", "..", "==", "~=", "<=", ">=", "::", "!=",
                                        "<>", "&&", "||", "+=", "-=", "//"}) {
    if (text.starts_with(symbol)) return token(Token::Kind::symbol, symbol.size());
  }
  return token(Token::Kind::symbol, 1);
}

}  // namespace

std::vector<Token> tokens_of(std::string_view code) {
  std::vector<Token> tokens;
  int line = 1;
  while (!code.empty()) {
    size_t size = gap_size(code);
    if (size == 0) size = tokens.emplace_back(first_token(code, line)).text.size();
    line += static_cast<int>(std::ranges::count(code.substr(0, size), '\n'));
    code.remove_prefix(size);
  }
  return tokens;
}

}  // namespace millrace::components::lua
