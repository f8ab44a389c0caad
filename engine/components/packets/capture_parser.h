#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "engine/components/packets/link_layers.h"

struct pcap;

namespace millrace::components::packets {

struct CaptureError : std::runtime_error {
  CaptureError(const std::string& problem, std::string remedy)
      : std::runtime_error(problem), remedy(std::move(remedy)) {}

  std::string remedy;
};

struct CapturedFrame {
  LinkType link = LinkType::ethernet;
  Bytes bytes;
  size_t original_bytes = 0;
  Duration timestamp{};  // Since the Unix epoch.
};

/// Reads one pcap or pcapng file from pieces of any size, and does no I/O.
///
/// libpcap reads from a FILE and cannot wait in the middle of a record. So it gets a FILE in memory
/// that ends after the last whole record, and grows.
class CaptureParser {
 public:
  CaptureParser() = default;
  CaptureParser(const CaptureParser&) = delete;
  CaptureParser& operator=(const CaptureParser&) = delete;
  ~CaptureParser();

  /// Call it only when next() has run out.
  void add(Bytes bytes);
  /// It lasts until the next call. Nothing if that needs more input. Throws CaptureError.
  std::optional<CapturedFrame> next();
  /// Call it at the end of the file, once next() has run out. Returns the bytes of a last record
  /// that is not whole. Throws CaptureError if the file never got past its header.
  size_t finish() const;

  uint64_t frames_read() const { return frames_read_; }

 private:
  enum class Format : uint8_t { unknown, pcap, pcapng };

  void find_whole_records();
  void read_magic();
  std::optional<size_t> size_of_record(Bytes rest);
  uint32_t word_at(Bytes bytes, size_t offset) const;
  void open();
  size_t supply(MutableBytes into);
  [[noreturn]] void throw_damaged(std::string_view cause) const;

  std::string buffer_;
  size_t supplied_ = 0;  // Of `buffer_`, to libpcap.
  size_t whole_ = 0;     // Of `buffer_`, up to the end of a record.
  Format format_ = Format::unknown;
  bool is_swapped_ = false;
  size_t record_header_bytes_ = 0;
  bool has_header_ = false;  // All that libpcap reads to open it is whole.
  std::string damage_;       // What is wrong at `whole_`.
  ::pcap* handle_ = nullptr;
  LinkType link_ = LinkType::ethernet;
  uint64_t frames_read_ = 0;
};

}  // namespace millrace::components::packets
