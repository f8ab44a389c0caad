// HDFS through WebHDFS or HttpFS. Each append opens the file and closes it, so when it returns the
// DataNodes have the bytes, the NameNode has the length, and no lease is held.
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/components/hdfs/kerberos.h"
#include "engine/components/hdfs/target.h"
#include "engine/components/remote/http_client.h"
#include "engine/components/remote/text.h"
#include "topo/text.h"

namespace millrace::hdfs {
namespace {

using nlohmann::json;
using remote::HttpClient;
using remote::percent_encoded;

constexpr Duration kTokenUse = std::chrono::hours(1);  // Unrenewed, one lasts a day by default.
constexpr size_t kMaxMessageBytes = 400;
constexpr size_t kMaxJsonBytes = 64 * kKiB;

/// What a server's answer has at `pointer`, or null.
json part_of(const HttpClient::Reply& reply, const char* pointer) {
  if (reply.body.size() > kMaxJsonBytes) return {};
  const json all = json::parse(reply.body, nullptr, false);
  const json::json_pointer place(pointer);
  return all.is_object() && all.contains(place) && all[place].is_primitive() ? all[place] : json();
}

std::string text_of(const HttpClient::Reply& reply, const char* pointer) {
  const json part = part_of(reply, pointer);
  return part.is_string() ? part.get<std::string>() : "";
}

/// A NameNode's redirect has the path in Unicode's composed form, which may be another file's.
std::string with_path(std::string location, const std::string& path) {
  constexpr std::string_view kRoot = "/webhdfs/v1";
  const size_t root = location.find(kRoot);
  const size_t query = location.find('?');
  if (root >= query || std::ranges::all_of(path, absl::ascii_isascii)) return location;
  return location.replace(root, query - root, fmt::format("{}{}", kRoot, percent_encoded(path)));
}

class Refusal : public std::runtime_error {
 public:
  Refusal(const HttpClient::Reply& reply, const std::string& request)
      : std::runtime_error(describe(reply, request)),
        status(reply.status),
        exception_(text_of(reply, "/RemoteException/exception")),
        message_(first_line(text_of(reply, "/RemoteException/message"))) {}

  /// DataNodes and HttpFS may wrap an exception in another.
  bool is(std::string_view name) const {
    return exception_ == name || message_.find(fmt::format(".{}", name)) != std::string::npos;
  }
  /// One that is starting, or a proxy with nothing behind it, is as good as one on standby.
  bool is_for_another_server() const {
    return status >= 400 &&
           (is("StandbyException") || is("RetriableException") || (status >= 502 && status <= 504));
  }
  bool says(std::string_view words) const { return message_.find(words) != std::string::npos; }

  long status;

 private:
  static std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }
  static std::string describe(const HttpClient::Reply& reply, const std::string& request) {
    std::string cause = first_line(text_of(reply, "/RemoteException/message"));
    if (cause.empty() && reply.status == 401) cause = "it wants a Kerberos login that it accepts";
    return fmt::format("HDFS refuses {} with status {}: {} {}", request, reply.status,
                       text_of(reply, "/RemoteException/exception"),
                       cause.substr(0, kMaxMessageBytes));
  }

  std::string exception_;
  std::string message_;
};

class WebHdfs final : public FileSystem {
 public:
  explicit WebHdfs(const Target& target)
      : target_(target), http_({target.timeout, target.trusted_pem}) {}

  bool create(const std::string& path) override try {
    transfer({"PUT", path, "CREATE", "&overwrite=false" + target_.creation}, {});
    return true;
  } catch (const Refusal& refusal) {
    if (refusal.is("ParentNotDirectoryException") || refusal.is("InvalidPathException") ||
        refusal.is("PathComponentTooLongException") || refusal.says("is not a directory") ||
        refusal.says("path component name limit") || refusal.says("Pathname too long") ||
        refusal.says("Invalid path name"))
      throw BadPath(refusal.what());
    if (refusal.is("FileAlreadyExistsException") || refusal.is("AlreadyBeingCreatedException"))
      return false;
    if (refusal.status == 401 || refusal.is("AccessControlException") ||
        refusal.is("SafeModeException") || refusal.is("NSQuotaExceededException"))
      throw NoEffect(refusal.what());
    throw;
  }

