#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/api/basics.h"

namespace millrace::remote {

/// Blocking requests by libcurl, from any thread. It keeps connections, follows no redirect and
/// uses no proxy.
class HttpClient {
 public:
  struct Settings {
    /// Of a request, or of a pause in a large body or in a stream. Zero is for ever.
    Duration timeout{};
    std::string trusted_pem{};       // Empty to trust what the system does.
    std::string certificate_file{};  // The client's own, in PEM.
    std::string key_file{};
    size_t max_reply_bytes = 4 * kMiB;
  };
  struct Request {
    const char* method = "GET";
    std::string url{};
    std::string_view body{};
    std::vector<std::string> headers{};  // Each is `Name: value`.
    std::optional<Duration> timeout{};   // In place of the client's.
    /// Takes the answer as it comes, and nothing about once a second. False ends the request.
    std::function<bool(std::string_view)> stream{};
    /// libcurl sends a request again if a connection that it has kept dies before the answer. So
    /// one that must not take effect twice gets a new connection.
    bool is_repeatable = true;
  };
  struct Reply {
    long status = 0;
    std::string location{};
    std::string body{};
  };

  explicit HttpClient(Settings settings) : settings_(std::move(settings)) {}

  /// Throws std::runtime_error if there is no whole answer. The message has no query in it.
  Reply send(const Request& request);
  void interrupt() { is_interrupted_ = true; }

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  Handle take_handle();
  void secure(void* handle);

  Settings settings_;
  std::atomic<bool> is_interrupted_ = false;
  std::mutex mutex_;
  std::vector<Handle> idle_;
};

}  // namespace millrace::remote
