#include "engine/components/files/torn_record.h"

#include <algorithm>

namespace millrace::components {
namespace {

uint64_t after_last_newline(uint64_t file_bytes, const ReadAt& read_at, std::string& block) {
  for (uint64_t at = file_bytes; at > 0;) {
    block.resize(std::min(block.size(), at));
    at -= block.size();
    read_at(at, block);
    if (const size_t newline = block.rfind('\n'); newline != std::string::npos) {
      return at + newline + 1;
    }
  }
  return 0;
}

// A doubled quote leaves the quoted state and enters it again, so it needs no case of its own.
uint64_t after_last_unquoted_newline(uint64_t file_bytes, const ReadAt& read_at,
                                     std::string& block) {
  uint64_t whole = 0;
  bool quoted = false;
  for (uint64_t at = 0; at < file_bytes;) {
    block.resize(std::min(block.size(), file_bytes - at));
    read_at(at, block);
    for (const char character : block) {
      ++at;
      quoted = quoted != (character == '"');
      if (character == '\n' && !quoted) whole = at;
    }
  }
  return whole;
}

}  // namespace

uint64_t whole_records_bytes(Format format, uint64_t file_bytes, const ReadAt& read_at,
                             size_t block_bytes) {
  std::string block(block_bytes, '\0');
  return format == Format::csv ? after_last_unquoted_newline(file_bytes, read_at, block)
                               : after_last_newline(file_bytes, read_at, block);
}

}  // namespace millrace::components
