#include "engine/channel/key_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "alloc/log.h"
#include "engine/api/error.h"
#include "net/file_descriptor.h"
#include "net/java_key_store.h"
#include "topo/paths.h"
#include "topo/text.h"

namespace millrace::channel {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kWhiteSpace = " \t\r\n";

/// Up to one byte more than a secret may have. False with `errno` set.
bool read_bounded(int fd, std::string& text) {
  text.resize(kMaxSecretBytes + 1);
  size_t size = 0;
  while (size < text.size()) {
    const ssize_t got = read(fd, &text[size], text.size() - size);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return false;
    if (got > 0) size += static_cast<size_t>(got);
  }
  text.resize(size);
  return true;
}

std::string stored_secret(const topo::StoredKey& key) {
  const std::string password = net::read_key_store_file(key.password_file);
  std::string secret = net::read_jceks_secret(net::read_key_store_file(key.store), key.alias,
                                              topo::trimmed(password));
  if (secret.size() < kMinSecretBytes) throw net::KeyStoreError("it has under 128 bits");
  return secret;
}

std::string read_stored_key(const topo::StoredKey& key, const topo::Location& where) try {
  return stored_secret(key);
} catch (const net::KeyStoreError& error) {
  throw FatalError(where,
                   fmt::format("cannot read the key {} of {}: {}", topo::in_quotes(key.alias),
                               topo::in_quotes(key.store), error.what()),
                   "check them with `keytool -list -storetype jceks -keystore STORE`");
}

}  // namespace

std::string read_secret(const KeyFile& file, std::string_view advice) {
  if (const auto stored = topo::as_stored_key(file.path))
    return read_stored_key(*stored, file.where);
  const auto refusal = [&](const std::string& problem) {
    return FatalError(
        file.where, fmt::format("the key file {} {}", topo::in_quotes(file.path), problem),
        fmt::format("make one with `umask 077; openssl rand -hex 32 >FILE`, and {}", advice));
  };
  std::string text;
  struct stat status{};
  const net::FileDescriptor opened(open(file.path.c_str(), O_RDONLY | O_CLOEXEC));
  if (opened.get() < 0 || fstat(opened.get(), &status) != 0 || !read_bounded(opened.get(), text)) {
    throw refusal(fmt::format("cannot be read: {}", std::generic_category().message(errno)));
  }
  if (text.size() > kMaxSecretBytes) {
    throw refusal(fmt::format("has over {} bytes", kMaxSecretBytes));
  }
  std::string_view secret = text;
  if (secret.starts_with(kByteOrderMark)) secret.remove_prefix(kByteOrderMark.size());
  secret.remove_prefix(std::min(secret.find_first_not_of(kWhiteSpace), secret.size()));
  secret = secret.substr(0, secret.find_last_not_of(kWhiteSpace) + 1);
  if (secret.size() < kMinSecretBytes) {
    throw refusal(fmt::format("holds {} bytes, and a secret needs at least {}", secret.size(),
                              kMinSecretBytes));
  }
  if (S_ISREG(status.st_mode) && (status.st_mode & S_IROTH) != 0) {
    logging::warn_once("key file " + file.path,
                       topo::describe(file.where,
                                      fmt::format("every user can read the key file {}",
                                                  topo::in_quotes(file.path)),
                                      "run `chmod o-r` on it"));
  }
  return std::string(secret);
}

}  // namespace millrace::channel
