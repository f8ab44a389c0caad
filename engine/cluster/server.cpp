#include "engine/cluster/server.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <httplib.h>
#include <openssl/crypto.h>

#include <thread>

#include "engine/cluster/bundle.h"
#include "engine/cluster/fleet.h"
#include "engine/cluster/json.h"
#include "topo/text.h"

namespace millrace::cluster {
namespace {

constexpr size_t kThreads = 16;
constexpr size_t kMaxReplyBytes = 128 * kMiB;

void send(const Reply& reply, httplib::Response& response) {
  response.status = reply.status;
  response.set_content(reply.body, reply.type);
  response.set_header("X-Content-Type-Options", "nosniff");
  response.set_header("Cache-Control", "no-store");
  response.set_header("Cross-Origin-Resource-Policy", "same-origin");
  response.set_header(
      "Content-Security-Policy",
      "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
  if (!reply.location.empty()) response.set_header("Location", reply.location);
}

/// These tell nothing of any topology, and a browser or a probe asks for them with no token.
bool is_public(const httplib::Request& request) {
  const std::string& path = request.path;
  return (request.method == "GET" || request.method == "HEAD") &&
         (path == "/" || path.starts_with("/page/") || path == "/healthz" || path == "/readyz");
}

/// A browser names the origin of every POST, and lets no other site's page add a header.
bool may_be_forged(const httplib::Request& request) {
  if (request.method == "GET" || request.method == "HEAD" || request.has_header("X-XSRF-Header"))
    return false;
  // Scripts that were written for Storm add no header.
  return !request.path.starts_with("/api/") || request.has_header("Origin") ||
         request.has_header("Referer") || request.has_header("Sec-Fetch-Site");
}

/// By their hashes, so that the time shows neither the token nor its length.
bool is_same_secret(const std::string& one, const std::string& other) {
  const std::string digest = digest_of(one);
  return CRYPTO_memcmp(digest.data(), digest_of(other).data(), digest.size()) == 0;
}

std::optional<Reply> objection_to(const httplib::Request& request, const std::string& token) {
  if (request.has_header("Transfer-Encoding") || request.has_header("Content-Encoding"))
    return Reply::error(411, "a body must have a Content-Length, and no encoding");
  if (is_public(request)) return std::nullopt;
  if (!token.empty()) {
    if (is_same_secret(request.get_header_value("Authorization"), "Bearer " + token))
      return std::nullopt;
    return Reply::error(401, "the token is missing or wrong; name its file with --token-file");
  }
  // A web page can reach loopback, but only under its own name, and with no header of its choice.
  if (!is_loopback_host(host_of_url("http://" + request.get_header_value("Host"))) ||
      may_be_forged(request))
    return Reply::error(
        403,
        "with no token, call it by a loopback address, and add the header X-XSRF-Header to a POST");
  return std::nullopt;
}

struct Routes {
  Reply answer(const httplib::Request& request) const {
    if (request.method != "GET" && request.method != "HEAD" && request.method != "POST")
      return Reply::error(405, "the methods are GET and POST");
    if (request.path == "/healthz") return {R"({"status":"alive"})"};
    if (request.path == "/readyz") {
      const std::string cause = unreadiness();
      return cause.empty() ? Reply{R"({"status":"ready"})"} : Reply::error(503, cause);
    }
    const bool is_api = request.path.starts_with("/v1/");
    if (!is_api && (!site || !request.path.starts_with('/')))
      return Reply::error(Reply::kNotFound, "there is no such route");
    return (is_api ? api : site)({request.method == "POST",
                                  topo::split(request.path.substr(is_api ? 4 : 1), '/'),
                                  {request.params.begin(), request.params.end()},
                                  request.body,
                                  request.target});
  }

  Server::Handler api;
  std::function<std::string()> unreadiness;
  Server::Handler site;
};

std::unique_ptr<httplib::Server> make_server(const DaemonSettings& settings) {
  if (settings.certificate_file.empty()) return std::make_unique<httplib::Server>();
  auto server = std::make_unique<httplib::SSLServer>(settings.certificate_file.c_str(),
                                                     settings.key_file.c_str());
  if (!server->is_valid()) {
    throw std::runtime_error(
        fmt::format("{} and {} are not a certificate and its key, in PEM and with no password",
                    in_quotes(settings.certificate_file), in_quotes(settings.key_file)));
  }
  SSL_CTX_set_min_proto_version(server->ssl_context(), TLS1_2_VERSION);
  return server;
}

}  // namespace

std::string Call::parameter(const std::string& name) const {
  return query.contains(name) ? query.at(name) : "";
}

uint64_t Call::number(const std::string& name, uint64_t otherwise, uint64_t most) const {
  uint64_t number = otherwise;
  if (!query.contains(name) || (absl::SimpleAtoi(query.at(name), &number) && number <= most))
    return number;
  throw std::invalid_argument(fmt::format("'{}' must be a whole number up to {}", name, most));
}

Reply Reply::error(int status, const std::string& message) {
  return {text_of({{"error", message}}), status};
}

Reply reply_from(const std::function<Reply()>& serve) try {
  return serve();
} catch (const Refusal& refusal) {
  return Reply::error(409, refusal.what());
} catch (const EtcdError& error) {
  return Reply::error(503, error.what());
} catch (const std::invalid_argument& error) {
  return Reply::error(400, error.what());
} catch (const Json::exception&) {
  return Reply::error(400, "the request's JSON has a member of the wrong type, or lacks one");
} catch (const std::exception& error) {
  return Reply::error(500, error.what());
}

struct Server::Parts {
  void serve(const httplib::Request& request, httplib::Response& response) const {
    send(reply_from([&] { return routes.answer(request); }), response);
    if (logging::level() == logging::Level::debug)
      logging::debug(
          fmt::format("{} {}: {}", request.method, in_quotes(request.path), response.status));
  }

