#include "engine/runtime/key_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "alloc/log.h"
#include "engine/api/error.h"
#include "net/file_descriptor.h"

namespace millrace::runtime {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kWhiteSpace = " \t\r\n";
constexpr std::string_view kMakeOne =
    "make one with `umask 077; openssl rand -hex 32 >FILE`, and copy it to every node";

[[noreturn]] void refuse(const topo::Graph& graph, const std::string& problem) {
  throw FatalError(graph.key_where,
                   fmt::format("the key file {} {}", topo::in_quotes(graph.key_file), problem),
                   std::string(kMakeOne));
}

[[noreturn]] void refuse_unreadable(const topo::Graph& graph) {
  refuse(graph, fmt::format("cannot be read: {}", std::generic_category().message(errno)));
}

std::string read_bounded(const topo::Graph& graph, int fd) {
  std::string text(kMaxSecretBytes + 1, '\0');
  size_t size = 0;
  while (size < text.size()) {
    const ssize_t got = read(fd, &text[size], text.size() - size);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) refuse_unreadable(graph);
    if (got > 0) size += static_cast<size_t>(got);
  }
  if (size > kMaxSecretBytes) refuse(graph, fmt::format("has over {} bytes", kMaxSecretBytes));
  text.resize(size);
  return text;
}

}  // namespace

std::string read_secret(const topo::Graph& graph) {
  if (graph.key_file.empty()) return {};
  const net::FileDescriptor file(open(graph.key_file.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) refuse_unreadable(graph);
  const std::string text = read_bounded(graph, file.get());
  std::string_view secret = text;
  if (secret.starts_with(kByteOrderMark)) secret.remove_prefix(kByteOrderMark.size());
  secret.remove_prefix(std::min(secret.find_first_not_of(kWhiteSpace), secret.size()));
  secret = secret.substr(0, secret.find_last_not_of(kWhiteSpace) + 1);
  if (secret.size() < kMinSecretBytes) {
    refuse(graph, fmt::format("holds {} bytes, and a secret needs at least {}", secret.size(),
                              kMinSecretBytes));
  }
  if (S_ISREG(status.st_mode) && (status.st_mode & S_IROTH) != 0) {
    log::warn_once("key file", topo::describe(graph.key_where,
                                              fmt::format("every user can read the key file {}",
                                                          topo::in_quotes(graph.key_file)),
                                              "run `chmod o-r` on it"));
  }
  return std::string(secret);
}

}  // namespace millrace::runtime
