#include "engine/cluster/settings.h"

#include <absl/strings/numbers.h>
#include <arpa/inet.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "engine/base/files.h"
#include "engine/cluster/offer.h"
#include "engine/components/flume/base/declare.h"
#include "engine/components/remote/text.h"
#include "topo/block.h"
#include "topo/source_text.h"
#include "topo/text.h"
#include "topo/yaml_reader.h"

namespace millrace::cluster {
namespace {

using namespace std::chrono_literals;
using flume::text_or_empty;
using topo::Block;

constexpr size_t kMaxSecretBytes = 4096;

OptionSpec text_key(const char* name, std::optional<std::string> fallback = {}) {
  return {.name = name, .fallback = std::move(fallback)};
}

flume::OptionSpecs daemon_keys(uint16_t port) {
  flume::OptionSpecs keys{{.name = "etcd", .type = OptionType::text_list},
                          text_key("etcd_prefix", "/millrace/"),
                          text_key("listen", fmt::format("127.0.0.1:{}", port)),
                          flume::time_option("lease", "", "3s", 2s)};
  for (const char* const name :
       {"etcd_ca", "etcd_cert", "etcd_key", "etcd_user", "etcd_password_file", "advertise",
        "token_file", "tls_cert", "tls_key", "tls_ca", "dir"})
    keys.push_back(text_key(name));
  return keys;
}

std::string usual_directory(const char* role) {
  if (const char* const of_systemd = std::getenv("STATE_DIRECTORY"))
    return topo::split(of_systemd, ':').front();
  const char* const home = std::getenv("HOME");
  return std::filesystem::absolute(
      fmt::format("{}/.millrace/{}", home == nullptr ? "." : home, role));
}

/// Reads the keys that both daemons have.
class DaemonReader {
 public:
  DaemonReader(const Options& values, Diagnostics& diagnostics)
      : values_(values), diagnostics_(diagnostics) {}

  DaemonSettings read(const char* role) && {
    require_together("etcd_cert", "etcd_key");
    require_together("etcd_user", "etcd_password_file");
    require_together("tls_cert", "tls_key");
    read_etcd();
    settings_.credentials = {from_file("token_file", read_secret_file),
                             from_file("tls_ca", read_authorities)};
    settings_.certificate_file = readable_path("tls_cert");
    settings_.key_file = readable_path("tls_key");
    read_listener();
    settings_.dir = values_.has("dir") ? path_of("dir") : usual_directory(role);
    settings_.lease = std::chrono::ceil<std::chrono::seconds>(values_.duration("lease"));
    return std::move(settings_);
  }

 private:
  static std::string read_authorities(const std::string& path) {
    return remote::trusted_pem(path, std::nullopt);
  }

  /// A relative one starts beside the file, as a daemon's own directory is anywhere.
  std::string path_of(const char* key) const {
    if (!values_.has(key)) return "";
    return std::filesystem::absolute(std::filesystem::path(values_.where(key).file).parent_path() /
                                     values_.text(key));
  }
  std::string from_file(const char* key, std::string (*read)(const std::string&)) try {
    return values_.has(key) ? read(path_of(key)) : "";
  } catch (const std::runtime_error& error) {
    diagnostics_.error(values_.where(key), error.what(), "correct " + in_quotes(key));
    return "";
  }
  std::string readable_path(const char* key) {
    return from_file(key, [](const std::string& path) {
      if (access(path.c_str(), R_OK) != 0) throw_file_error("read", path);
      return path;
    });
  }
  void require_together(const char* one, const char* other) {
    if (values_.has(one) == values_.has(other)) return;
    diagnostics_.error(values_.where(values_.has(one) ? one : other),
                       fmt::format("'{}' and '{}' go together", one, other), "add the other");
  }