  std::unique_ptr<httplib::Server> server;
  Routes routes{};
  std::thread thread{};
};

Server::Server(const DaemonSettings& settings, size_t max_body_bytes)
    : parts_(std::make_unique<Parts>(make_server(settings))) {
  httplib::Server& server = *parts_->server;
  server.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  // The library's own SO_REUSEPORT would let two daemons share a port.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  server.set_tcp_nodelay(true).set_keep_alive_max_count(1).set_payload_max_length(max_body_bytes);
  server.set_pre_routing_handler([this, token = settings.credentials.token](
                                     const httplib::Request& request, httplib::Response& response) {
    using Handling = httplib::Server::HandlerResponse;
    // The library would compress each text, at more cost than all else.
    const_cast<httplib::Request&>(request).headers.erase("Accept-Encoding");
    if (const std::optional<Reply> objection = objection_to(request, token)) {
      send(*objection, response);
      return Handling::Handled;
    }
    if (request.method == "POST" && request.has_header("Content-Length"))
      return Handling::Unhandled;
    parts_->serve(request, response);  // With no length, the library would wait for a body.
    return Handling::Handled;
  });
  int port = settings.listen_port;
  if (port == 0) {
    port = server.bind_to_any_port(settings.listen_host);
  } else if (!server.bind_to_port(settings.listen_host, port)) {
    port = -1;
  }
  if (port < 0) {
    throw std::runtime_error(fmt::format(
        "cannot listen on {}:{}, as it is in use or no address of this host; name another",
        settings.listen_host, settings.listen_port));
  }
  url_ = fmt::format("http{}://{}:{}", settings.certificate_file.empty() ? "" : "s",
                     settings.advertised_host, port);
}

Server::~Server() { stop(); }

void Server::start(Handler api, std::function<std::string()> unreadiness, Handler site) {
  httplib::Server& server = *parts_->server;
  parts_->routes = {std::move(api), std::move(unreadiness), std::move(site)};
  // Bounded, as the library's matcher recurses for each letter.
  server.Post(".{0,200}", [this](const httplib::Request& request, httplib::Response& response) {
    parts_->serve(request, response);
  });
  parts_->thread = std::thread([&server] { server.listen_after_bind(); });
  while (!server.is_running()) std::this_thread::yield();
}

void Server::stop() {
  parts_->server->stop();
  if (parts_->thread.joinable()) parts_->thread.join();
}

Caller::Caller(const Credentials& credentials)
    : token_(credentials.token),
      http_({.trusted_pem = credentials.trusted_pem, .max_reply_bytes = kMaxReplyBytes}) {}

Reply Caller::call(const std::string& url, const std::string& route, Duration timeout,
                   std::string_view body) {
  const std::string host = host_of_url(url);
  if (host.empty())
    throw std::runtime_error(in_quotes(url) + " is no address; write https://HOST:PORT");
  if (!url.starts_with("https") && !is_loopback_host(host))
    throw std::runtime_error(url +
                             " has no TLS, which every daemon beyond loopback has; write https://");
  remote::HttpClient::Request request{
      body.empty() ? "GET" : "POST", url + "/v1/" + route, body, {}, timeout};
  request.is_repeatable = body.empty();
  if (!token_.empty()) request.headers = {"Authorization: Bearer " + token_};
  remote::HttpClient::Reply reply = http_.send(request);
  return {std::move(reply.body), static_cast<int>(reply.status)};
}

}  // namespace millrace::cluster
