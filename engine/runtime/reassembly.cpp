#include "engine/runtime/reassembly.h"

#include "engine/runtime/control.h"

namespace millrace::runtime {

FramePtr Reassembly::add(const Frame& piece) {
  const uint32_t whole_bytes = envelope_of(piece).whole_bytes;
  if (whole_bytes > max_bytes_) throw ProtocolError("a fragment of something too large");
  if (!whole_) whole_.reset(allocate_frame(whole_bytes));
  const Bytes body = body_of(piece);
  if (whole_bytes != whole_->capacity || body.size() > whole_bytes - whole_->size) {
    throw ProtocolError("fragments that do not fit together");
  }
  copy_bytes(whole_->data + whole_->size, body.data(), body.size());
  whole_->size += static_cast<uint32_t>(body.size());
  return whole_->size == whole_bytes ? std::move(whole_) : nullptr;
}

}  // namespace millrace::runtime