  void read_etcd() {
    EtcdSettings& etcd = settings_.etcd;
    etcd = {flume::list_or_empty(values_, "etcd"),
            values_.text("etcd_prefix"),
            from_file("etcd_ca", read_authorities),
            readable_path("etcd_cert"),
            readable_path("etcd_key"),
            text_or_empty(values_, "etcd_user"),
            from_file("etcd_password_file", read_secret_file)};
    if (etcd.urls.empty()) etcd.urls = {"http://127.0.0.1:2379"};
    if (!etcd.prefix.ends_with('/')) etcd.prefix += '/';
    for (std::string& url : etcd.urls) {
      if (url.ends_with('/')) url.pop_back();
      const std::string host = host_of_url(url);
      if (host.empty()) {
        diagnostics_.error(values_.where("etcd"), "an address of etcd is not valid",
                           "write https://HOST:PORT");
      } else if (!url.starts_with("https") && !is_loopback_host(host)) {
        diagnostics_.warning(values_.where("etcd"),
                             "etcd has no TLS, so whoever reaches it can read the secrets of "
                             "topologies, and run code",
                             "write https://, and give etcd certificates or users");
      }
    }
  }

  void read_listener() {
    const std::string& text = values_.text("listen");
    const size_t colon = text.rfind(':');
    uint32_t port = 0;
    if (colon == 0 || colon == std::string::npos ||
        !absl::SimpleAtoi(text.substr(colon + 1), &port) || port > UINT16_MAX)
      return diagnostics_.error(values_.where("listen"), "'listen' cannot be " + in_quotes(text),
                                "write HOST:PORT");
    const std::string host = text.substr(0, colon);
    settings_.listen_host =
        host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
    settings_.listen_port = static_cast<uint16_t>(port);
    const bool is_everywhere = host == "0.0.0.0" || host == "[::]";
    settings_.advertised_host = values_.has("advertise") ? values_.text("advertise")
                                : is_everywhere          ? own_host_name()
                                                         : host;
    if (host_of_url("http://" + settings_.advertised_host + ":1") != settings_.advertised_host)
      diagnostics_.error(values_.where(values_.has("advertise") ? "advertise" : "listen"),
                         "the host is not valid", "write a name or an address");
    const std::string& token = settings_.credentials.token;
    if (!token.empty() && token.size() < kLeastTokenBytes)
      diagnostics_.error(values_.where("token_file"), "the token has under 16 bytes",
                         "make one with `openssl rand -hex 32`");
    if (is_loopback_host(host) || (values_.has("token_file") && values_.has("tls_cert"))) return;
    diagnostics_.error(values_.where("listen"),
                       "whoever reaches this address could run code, or read state",
                       "add 'token_file', 'tls_cert' and 'tls_key', or listen on 127.0.0.1");
  }