  void append(const std::string& path, uint64_t length, std::string_view bytes) override {
    // An erasure-coded file takes no append, and so gets at least its first bytes.
    transfer(length == 0 ? Call{"PUT", path, "CREATE", "&overwrite=true" + target_.creation}
                         : Call{"POST", path, "APPEND"},
             bytes);
  }

  std::optional<uint64_t> settled_length(const std::string& path) override {
    if (!length_of(path)) return std::nullopt;
    try {
      // This fails while another write has the lease, and has the NameNode recover one that is old.
      transfer({"POST", path, "APPEND"}, {});
    } catch (const Refusal& refusal) {
      if (!refusal.is("UnsupportedOperationException")) throw;
    }
    return length_of(path);
  }

  void truncate(const std::string& path, uint64_t length) override {
    ask({"POST", path, "TRUNCATE", fmt::format("&newlength={}", length)});
    if (settled_length(path) != length)
      throw std::runtime_error(fmt::format("HDFS has not yet shortened '{}'", path));
  }

  bool rename(const std::string& from, const std::string& to) override {
    const std::string directory = to.substr(0, to.rfind('/') + 1);
    if (directory != from.substr(0, from.rfind('/') + 1)) ask({"PUT", directory, "MKDIRS"});
    const auto reply = ask({"PUT", from, "RENAME", "&destination=" + percent_encoded(to)});
    if (part_of(reply, "/boolean") == true || !length_of(from)) return true;
    if (length_of(to)) return false;
    throw std::runtime_error(fmt::format("HDFS does not rename '{}'", from));
  }

  void remove(const std::string& path) override { ask({"DELETE", path, "DELETE"}); }

  std::optional<std::string> read(const std::string& path) override try {
    const std::optional<uint64_t> length = length_of(path);
    if (!length) return std::nullopt;
    if (*length > kMaxReadBytes) throw BadPath(fmt::format("'{}' is over 4 MiB", path));
    return transfer({"GET", path, "OPEN"}, {}).body;
  } catch (const Refusal& refusal) {
    if (refusal.is("AccessControlException") || refusal.is("FileNotFoundException") ||
        refusal.status == 400)
      throw BadPath(refusal.what());
    throw;
  }

  std::string allowed(std::string path) const override {
    std::string name;
    for (std::string_view rest = path; !rest.empty();) {
      const size_t length = rest.front() == ':' ? 0 : topo::utf8_length(rest);
      name +=
          length == 0 ? percent_encoded(rest.substr(0, 1)) : std::string(rest.substr(0, length));
      rest.remove_prefix(std::max<size_t>(length, 1));
    }
    return name;
  }

  // A DataNode keeps trying while NameNodes fail over.
  Duration request_lag() const override { return std::chrono::seconds(10); }

  void interrupt() override { http_.interrupt(); }

 private:
  struct Call {
    const char* method;
    std::string path;
    std::string_view operation;
    std::string query{};
  };

  std::optional<uint64_t> length_of(const std::string& path) try {
    const json length = part_of(ask({"GET", path, "GETFILESTATUS"}), "/FileStatus/length");
    if (!length.is_number_unsigned()) throw std::runtime_error("the server is not one of WebHDFS");
    return length.get<uint64_t>();
  } catch (const Refusal& refusal) {
    if (refusal.is("FileNotFoundException") || refusal.says("is not a directory"))
      return std::nullopt;
    throw;
  }

