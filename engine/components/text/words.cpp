#include "engine/components/text/words.h"

#include <immintrin.h>

#include <array>

namespace millrace::components {
namespace {

constexpr size_t kSseBytes = sizeof(__m128i);
constexpr size_t kAvxBytes = sizeof(__m256i);

// No two white space characters share their low four bits, so a byte is white space exactly if it
// finds itself in this table.
__m128i spaces_by_low_bits() {
  return _mm_setr_epi8(' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', '\v', '\f', '\r', 0, 0);
}

uint64_t mask_of_16(const char* from) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  const __m128i spaces = _mm_cmpeq_epi8(_mm_shuffle_epi8(spaces_by_low_bits(), bytes), bytes);
  return static_cast<uint16_t>(~_mm_movemask_epi8(spaces));
}

[[gnu::target("avx2")]] uint64_t mask_of_32(const char* from) {
  const __m256i table = _mm256_broadcastsi128_si256(spaces_by_low_bits());
  const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  const __m256i spaces = _mm256_cmpeq_epi8(_mm256_shuffle_epi8(table, bytes), bytes);
  return static_cast<uint32_t>(~_mm256_movemask_epi8(spaces));
}

[[gnu::target("avx2")]] uint64_t mask_of_32_to_64(std::string_view text) {
  const size_t last = text.size() - kAvxBytes;
  return mask_of_32(text.data()) | mask_of_32(text.data() + last) << last;
}

}  // namespace

uint64_t word_mask_sse(std::string_view text) {
  if (text.size() < kSseBytes) {
    std::array<char, kSseBytes> padded{};
    padded.fill(' ');
    std::ranges::copy(text, padded.begin());
    return mask_of_16(padded.data());
  }
  const size_t last = text.size() - kSseBytes;  // This load may overlap the one before it.
  uint64_t mask = mask_of_16(text.data() + last) << last;
  for (size_t at = 0; at < last; at += kSseBytes) mask |= mask_of_16(text.data() + at) << at;
  return mask;
}

uint64_t word_mask_avx2(std::string_view text) {
  return text.size() < kAvxBytes ? word_mask_sse(text) : mask_of_32_to_64(text);
}

WordMask best_word_mask() {
  return __builtin_cpu_supports("avx2") ? word_mask_avx2 : word_mask_sse;
}

}  // namespace millrace::components
