// A record is a tuple's payload behind its length, the same in memory and on disk.
#pragma once

#include "alloc/bytes.h"

namespace millrace::channel {

inline constexpr size_t kRecordHeaderBytes = sizeof(uint32_t);

inline size_t record_size(Bytes payload) { return kRecordHeaderBytes + payload.size(); }

/// Returns the byte after the record.
inline std::byte* write_record(std::byte* to, Bytes payload) {
  to = store(to, static_cast<uint32_t>(payload.size()));
  return copy_bytes(to, payload.data(), payload.size());
}

/// Returns the payload of the record at `from`, which must be valid, and steps over it.
inline Bytes read_record(const std::byte*& from) {
  const Bytes payload(from + kRecordHeaderBytes, load<uint32_t>(from));
  from += record_size(payload);
  return payload;
}

}  // namespace millrace::channel
