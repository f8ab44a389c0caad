// The primitives that the link takes from OpenSSL and ISA-L.
#pragma once

#include <array>
#include <initializer_list>
#include <memory>

#include "alloc/bytes.h"

struct evp_cipher_ctx_st;

namespace millrace::net::link {

using Key = std::array<std::byte, 32>;

uint32_t crc32c(Bytes bytes);
void draw_entropy(MutableBytes out);

/// HKDF with SHA-256. `info` is the concatenation of its parts.
void hkdf(Bytes secret, Bytes salt, std::initializer_list<Bytes> info, MutableBytes out);

template <typename T>
T derive(Bytes secret, Bytes salt, std::initializer_list<Bytes> info) {
  T value{};
  hkdf(secret, salt, info, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

/// AES-256-GCM under one key. The nonce is a packet's number. Only construction allocates.
class Cipher {
 public:
  explicit Cipher(const Key& key);

  /// Encrypts `text` in place, and writes the tag after it.
  void seal(uint64_t number, Bytes header, MutableBytes text);
  /// Decrypts `text` in place. False if the tag after it is wrong.
  bool open(uint64_t number, Bytes header, MutableBytes text);
  /// Decrypts what seal() made, on trust.
  void recover(uint64_t number, Bytes sealed, std::byte* plain);

 private:
  struct Deleter {
    void operator()(evp_cipher_ctx_st* context) const;
  };

  void start(uint64_t number, bool encrypts);
  void feed(Bytes in, std::byte* out);

  std::unique_ptr<evp_cipher_ctx_st, Deleter> context_;
};

}  // namespace millrace::net::link
