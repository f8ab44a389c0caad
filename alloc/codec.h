// The tuple encoding: tagged values, back to back. It depends on no plan and no schema.
// docs/formats.md gives the bytes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "alloc/bytes.h"
#include "alloc/value.h"

namespace millrace {

/// The most data that one tuple carries.
inline constexpr size_t kMaxTupleBytes = 16 * kMiB;
/// Leaves room for tags and lengths, so that a field of exactly kMaxTupleBytes fits.
inline constexpr size_t kMaxPayloadBytes = kMaxTupleBytes + 8 * kKiB;
inline constexpr int kMaxNesting = 32;

/// Strings are handled inline, because most fields on a hot path are strings.
struct Codec {
  static constexpr uint8_t kShortString = 0x80;  // The tag's low bits are the length.
  static constexpr size_t kMaxShortString = 0x7f;
  static constexpr size_t kContainerHeaderBytes = 8;  // Bytes of items, then their count.

  /// Throws LimitError past kMaxNesting.
  static size_t size(const Value& value) {
    return is_short_string(value) ? 1 + value.size_ : general_size(value, 0);
  }

  /// Writes exactly size(value) bytes, and returns the byte after them.
  static std::byte* encode(const Value& value, std::byte* to) {
    if (!is_short_string(value)) return general_encode(value, to);
    *to = static_cast<std::byte>(kShortString | value.size_);
    return copy_bytes(to + 1, value.data_, value.size_);
  }

  /// Reads the value at `from` in place and steps over it. The bytes must be valid.
  static Value decode(const std::byte*& from) {
    const auto tag = static_cast<uint8_t>(*from);
    if (tag < kShortString) return general_decode(from);
    const Bytes text(from + 1, tag & kMaxShortString);
    from += 1 + text.size();
    return {Type::string, text};
  }

 private:
  static bool is_short_string(const Value& value) {
    return value.type_ == Type::string && value.size_ <= kMaxShortString;
  }
  static size_t general_size(const Value& value, int depth);
  static std::byte* general_encode(const Value& value, std::byte* to);
  static std::byte* encode_container(const Value& value, std::byte* to);
  static Value general_decode(const std::byte*& from);
};

[[noreturn]] void throw_oversized_tuple(size_t bytes);

/// Throws LimitError for a tuple past the limits.
inline size_t payload_size(Values values) {
  size_t size = 0;
  for (const Value& value : values) size += Codec::size(value);
  if (size > kMaxPayloadBytes) throw_oversized_tuple(size);
  return size;
}

inline std::byte* encode_payload(Values values, std::byte* to) {
  for (const Value& value : values) to = Codec::encode(value, to);
  return to;
}

/// Appends the encoding of `values`.
void append_payload(Values values, std::string& to);

/// Replaces `values` with views of a valid payload's fields.
void decode_payload(Bytes payload, std::vector<Value>& values);

/// The bounds check for bytes from a wire or a disk: the number of fields, or nothing if malformed.
std::optional<size_t> validate_payload(Bytes payload);

}  // namespace millrace
