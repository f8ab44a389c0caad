#include "engine/components/remote/http_client.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <array>
#include <utility>

#include "engine/components/remote/shared_library.h"

namespace millrace::remote {
namespace {

// Short, so that a NameNode whose host is gone leaves time for the other.
constexpr long kConnectTimeoutMilliseconds = 5000;
constexpr long kUploadBufferBytes = 256 * kKiB;
constexpr size_t kLargeBodyBytes = 64 * kKiB;

struct Curl {
  Curl() { global_init(CURL_GLOBAL_DEFAULT); }

  remote::SharedLibrary library{"libcurl.so.4", "libcurl4"};
  MILLRACE_FUNCTION(curl_, global_init);
  MILLRACE_FUNCTION(curl_, easy_init);
  MILLRACE_FUNCTION(curl_, easy_cleanup);
  MILLRACE_FUNCTION(curl_, easy_reset);
  MILLRACE_FUNCTION(curl_, easy_setopt);
  MILLRACE_FUNCTION(curl_, easy_getinfo);
  MILLRACE_FUNCTION(curl_, easy_perform);
  MILLRACE_FUNCTION(curl_, easy_strerror);
  MILLRACE_FUNCTION(curl_, slist_append);
  MILLRACE_FUNCTION(curl_, slist_free_all);
};

const Curl& curl() {
  static const Curl kCurl;
  return kCurl;
}

/// What libcurl's callbacks know of one request.
struct Transfer {
  static size_t on_body(const char* bytes, size_t /*one*/, size_t count, void* self) {
    Transfer& it = *static_cast<Transfer*>(self);
    if (it.request.stream) return it.request.stream({bytes, count}) ? count : 0;
    if (it.reply.body.size() + count > it.max_reply_bytes) return 0;
    it.reply.body.append(bytes, count);
    return count;
  }
  static int on_progress(void* self, curl_off_t /*to_get*/, curl_off_t got, curl_off_t /*to_send*/,
                         curl_off_t sent) {
    Transfer& it = *static_cast<Transfer*>(self);
    if (std::exchange(it.bytes_moved, got + sent) != got + sent) it.moved_at = Clock::now();
    it.has_stalled =
        it.longest_pause > Duration::zero() && Clock::now() - it.moved_at > it.longest_pause;
    return it.has_stalled || it.is_interrupted || (it.request.stream && !it.request.stream({})) ? 1
                                                                                                : 0;
  }

  const HttpClient::Request& request;
  const std::atomic<bool>& is_interrupted;
  size_t max_reply_bytes;
  Duration longest_pause;
  HttpClient::Reply reply{};
  curl_off_t bytes_moved = 0;
  Instant moved_at = Clock::now();
  bool has_stalled = false;
};

auto headers_of(const HttpClient::Request& request) {
  curl_slist* list = curl().slist_append(nullptr, "Content-Type: application/octet-stream");
  list = curl().slist_append(list, "Expect:");
  list =
      curl().slist_append(list, "X-XSRF-HEADER: millrace");  // It shows that no web page sent this.
  for (const std::string& header : request.headers)
    list = curl().slist_append(list, header.c_str());
  return std::unique_ptr<curl_slist, void (*)(curl_slist*)>(list, curl().slist_free_all);
}

}  // namespace

void HttpClient::secure(void* handle) {
  if (!settings_.trusted_pem.empty()) {
    curl_blob trusted{settings_.trusted_pem.data(), settings_.trusted_pem.size(), CURL_BLOB_NOCOPY};
    curl().easy_setopt(handle, CURLOPT_CAINFO_BLOB, &trusted);
    curl().easy_setopt(handle, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  if (settings_.certificate_file.empty()) return;
  curl().easy_setopt(handle, CURLOPT_SSLCERT, settings_.certificate_file.c_str());
  curl().easy_setopt(handle, CURLOPT_SSLKEY, settings_.key_file.c_str());
}

HttpClient::Handle HttpClient::take_handle() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) idle_.emplace_back(curl().easy_init(), curl().easy_cleanup);
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  if (!handle) throw std::bad_alloc();
  return handle;
}

HttpClient::Reply HttpClient::send(const Request& request) {
  if (is_interrupted_) throw std::runtime_error("the run has stopped");
  Handle handle = take_handle();
  const auto set = [&](CURLoption option, auto value) {
    curl().easy_setopt(handle.get(), option, value);
  };
  const Duration timeout = request.timeout.value_or(settings_.timeout);
  const bool is_long = request.stream || request.body.size() > kLargeBodyBytes;
  Transfer transfer{request, is_interrupted_, settings_.max_reply_bytes, timeout};
  Reply& reply = transfer.reply;
  std::array<char, CURL_ERROR_SIZE> error{};
  const auto headers = headers_of(request);
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_NOPROXY, "*");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_FRESH_CONNECT, request.is_repeatable ? 0L : 1L);
  set(CURLOPT_CUSTOMREQUEST, request.method);
  set(CURLOPT_HTTPHEADER, headers.get());
  if (*request.method == 'P') {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    set(CURLOPT_UPLOAD_BUFFERSIZE, kUploadBufferBytes);
  }
  secure(handle.get());
  set(CURLOPT_TIMEOUT_MS, is_long ? 0L : static_cast<long>(timeout / std::chrono::milliseconds(1)));
  set(CURLOPT_CONNECTTIMEOUT_MS, kConnectTimeoutMilliseconds);
  set(CURLOPT_ERRORBUFFER, error.data());
  set(CURLOPT_WRITEFUNCTION, Transfer::on_body);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, Transfer::on_progress);
  set(CURLOPT_XFERINFODATA, &transfer);
  const CURLcode result = curl().easy_perform(handle.get());
  const char* location = nullptr;
  curl().easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &reply.status);
  curl().easy_getinfo(handle.get(), CURLINFO_REDIRECT_URL, &location);
  if (location != nullptr) reply.location = location;
  curl().easy_reset(handle.get());
  // A server that refuses a body may answer, and hang up, before all of it is sent.
  if (result != CURLE_OK && (result != CURLE_SEND_ERROR || reply.status < 400)) {
    throw std::runtime_error(fmt::format("{} does not answer: {}",
                                         request.url.substr(0, request.url.find_first_of("/?", 8)),
                                         transfer.has_stalled ? "it timed out"
                                         : error[0] != 0      ? error.data()
                                                              : curl().easy_strerror(result)));
  }
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(handle));
  return std::move(reply);
}

}  // namespace millrace::remote