  /// The first server names another, which takes or gives the bytes.
  HttpClient::Reply transfer(const Call& call, std::string_view bytes) {
    HttpClient::Reply reply = ask(call);
    if (reply.location.empty() && *call.method == 'G') return reply;
    if (reply.status != 307 || reply.location.empty()) {
      throw std::runtime_error(
          fmt::format("HDFS answers {} with status {}, and not 307", call.operation, reply.status));
    }
    reply = http_.send({.method = call.method,
                        .url = with_path(reply.location, call.path),
                        .body = bytes,
                        .is_repeatable = call.operation != "APPEND"});
    if (reply.status != 200 && reply.status != 201) refuse(reply, call);
    return reply;
  }

  [[noreturn]] void refuse(const HttpClient::Reply& reply, const Call& call) {
    Refusal refusal(reply, fmt::format("{} of '{}'", call.operation, call.path));
    if (refusal.status == 401 || refusal.is("InvalidToken") || refusal.is("SecurityException"))
      token_ends_at_ = Instant();
    throw std::move(refusal);
  }

  HttpClient::Reply ask(const Call& call) {
    if (target_.uses_kerberos) return ask_active(call, "&delegation=" + percent_encoded(token()));
    return ask_active(call, "&user.name=" + percent_encoded(target_.user) + as_proxy());
  }

  std::string as_proxy() const {
    return target_.proxy_user.empty() ? "" : "&doas=" + percent_encoded(target_.proxy_user);
  }

  /// With no token of its own, each redirect would make the NameNode store a new one.
  std::string token() {
    const std::scoped_lock lock(token_mutex_);
    if (Clock::now() < token_ends_at_.load()) return token_;
    token_ =
        text_of(ask_active({"GET", "/", "GETDELEGATIONTOKEN"}, as_proxy()), "/Token/urlString");
    if (token_.empty()) throw std::runtime_error("HDFS gives no token, so it has no Kerberos");
    token_ends_at_ = Clock::now() + kTokenUse;
    return token_;
  }

  HttpClient::Reply ask_active(const Call& call, const std::string& identity) {
    std::string problems;
    const size_t first = active_;
    for (size_t step = 0; step < target_.servers.size(); ++step) {
      const size_t index = (first + step) % target_.servers.size();
      HttpClient::Reply reply;
      try {
        reply = http_.send(request_for(target_.servers[index], call, identity));
      } catch (const FatalError&) {
        throw;
      } catch (const std::runtime_error& error) {
        problems += fmt::format("; {}", error.what());
        continue;
      }
      if (const Refusal refusal(reply, "it"); refusal.is_for_another_server()) {
        problems += fmt::format("; {} {}", target_.servers[index],
                                refusal.is("StandbyException") ? "is on standby" : refusal.what());
        continue;
      }
      active_ = index;
      if (reply.status != 200 && reply.status != 307) refuse(reply, call);
      return reply;
    }
    // A NameNode only redirects a CREATE.
    if (call.operation == "CREATE") throw NoEffect("no NameNode is active" + problems);
    throw std::runtime_error("no NameNode is active" + problems);
  }

  HttpClient::Request request_for(const std::string& server, const Call& call,
                                  const std::string& identity) const {
    HttpClient::Request request{
        call.method, fmt::format("{}/webhdfs/v1{}?op={}{}{}", server, percent_encoded(call.path),
                                 call.operation, identity, call.query)};
    if (call.operation != "GETDELEGATIONTOKEN") return request;
    const std::string authority = Uri(server).authority;
    request.headers = {"Authorization: " + negotiate(authority.substr(0, authority.rfind(':')),
                                                     target_.principal, target_.keytab)};
    return request;
  }

  Target target_;
  HttpClient http_;
  std::atomic<size_t> active_ = 0;
  std::mutex token_mutex_;
  std::string token_;
  std::atomic<Instant> token_ends_at_{};
};

}  // namespace

std::unique_ptr<FileSystem> make_web_hdfs(const Target& target) {
  return std::make_unique<WebHdfs>(target);
}

}  // namespace millrace::hdfs
