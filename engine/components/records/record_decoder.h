#pragma once

#include <string>
#include <string_view>

#include "engine/api/tuple.h"
#include "engine/components/records/text_decoder.h"

namespace millrace::components {

struct DecodedRecord {
  uint64_t offset = 0;  // Of its first line.
  uint64_t line = 0;
  std::string_view text{};
  Values values{};
  std::string_view error{};  // If not empty, it is a bad record and has no values.
};

/// What follows the lines that a decoder has been given.
enum class Supply : uint8_t {
  flowing,  // More lines or the end, without delay.
  paused,   // The same, but maybe only much later.
  ended,
  stopped,  // Nothing, though the file may go on.
};

/// Makes records of the lines of one file, and does no I/O.
class RecordDecoder {
 public:
  virtual ~RecordDecoder() = default;

  /// Only when next() has returned nothing. The text must last until it does so again.
  virtual void add(const TextLine& line) = 0;
  /// The record lasts until the next call. Throws FatalError if the file is wrong as a whole.
  virtual const DecodedRecord* next(Supply supply) = 0;
};

}  // namespace millrace::components
