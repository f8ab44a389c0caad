#include "engine/console/local.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "engine/console/local_desk.h"
#include "engine/runtime/crew.h"

namespace millrace::console {
namespace {

constexpr size_t kMaxBodyBytes = 64 * kKiB;
constexpr char kListens = '+';

cluster::DaemonSettings listener_of(const LocalSettings& settings) try {
  const std::string& address = settings.address;
  const size_t colon = address.rfind(':');
  const std::string host =
      colon == 0 || colon == std::string::npos ? "127.0.0.1" : address.substr(0, colon);
  uint32_t port = 0;
  if (!absl::SimpleAtoi(address.substr(colon + 1), &port) || port > UINT16_MAX ||
      cluster::host_of_url("http://" + host + ":1") != host)
    throw std::runtime_error(in_quotes(address) + " is no address; write PORT or HOST:PORT");
  cluster::DaemonSettings listener{
      .listen_host = host.starts_with('[') ? host.substr(1, host.size() - 2) : host,
      .listen_port = static_cast<uint16_t>(port),
      .advertised_host = host,
      .certificate_file = settings.certificate_file,
      .key_file = settings.key_file};
  if (!settings.token_file.empty()) {
    listener.credentials.token = cluster::read_secret_file(settings.token_file);
    if (listener.credentials.token.size() < cluster::kLeastTokenBytes)
      throw std::runtime_error(
          "the token has under 16 bytes; make one with `openssl rand -hex 32`");
  }
  if (cluster::is_loopback_host(host)) return listener;
  if (settings.token_file.empty())
    throw std::runtime_error(
        "whoever reaches this address could read tuples, and stop the run; add "
        "--console-token-file, or listen on 127.0.0.1");
  if (settings.certificate_file.empty())
    logging::warn(
        "the console's token crosses the network in the clear; add --console-cert and "
        "--console-key");
  return listener;
} catch (const std::runtime_error& error) {
  throw std::invalid_argument(fmt::format("--console: {}", error.what()));
}

void tell(net::FileDescriptor pipe, const std::string& news) {
  std::ignore = write(pipe.get(), news.data(), news.size());
}

[[noreturn]] void be_console(const cluster::DaemonSettings& listener, const Feeds& feeds,
                             const runtime::NodeRequest& request, bool has_all_nodes,
                             net::FileDescriptor pipe, pid_t parent) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "console");
  if (getppid() != parent) std::_Exit(EXIT_FAILURE);
  // Ctrl-C is for the run, which can be watched while it drains.
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) std::signal(number, SIG_IGN);
  try {
    LocalDesk desk(feeds, request, has_all_nodes, parent);
    request.machine.confine_this_thread(runtime::helper_cpus(request.machine, request.plan));
    cluster::Server server(listener, kMaxBodyBytes);
    Console console([&](const cluster::Call& call) { return desk.serve(call); },
                    [&] { return desk.harvest(); }, server.url());
    server.start([&](const cluster::Call& call) { return console.serve_api(call); },
                 [&] { return desk.unreadiness(); },
                 [&](const cluster::Call& call) { return console.serve_site(call); });
    tell(std::move(pipe), kListens + server.url());
    while (true) pause();
  } catch (const std::exception& error) {
    tell(std::move(pipe), error.what());
  }
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

LocalConsole::LocalConsole(const LocalSettings& settings, const runtime::NodeRequest& request,
                           bool has_all_nodes)
    : feeds_{.bulletins = std::vector<Slot>(request.graph.nodes.size()),
             .log = net::FileDescriptor(memfd_create("log", MFD_CLOEXEC))} {
  const cluster::DaemonSettings listener = listener_of(settings);
  std::array<int, 2> ends{};
  if (fcntl(feeds_.log.get(), F_SETFL, O_APPEND) != 0 || pipe2(ends.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot start the console");
  logging::copy_to(feeds_.log.get());
  const net::FileDescriptor reading(ends[0]);
  net::FileDescriptor writing(ends[1]);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0)
    throw std::system_error(errno, std::generic_category(), "cannot start the console");
  if (child == 0) be_console(listener, feeds_, request, has_all_nodes, std::move(writing), parent);
  writing = {};
  std::string news(4 * kKiB, '\0');
  news.resize(static_cast<size_t>(
      std::max<ssize_t>(TEMP_FAILURE_RETRY(read(reading.get(), news.data(), news.size())), 0)));
  if (!news.starts_with(kListens)) {
    waitpid(child, nullptr, 0);
    throw std::invalid_argument("--console: " + (news.empty() ? "its process has died" : news));
  }
  child_ = child;
  logging::info("the console is at " + news.substr(1));
}

LocalConsole::~LocalConsole() {
  kill(child_, SIGKILL);
  waitpid(child_, nullptr, 0);
}

bool LocalConsole::wants_stop() const {
  const std::optional<std::string> bytes = feeds_.wishes.get();
  return bytes && unpacked<Wishes>(*bytes).must_stop;
}

runtime::NodeResult LocalConsole::run_node(runtime::NodeRequest request) const {
  Reporter reporter(request, feeds_.bulletins.at(request.node), feeds_.wishes);
  request.observer = &reporter;
  request.watch = [&reporter, watch = request.watch](const runtime::Totals& totals) {
    return std::max(watch(totals), reporter.wish());
  };
  return runtime::run_node(request);
}

}  // namespace millrace::console
