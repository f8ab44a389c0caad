// The value of a Kafka record in the format `tuple`.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "alloc/codec.h"

namespace millrace::channel {

inline constexpr char kTupleRecordVersion = 1;

inline void make_tuple_record(Bytes payload, std::string& record) {
  record.assign(1, kTupleRecordVersion).append(as_text(payload));
}

/// Throws std::runtime_error.
inline std::string_view payload_of_tuple_record(std::string_view record, size_t fields) {
  if (!record.starts_with(kTupleRecordVersion) ||
      validate_payload(as_bytes(record.substr(1))) != fields)
    throw std::runtime_error("it is no tuple with this channel's fields");
  return record.substr(1);
}

}  // namespace millrace::channel
