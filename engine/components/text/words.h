// Finding words 64 bytes at a time, with a bit for each byte.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

namespace millrace::components {

inline constexpr size_t kMaskBytes = 64;

/// Bit i is set if `text[i]` exists and is not ASCII white space. Takes at most kMaskBytes, and
/// reads nothing outside them.
using WordMask = uint64_t (*)(std::string_view text);

uint64_t word_mask_sse(std::string_view text);
uint64_t word_mask_avx2(std::string_view text);
/// The widest that this CPU has.
WordMask best_word_mask();

template <typename Visit>
void for_each_word(std::string_view text, WordMask word_mask, const Visit& visit) {
  const size_t width = std::min(text.size(), kMaskBytes);
  const char* carried = nullptr;  // The start of a word that runs on from an earlier block.
  for (size_t at = 0; at < text.size(); at += kMaskBytes) {
    // A short last block is read together with the bytes before it.
    const size_t window = std::min(at, text.size() - width);
    const uint64_t inside = word_mask({text.data() + window, width}) >> (at - window);
    const uint64_t follows = inside << 1U | (carried != nullptr ? 1U : 0U);
    uint64_t starts = inside & ~follows;
    uint64_t ends = ~inside & follows;
    const char* const block = text.data() + at;
    if (carried != nullptr && ends != 0) {
      visit(std::string_view(carried, block + std::countr_zero(ends)));
      ends &= ends - 1;
      carried = nullptr;
    }
    for (; ends != 0; starts &= starts - 1, ends &= ends - 1) {
      visit(std::string_view(block + std::countr_zero(starts), block + std::countr_zero(ends)));
    }
    if (starts != 0) carried = block + std::countr_zero(starts);
  }
  if (carried != nullptr) visit(std::string_view(carried, text.data() + text.size()));
}

}  // namespace millrace::components
