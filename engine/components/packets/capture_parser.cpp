#include "engine/components/packets/capture_parser.h"

#include <fmt/core.h>
#include <pcap/pcap.h>
#include <stdio_ext.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

namespace millrace::components::packets {
namespace {

constexpr uint32_t kMicrosecondMagic = 0xA1B2C3D4;
constexpr uint32_t kNanosecondMagic = 0xA1B23C4D;
constexpr uint32_t kModifiedMagic = 0xA1B2CD34;  // Its records have longer headers.
constexpr size_t kFileHeaderBytes = 24;
constexpr uint32_t kSectionBlock = 0x0A0D0D0A;
constexpr uint32_t kInterfaceBlock = 1;
constexpr uint32_t kByteOrderMagic = 0x1A2B3C4D;
constexpr size_t kLeastBlockBytes = 12;
/// libpcap's own limit.
constexpr size_t kMaxRecordBytes = 16 * kMiB;

CaptureError not_a_capture() {
  return {"is not a pcap or pcapng capture", "make one with `tcpdump -w FILE`"};
}

LinkType link_type_of(int type) {
  switch (type) {
    case DLT_EN10MB:
      return LinkType::ethernet;
    case DLT_LINUX_SLL:
      return LinkType::linux_cooked;
    case DLT_LINUX_SLL2:
      return LinkType::linux_cooked_2;
    case DLT_RAW:
    case DLT_IPV4:
    case DLT_IPV6:
      return LinkType::raw_ip;
    case DLT_NULL:
    case DLT_LOOP:
      return LinkType::loopback;
    default:
      const char* const name = pcap_datalink_val_to_name(type);
      throw CaptureError(
          fmt::format("has the link type {}", name != nullptr ? name : std::to_string(type)),
          "capture Ethernet, Linux cooked (`-i any`), raw IP or loopback frames");
  }
}

/// `time` holds nanoseconds in the place of microseconds.
Duration timestamp_of(const timeval& time, bool has_32_bit_seconds) {
  constexpr int64_t kLastSecond = 9'000'000'000;
  // Some versions of libpcap take those for signed, which ends in 2038.
  const int64_t seconds = has_32_bit_seconds ? static_cast<uint32_t>(time.tv_sec) : time.tv_sec;
  return std::chrono::seconds(std::clamp<int64_t>(seconds, 0, kLastSecond)) +
         Duration(std::clamp<int64_t>(time.tv_usec, 0, 999'999'999));
}

}  // namespace

CaptureParser::~CaptureParser() {
  if (handle_ != nullptr) pcap_close(handle_);
}

void CaptureParser::add(Bytes bytes) {
  buffer_.erase(0, supplied_);
  whole_ -= std::exchange(supplied_, 0);
  buffer_ += as_text(bytes);
}

std::optional<CapturedFrame> CaptureParser::next() {
  find_whole_records();
  if (handle_ == nullptr && has_header_) open();
  if (handle_ != nullptr) {
    pcap_pkthdr* header = nullptr;
    const u_char* data = nullptr;
    const int outcome = pcap_next_ex(handle_, &header, &data);
    if (outcome == 1) {
      ++frames_read_;
      return CapturedFrame{link_, std::as_bytes(std::span(data, header->caplen)), header->len,
                           timestamp_of(header->ts, format_ == Format::pcap)};
    }
    if (outcome != PCAP_ERROR_BREAK) throw_damaged(pcap_geterr(handle_));
    clearerr(pcap_file(handle_));
  }
  if (!damage_.empty()) throw_damaged(damage_);
  return std::nullopt;
}

size_t CaptureParser::finish() const {
  if (has_header_ || buffer_.empty()) return buffer_.size() - whole_;
  if (format_ == Format::unknown) throw not_a_capture();
  // A pcapng file with no packets needs no interface.
  if (whole_ == buffer_.size()) return 0;
  throw CaptureError("is cut off in its header", "copy or capture it again");
}

void CaptureParser::find_whole_records() {
  if (format_ == Format::unknown) read_magic();
  while (format_ != Format::unknown && damage_.empty()) {
    const Bytes rest = as_bytes(buffer_).subspan(whole_);
    const std::optional<size_t> size = size_of_record(rest);
    if (!size || *size > rest.size()) return;
    whole_ += *size;
    has_header_ = has_header_ || format_ == Format::pcap || word_at(rest, 0) == kInterfaceBlock;
    if (!has_header_ && whole_ > kMaxRecordBytes) damage_ = "it describes no interface";
  }
}

void CaptureParser::read_magic() {
  if (buffer_.size() < kLeastBlockBytes) return;
  const Bytes head = as_bytes(buffer_);
  for (const bool is_swapped : {false, true}) {
    is_swapped_ = is_swapped;
    const uint32_t magic = word_at(head, 0);
    if (magic == kSectionBlock && word_at(head, 8) == kByteOrderMagic) {
      format_ = Format::pcapng;
      return;
    }
    if (magic == kMicrosecondMagic || magic == kNanosecondMagic || magic == kModifiedMagic) {
      // In others, libpcap may take a record's two lengths the other way round.
      if (word_at(head, 4) != (is_swapped ? 0x0002'0004U : 0x0004'0002U)) {
        throw CaptureError("is not of pcap version 2.4", "convert it with `tcpdump -r OLD -w NEW`");
      }
      format_ = Format::pcap;
      record_header_bytes_ = magic == kModifiedMagic ? 24 : 16;
      return;
    }
  }
  throw not_a_capture();
}

std::optional<size_t> CaptureParser::size_of_record(Bytes rest) {
  if (format_ == Format::pcap && !has_header_) return kFileHeaderBytes;
  if (rest.size() < kLeastBlockBytes) return std::nullopt;
  const size_t size =
      format_ == Format::pcap ? record_header_bytes_ + word_at(rest, 8) : word_at(rest, 4);
  if (size >= kLeastBlockBytes && size <= kMaxRecordBytes) return size;
  damage_ = fmt::format("a record claims to have {} bytes", size);
  return std::nullopt;
}

uint32_t CaptureParser::word_at(Bytes bytes, size_t offset) const {
  const auto word = load<uint32_t>(&bytes[offset]);
  return is_swapped_ ? __builtin_bswap32(word) : word;
}

void CaptureParser::open() {
  cookie_io_functions_t functions{};
  functions.read = [](void* self, char* into, size_t size) {
    const MutableBytes space = std::as_writable_bytes(std::span(into, size));
    return static_cast<ssize_t>(static_cast<CaptureParser*>(self)->supply(space));
  };
  FILE* const file = fopencookie(this, "r", functions);
  if (file == nullptr) throw std::bad_alloc();
  __fsetlocking(file, FSETLOCKING_BYCALLER);
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  handle_ =
      pcap_fopen_offline_with_tstamp_precision(file, PCAP_TSTAMP_PRECISION_NANO, error.data());
  if (handle_ == nullptr) {
    static_cast<void>(fclose(file));
    throw_damaged(error.data());
  }
  link_ = link_type_of(pcap_datalink(handle_));
}

size_t CaptureParser::supply(MutableBytes into) {
  const size_t size = std::min(into.size(), whole_ - supplied_);
  copy_bytes(into.data(), as_bytes(buffer_).data() + supplied_, size);
  supplied_ += size;
  return size;
}

void CaptureParser::throw_damaged(std::string_view cause) const {
  throw CaptureError(fmt::format("cannot be read after {} packets: {}", frames_read_, cause),
                     "copy or capture it again, from one interface");
}

}  // namespace millrace::components::packets
