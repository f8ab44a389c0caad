#include "net/link/seal.h"

#include <algorithm>

namespace millrace::net::link {
namespace {

Bytes header_of(const Frame& frame) { return {frame.data - kLinkHeaderBytes, kLinkHeaderBytes}; }

uint32_t checksum_of(const Frame& frame) {
  return crc32c({frame.data - kLinkHeaderBytes, kLinkHeaderBytes + frame.size});
}

uint32_t trailer_bytes_for(const LinkSettings& settings, bool is_shared_memory) {
  if (!settings.secret.empty()) return kTagBytes;
  return is_shared_memory ? 0 : kCrcBytes;
}

}  // namespace

Seal::Seal(const LinkSettings& settings, bool is_shared_memory, const Party& from, const Party& to)
    : trailer_bytes_(trailer_bytes_for(settings, is_shared_memory)),
      packets_per_key_log2_(settings.packets_per_key_log2),
      material_(derive<Material>(
          settings.secret.empty() ? as_bytes("no key") : as_bytes(settings.secret),
          bytes_of(std::array{from.salt, to.salt}),
          {as_bytes("millrace 2 session"), bytes_of(from.address), bytes_of(to.address)})) {}

Cipher& Seal::cipher_for(uint64_t number) {
  const uint64_t index = number >> packets_per_key_log2_;
  const bool is_near = index + 1 >= newest_generation_ && index <= newest_generation_ + 1;
  Generation& generation = is_near ? near_[index % near_.size()] : far_;
  if (!generation.cipher || generation.index != index) {
    generation.cipher.emplace(
        derive<Key>(material_.secret, {}, {as_bytes("millrace 2 key"), bytes_of(index)}));
    generation.index = index;
  }
  return *generation.cipher;
}

void Seal::add_trailer(uint64_t number, Frame& frame) {
  if (trailer_bytes_ == kCrcBytes) {
    store(frame.data + frame.size, checksum_of(frame));
  } else {
    newest_generation_ = number >> packets_per_key_log2_;
    cipher_for(number).seal(number, header_of(frame), {frame.data, frame.size});
  }
  frame.size += trailer_bytes_;
}

bool Seal::remove_trailer(uint64_t number, Frame& frame) {
  if (frame.size < trailer_bytes_) return false;
  frame.size -= trailer_bytes_;
  if (trailer_bytes_ == kCrcBytes) {
    return load<uint32_t>(frame.data + frame.size) == checksum_of(frame);
  }
  if (!cipher_for(number).open(number, header_of(frame), {frame.data, frame.size})) return false;
  newest_generation_ = std::max(newest_generation_, number >> packets_per_key_log2_);
  return true;
}

void Seal::recover(const Frame& closed, Frame& copy) {
  copy.size = closed.size - trailer_bytes_;
  if (trailer_bytes_ != kTagBytes) {
    copy_bytes(copy.data, closed.data, copy.size);
    return;
  }
  const uint64_t number = load<SessionHeader>(header_of(closed).data()).number;
  cipher_for(number).recover(number, {closed.data, copy.size}, copy.data);
}

}  // namespace millrace::net::link
