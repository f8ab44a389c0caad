#include "alloc/frame.h"

#include <new>

namespace millrace {

Frame* allocate_frame(size_t capacity) {
  constexpr size_t kDataOffset = sizeof(Frame) + kFrameHeadroom;
  auto* const memory =
      static_cast<std::byte*>(::operator new(kDataOffset + capacity + kFrameTailroom));
  return new (memory)
      Frame{.data = memory + kDataOffset, .capacity = static_cast<uint32_t>(capacity)};
}

void release(Frame* frame) {
  if (frame->pool != nullptr) {
    frame->pool->release(frame);
  } else {
    ::operator delete(frame);
  }
}

}  // namespace millrace
