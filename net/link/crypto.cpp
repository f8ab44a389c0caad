#include "net/link/crypto.h"

#include <fmt/core.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

#include <stdexcept>
#include <string>

#include "net/isal_crc.h"
#include "net/link/wire.h"

namespace millrace::net::link {
namespace {

void require(bool succeeded, std::string_view job) {
  if (succeeded) [[likely]] {
    return;
  }
  const char* const reason = ERR_reason_error_string(ERR_get_error());
  throw std::runtime_error(fmt::format("OpenSSL cannot {}: {}; check its configuration", job,
                                       reason != nullptr ? reason : "it gives no reason"));
}

// Both libraries want mutable pointers even to what they only read.
unsigned char* raw(const std::byte* bytes) {
  return reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes));
}

OSSL_PARAM octets(const char* name, Bytes bytes) {
  return OSSL_PARAM_construct_octet_string(name, raw(bytes.data()), bytes.size());
}

std::array<OSSL_PARAM, 2> tag_after(MutableBytes text) {
  return {octets(OSSL_CIPHER_PARAM_AEAD_TAG, {text.data() + text.size(), kTagBytes}),
          OSSL_PARAM_construct_end()};
}

}  // namespace

uint32_t crc32c(Bytes bytes) { return ~isal_crc32c(bytes.data(), bytes.size(), ~0U); }

void draw_entropy(MutableBytes out) {
  require(RAND_bytes(raw(out.data()), static_cast<int>(out.size())) == 1, "draw random numbers");
}

void hkdf(Bytes secret, Bytes salt, std::initializer_list<Bytes> info, MutableBytes out) {
  static EVP_KDF* const kAlgorithm = EVP_KDF_fetch(nullptr, OSSL_KDF_NAME_HKDF, nullptr);
  require(kAlgorithm != nullptr, "find HKDF");
  std::string joined;
  for (const Bytes part : info) joined += as_text(part);
  std::string digest = OSSL_DIGEST_NAME_SHA2_256;
  const std::array parameters = {
      OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, digest.data(), 0),
      octets(OSSL_KDF_PARAM_KEY, secret), octets(OSSL_KDF_PARAM_INFO, as_bytes(joined)),
      salt.empty() ? OSSL_PARAM_construct_end() : octets(OSSL_KDF_PARAM_SALT, salt),
      OSSL_PARAM_construct_end()};
  const std::unique_ptr<EVP_KDF_CTX, decltype(&EVP_KDF_CTX_free)> context(
      EVP_KDF_CTX_new(kAlgorithm), EVP_KDF_CTX_free);
  require(
      context && EVP_KDF_derive(context.get(), raw(out.data()), out.size(), parameters.data()) == 1,
      "derive a key");
}

void Cipher::Deleter::operator()(evp_cipher_ctx_st* context) const { EVP_CIPHER_CTX_free(context); }

Cipher::Cipher(const Key& key) : context_(EVP_CIPHER_CTX_new()) {
  static EVP_CIPHER* const kAlgorithm = EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr);
  require(
      kAlgorithm != nullptr && context_ &&
          EVP_EncryptInit_ex2(context_.get(), kAlgorithm, raw(key.data()), nullptr, nullptr) == 1,
      "set up AES-256-GCM");
}

void Cipher::start(uint64_t number, bool encrypts) {
  std::array<std::byte, 12> nonce{};
  store(nonce.data(), number);
  require(EVP_CipherInit_ex2(context_.get(), nullptr, nullptr, raw(nonce.data()), encrypts ? 1 : 0,
                             nullptr) == 1,
          "set a nonce");
}

void Cipher::feed(Bytes in, std::byte* out) {
  int written = 0;
  require(in.empty() || EVP_CipherUpdate(context_.get(), raw(out), &written, raw(in.data()),
                                         static_cast<int>(in.size())) == 1,
          "run AES-256-GCM");
}

void Cipher::seal(uint64_t number, Bytes header, MutableBytes text) {
  start(number, true);
  feed(header, nullptr);
  feed(text, text.data());
  int written = 0;
  require(EVP_CipherFinal_ex(context_.get(), raw(text.data()), &written) == 1 &&
              EVP_CIPHER_CTX_get_params(context_.get(), tag_after(text).data()) == 1,
          "make a tag");
}

bool Cipher::open(uint64_t number, Bytes header, MutableBytes text) {
  start(number, false);
  feed(header, nullptr);
  feed(text, text.data());
  require(EVP_CIPHER_CTX_set_params(context_.get(), tag_after(text).data()) == 1, "take a tag");
  int written = 0;
  return EVP_CipherFinal_ex(context_.get(), raw(text.data()), &written) == 1;
}

void Cipher::recover(uint64_t number, Bytes sealed, std::byte* plain) {
  start(number, false);
  feed(sealed, plain);
}

}  // namespace millrace::net::link