  const Options& values_;
  Diagnostics& diagnostics_;
  DaemonSettings settings_;
};

}  // namespace

std::string own_host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<CoordinatorSettings> read_coordinator_settings(std::string_view text,
                                                             const std::string& file,
                                                             Diagnostics& diagnostics) {
  const std::optional<topo::SettingsDraft> draft = topo::read_settings(text, file, {}, diagnostics);
  if (!draft) return std::nullopt;
  topo::BlockRules rules{"the coordinator", daemon_keys(kCoordinatorPort)};
  rules.keys.push_back({.name = "compact", .type = OptionType::boolean, .fallback = "true"});
  const Block block(draft->top, rules, diagnostics);
  if (diagnostics.has_errors()) return std::nullopt;
  CoordinatorSettings settings{DaemonReader(block.values(), diagnostics).read("coordinator"),
                               block.values().boolean("compact")};
  return diagnostics.has_errors() ? std::nullopt : std::optional(std::move(settings));
}

std::optional<SupervisorSettings> read_supervisor_settings(std::string_view text,
                                                           const std::string& file,
                                                           const topo::Machine& machine,
                                                           Diagnostics& diagnostics) {
  const std::optional<topo::SettingsDraft> draft =
      topo::read_settings(text, file, "devices", diagnostics);
  if (!draft) return std::nullopt;
  const flume::OptionSpecs own{
      text_key("name", own_host_name()),
      topo::enum_key("idle", topo::IdlePolicy::adaptive, topo::IdlePolicy::spin),
      flume::time_option("hang_timeout", "", "30s", 2s),
      flume::size_option("log_size", "", "64MiB", 4 * kKiB, 0x1p40),
      flume::count_option("logs_kept", "", "4", 1, 100),
      {.name = "stop_workers", .type = OptionType::boolean, .fallback = "false"}};
  const Block block(draft->top,
                    {"the supervisor",
                     flume::joined(flume::joined(daemon_keys(kSupervisorPort), offer_keys()), own),
                     {"devices", "config"}},
                    diagnostics);
  if (diagnostics.has_errors()) return std::nullopt;
  const Options& values = block.values();
  SupervisorSettings settings{DaemonReader(values, diagnostics).read("supervisor"),
                              read_offer(values, draft->named, machine, diagnostics),
                              {topo::enum_value<topo::IdlePolicy>(values, "idle"), draft->config},
                              values.duration("hang_timeout"),
                              flume::amount(values, "log_size"),
                              static_cast<uint32_t>(values.integer("logs_kept")),
                              values.boolean("stop_workers")};
  settings.host.name = values.text("name");
  if (!is_cluster_name(settings.host.name)) {
    diagnostics.error(values.where("name"),
                      "a host cannot be called " + in_quotes(settings.host.name),
                      "give it a 'name' of letters, digits, dashes, dots and underscores");
  }
  if (!is_loopback_host(settings.daemon.listen_host) && !values.has("address")) {
    diagnostics.error(values.where("listen"), "other hosts' workers could not reach this one's",
                      "add this host's IPv4 'address', as in 10.0.0.1:7400");
  }
  if (!diagnostics.has_errors() && is_loopback_host(settings.daemon.advertised_host) &&
      !is_loopback_host(host_of_url(settings.daemon.etcd.urls.front()))) {
    diagnostics.warning(values.where("etcd"),
                        "other hosts cannot reach this one's logs, state or workers",
                        "unless it is the only host, add 'listen' and 'address'");
  }
  return diagnostics.has_errors() ? std::nullopt : std::optional(std::move(settings));
}

std::string read_secret_file(const std::string& path) {
  const std::optional<std::string> bytes = read_whole_file(path, kMaxSecretBytes);
  if (!bytes) throw std::runtime_error(in_quotes(path) + " does not exist");
  Diagnostics ignored;
  const std::string secret(topo::trimmed(topo::decode_text(*bytes, path, ignored).value_or("")));
  if (secret.empty() || secret.find('\n') != std::string::npos)
    throw std::runtime_error(in_quotes(path) + " does not hold one line of text");
  return secret;
}

bool is_loopback_host(std::string_view host) {
  in_addr address{};
  if (inet_pton(AF_INET, std::string(host).c_str(), &address) == 1)
    return ntohl(address.s_addr) >> 24U == 127;
  return host == "localhost" || host == "::1" || host == "[::1]";
}

std::string host_of_url(std::string_view url) {
  if (!url.starts_with("http://") && !url.starts_with("https://")) return "";
  url.remove_prefix(url.find('/') + 2);
  const std::string_view host =
      url.substr(0, url.starts_with('[') ? url.find(']') + 1 : url.find(':'));
  const std::string_view port = url.substr(host.size());
  const bool is_host = host.starts_with('[')
                           ? host.find_first_not_of("0123456789abcdefABCDEF:", 1) == host.size() - 1
                           : topo::is_identifier(host);
  const bool is_port =
      port.empty() || (port.size() > 1 && port[0] == ':' &&
                       port.find_first_not_of("0123456789", 1) == std::string_view::npos);
  return is_host && is_port ? std::string(host) : "";
}

}  // namespace millrace::cluster
