#include "engine/api/serializers_bytes.h"

#include <fmt/core.h>

#include <utility>

namespace millrace {
namespace {

std::string too_sparse() {
  return fmt::format("containers would take over {} MiB and {} times its packed size in memory",
                     packing::Allowance::kFreeBytes / kMiB,
                     packing::Allowance::kBytesPerPackedByte);
}

}  // namespace

void Packer::put_long_count(size_t count) {
  if (!std::in_range<uint32_t>(count)) throw_oversized_tuple(count);
  put(static_cast<uint32_t>(count));
}

void Packer::spill(Bytes bytes) {
  if (size() + bytes.size() > kMaxPayloadBytes) throw_oversized_tuple(size() + bytes.size());
  if (to_.spilled_.empty()) {
    to_.spilled_.reserve(2 * Packed::kInlineBytes + bytes.size());
    to_.spilled_ = as_text(to_.bytes());
    to_.inline_size_ = Packed::kInlineBytes;
  }
  to_.spilled_ += as_text(bytes);
}

void Packer::throw_too_sparse() { throw LimitError("an object's " + too_sparse()); }

namespace packing {

void Allowance::spend(size_t bytes) {
  if (!covers(bytes)) throw TypeError("its " + too_sparse());
  left_ -= bytes;
}

void ValuePacker::write(const Value& value) {
  std::array<std::byte, 1 + Codec::kMaxShortString> small;
  if (Codec::size(value) <= small.size()) {
    out_.write_bytes({small.data(), Codec::encode(value, small.data())});
    return;
  }
  out_.put(value.type());
  out_.put(static_cast<uint32_t>(value.as_bytes().size()));
  out_.write_bytes(value.as_bytes());
}

size_t ValuePacker::open(Type container) {
  out_.put(container);
  out_.put(std::array<std::byte, Codec::kContainerHeaderBytes>{});
  return out_.size();
}

void ValuePacker::close(size_t first, size_t count) {
  std::byte* const header = out_.data() + first - Codec::kContainerHeaderBytes;
  store(store(header, static_cast<uint32_t>(out_.size() - first)), static_cast<uint32_t>(count));
}

}  // namespace packing
}  // namespace millrace
