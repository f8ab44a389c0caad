#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::components {

using Cells = std::span<const std::string_view>;

inline constexpr size_t kMaxColumns = 65'536;

/// Cuts one row into cells, by RFC 4180. It drops the padding outside quotes, and takes a quote
/// within an unquoted cell as text.
class CsvSplitter {
 public:
  enum class Outcome : uint8_t {
    complete,
    open,  // The text ends within quotes.
    text_after_quote,
    too_wide,
  };

  /// A separator of LF leaves the row as one cell.
  void begin(char separator);
  /// `row` has no last line ending. While it is open, call again with more lines added to it.
  Outcome scan(std::string_view row);
  /// Of a complete row. They last as long as its text, and until begin().
  Cells cells() const { return cells_; }
  size_t cells_so_far() const { return spans_.size(); }

 private:
  struct Span {
    size_t begin;
    size_t end;
    bool is_quoted;
  };

  void skip_padding(std::string_view row);
  bool close_quote(std::string_view row);
  void collect(std::string_view row);

  char separator_ = ',';
  size_t at_ = 0;
  size_t cell_begin_ = 0;
  bool is_in_quotes_ = false;
  bool has_escapes_ = false;
  std::vector<Span> spans_;
  std::vector<std::string_view> cells_;
  std::string unescaped_;
};

}  // namespace millrace::components
