#pragma once

#include <optional>

#include "net/link/crypto.h"
#include "net/link/endpoint.h"

namespace millrace::net::link {

/// One end of a session, as its keys depend on it.
struct Party {
  CoreAddress address{};
  Salt salt{};
};

/// Protects the packets of one direction of a session: by encryption under a secret, otherwise by
/// a checksum, which shared memory does without.
class Seal {
 public:
  Seal(const LinkSettings& settings, bool is_shared_memory, const Party& from, const Party& to);

  uint64_t session_id() const { return material_.session_id; }
  uint32_t trailer_bytes() const { return trailer_bytes_; }

  /// Seals a frame, whose header lies before its data, and adds the trailer to it.
  void close(uint64_t number, Frame& frame) {
    if (trailer_bytes_ != 0) add_trailer(number, frame);
  }
  /// Undoes close() for a frame that has arrived. False if it is not as it was sent.
  bool open(uint64_t number, Frame& frame) {
    return trailer_bytes_ == 0 || remove_trailer(number, frame);
  }
  /// Copies what a frame held before close(), and leaves it as it is.
  void recover(const Frame& closed, Frame& copy);

 private:
  struct Material {
    uint64_t session_id;
    Key secret;
  };

  struct Generation {
    uint64_t index = 0;
    std::optional<Cipher> cipher;
  };

  void add_trailer(uint64_t number, Frame& frame);
  bool remove_trailer(uint64_t number, Frame& frame);
  Cipher& cipher_for(uint64_t number);

  uint32_t trailer_bytes_;
  uint8_t packets_per_key_log2_;
  Material material_;
  uint64_t newest_generation_ = 0;  // Of packets that were genuine.
  std::array<Generation, 3> near_;  // The newest and its neighbours, by index modulo 3.
  Generation far_;                  // Any other, so that a forgery evicts none of those.
};

}  // namespace millrace::net::link
