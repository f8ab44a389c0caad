// From a finished file to its events.
#pragma once

#include <memory>

#include "engine/base/files.h"
#include "engine/components/flume/base/declare.h"
#include "engine/components/flume/base/event.h"

namespace millrace::flume {

/// Reads one file. Calls throw std::runtime_error for one that cannot be read, or read on.
class Deserializer {
 public:
  virtual ~Deserializer() = default;

  /// Appends the events of the piece at `offset`, a position as Flume's tracker has it, and returns
  /// the next. Nothing at the end.
  virtual std::optional<uint64_t> read(uint64_t offset, Headers& headers, EventBatch& to) = 0;
};

struct OpenFile {
  FileDescriptor descriptor;
  std::string path;
};

OptionSpecs deserializer_options();
/// It reads nothing yet. Throws OptionError.
std::unique_ptr<Deserializer> make_deserializer(const Options& options, const OpenFile& file);

}  // namespace millrace::flume
