#pragma once

#include "engine/components/packets/layout.h"

namespace millrace::components::packets {

/// Reads the messages of one datagram after another.
class Unpacker {
 public:
  explicit Unpacker(Layout layout) : layout_(std::move(layout)) {}

  /// `datagram` must last until next() returns false.
  void start(Bytes datagram);
  /// Appends the visible fields of the header and of the next good message whose constants match.
  /// False at the end.
  bool next(std::vector<Value>& values);

  /// The first thing that was wrong with this datagram.
  const Problem& problem() const { return problem_; }
  /// Its messages that a constant did not match, or 1 if one of the header's did not.
  uint64_t skipped() const { return skipped_; }

 private:
  std::optional<Bytes> take_message();
  bool is_wanted(const WireRecord& record, Bytes bytes);
  bool append_fields(const WireRecord& record, Bytes bytes, std::vector<Value>& values);
  bool number_message(std::vector<Value>& values, size_t first);
  /// Returns false.
  bool note(std::string_view problem);

  Layout layout_;
  std::vector<Value> header_values_;
  Bytes header_;
  Bytes rest_;
  std::optional<uint64_t> count_;
  uint64_t taken_ = 0;
  uint64_t skipped_ = 0;
  bool is_done_ = true;
  Problem problem_;
};

}  // namespace millrace::components::packets
