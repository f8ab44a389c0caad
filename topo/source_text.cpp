#include "topo/source_text.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "topo/paths.h"
#include "topo/text.h"

namespace millrace::topo {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kSaveAsUtf8 = "save the file as UTF-8 text";

/// By its BOM, or else by the zero bytes of a first character that is ASCII.
const char* wide_encoding(std::string_view bytes) {
  if (bytes.size() < 4) return nullptr;
  if (bytes.starts_with("\0\0"sv)) return "UTF-32BE";
  if (bytes.substr(2).starts_with("\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\xfe\xff") || bytes[0] == '\0') return "UTF-16BE";
  if (bytes.starts_with("\xff\xfe") || bytes[1] == '\0') return "UTF-16LE";
  return nullptr;
}

/// Where the input stops making sense, the result ends with a byte that is not UTF-8.
std::string to_utf8(std::string bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return "\xff";
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  if (in_left > 0) text += '\xff';
  return text;
}

bool is_control(char c) { return (c >= 0 && c < ' ' && c != '\t' && c != '\n') || c == '\x7f'; }

}  // namespace

std::optional<std::string> read_source_file(const std::string& path, Diagnostics& diagnostics) {
  const auto close = [](FILE* file) { static_cast<void>(std::fclose(file)); };
  std::string bytes(kMaxFileBytes + 1, '\0');
  const std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  if (file) bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  if (file && std::ferror(file.get()) == 0) return bytes;
  const int error = errno;
  diagnostics.error(
      {path, 0}, "cannot read it: " + std::generic_category().message(error),
      error == ENOENT ? suggest_path(path) : "name a topology file that you can read");
  return std::nullopt;
}

std::optional<std::string> decode_source(std::string_view bytes, const std::string& file,
                                         Diagnostics& diagnostics) {
  if (bytes.size() > kMaxFileBytes) {
    diagnostics.error({file, 0}, fmt::format("the file is larger than {} MiB", kMaxFileBytes >> 20),
                      "name a topology here, and its input with --set");
    return std::nullopt;
  }
  return decode_text(bytes, file, diagnostics);
}

std::optional<std::string> decode_text(std::string_view bytes, const std::string& file,
                                       Diagnostics& diagnostics) {
  const char* const encoding = wide_encoding(bytes);
  const std::string converted = encoding == nullptr ? "" : to_utf8(std::string(bytes), encoding);
  std::string_view rest = encoding == nullptr ? bytes : converted;
  while (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());

  std::string text;
  while (!rest.empty()) {
    const size_t length = rest.starts_with("\r\n") ? 2 : utf8_length(rest);
    if (rest.front() == '\r') {
      text += '\n';
    } else if (length > 0 && !is_control(rest.front())) {
      text += rest.substr(0, length);
    } else {
      const Location where{file, 1 + static_cast<int>(std::ranges::count(text, '\n'))};
      diagnostics.error(where,
                        length > 0 ? "stray control character " + in_quotes(rest.substr(0, 1))
                                   : fmt::format("the text is not valid {}",
                                                 encoding == nullptr ? "UTF-8" : encoding),
                        std::string(kSaveAsUtf8));
      return std::nullopt;
    }
    rest.remove_prefix(length);
  }
  return text;
}

}  // namespace millrace::topo
