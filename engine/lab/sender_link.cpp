#include "engine/lab/sender_link.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "alloc/log.h"

namespace millrace::lab {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLookForSignals = 50ms;
constexpr Duration kPatienceForAccount = 5s;
constexpr timeval kPatienceForMessage{2, 0};

bool is_readable(const net::FileDescriptor& fd, Duration within) {
  pollfd wanted{fd.get(), POLLIN, 0};
  return poll(&wanted, 1, static_cast<int>(within / 1ms)) > 0;
}

[[noreturn]] void throw_lost() {
  throw std::runtime_error("the sender has gone; see what it printed, and start both again");
}

[[noreturn]] void be_sender(int control, const SenderSettings& settings,
                            const std::function<void()>& prepare, pid_t parent) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    if (getppid() != parent) std::_Exit(EXIT_FAILURE);
    prepare();
    serve_as_sender(control, settings);
  } catch (const std::exception& error) {
    logging::warn(fmt::format("the sender failed: {}", error.what()));
  }
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace

net::FileDescriptor bind_to(SocketAddress& address, int type) {
  net::FileDescriptor fd(socket(address.family(), type | SOCK_CLOEXEC, 0));
  const int yes = 1;
  if (type == SOCK_STREAM) setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  socklen_t bytes = SocketAddress::kBytes;
  if (!fd.is_open() || bind(fd.get(), address.raw(), bytes) != 0 ||
      getsockname(fd.get(), address.raw(), &bytes) != 0) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot listen on " + address.to_string());
  }
  return fd;
}

std::unique_ptr<SenderLink> SenderLink::start_here(const SenderSettings& settings,
                                                   const std::function<void()>& prepare) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "socketpair");
  }
  net::FileDescriptor ours(ends[0]);
  net::FileDescriptor theirs(ends[1]);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a sender");
  if (child == 0) be_sender(theirs.get(), settings, prepare, parent);
  theirs = {};
  const std::optional<Hello> hello = read_message<Hello>(ours.get());
  auto link = std::make_unique<SenderLink>(std::move(ours), hello.value_or(Hello{}), child);
  if (!hello) throw_lost();
  return link;
}

std::unique_ptr<SenderLink> SenderLink::await(SocketAddress address,
                                              const std::function<bool()>& is_interrupted) {
  const net::FileDescriptor listener = bind_to(address, SOCK_STREAM);
  listen(listener.get(), 1);
  logging::info(fmt::format("waiting for `millrace bench send` on {}", address.to_string()));
  while (!is_interrupted()) {
    if (!is_readable(listener, kLookForSignals)) continue;
    net::FileDescriptor control(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    setsockopt(control.get(), SOL_SOCKET, SO_RCVTIMEO, &kPatienceForMessage, sizeof(timeval));
    const std::optional<Hello> hello = read_message<Hello>(control.get());
    if (hello && hello->magic == kSenderMagic) {
      return std::make_unique<SenderLink>(std::move(control), *hello);
    }
    logging::warn("a caller was no sender of this version, so the wait goes on");
  }
  return nullptr;
}

SenderLink::SenderLink(net::FileDescriptor control, const Hello& hello, pid_t child)
    : control_(std::move(control)),
      shares_clock_(hello.clock != 0 && hello.clock == clock_digest()),
      child_(child) {}

SenderLink::~SenderLink() {
  if (child_ == 0) return;
  kill(child_, SIGKILL);
  waitpid(child_, nullptr, 0);
}

void SenderLink::attend(const Order& order, Timeline& timeline) {
  if (has_ordered_) {
    if (!account_ && read_account(0ns)) timeline.note_sender_done();
    return;
  }
  const Window window = timeline.window();
  if (!window.has_begun()) return;
  Order timed = order;
  timed.shares_clock = shares_clock_ ? 1 : 0;
  timed.origin = std::max(window.origin - (shares_clock_ ? Instant() : Clock::now()), 0ns);
  if (!write_message(control_.get(), timed)) throw_lost();
  has_ordered_ = true;
}

bool SenderLink::read_account(Duration patience) {
  if (!is_readable(control_, patience)) return false;
  account_ = read_message<Account>(control_.get());
  if (!account_ || !is_valid(*account_)) throw_lost();
  return true;
}

Account SenderLink::take_account() {
  if (!std::exchange(has_ordered_, false)) return {};
  if (!account_ && !read_account(kPatienceForAccount)) throw_lost();
  return *std::exchange(account_, std::nullopt);
}

Order order_for(const topo::Graph& graph, std::optional<uint32_t> node,
                const Experiment& experiment, const Load& load) {
  Order order{.warm_up = load.warm_up,
              .duration = load.duration,
              .arrivals = static_cast<uint32_t>(load.arrivals),
              .burst = load.burst};
  for (const auto& [index, spout] : experiment.spouts) {
    const topo::Component& component = graph.components[index];
    if (spout.feeding == Feeding::paced || (node && component.node != *node)) continue;
    const Load share = experiment.load_of(index, load);
    // The kernel deals sockets out to tasks by a hash, so it takes several for each to get any.
    const uint32_t tasks = component.tasks.count;
    order.targets.at(order.target_count++) = {
        share.per_second, share.seed, spout.port, spout.feeding == Feeding::tcp,
        tasks == 1 ? 1 : std::min(4 * tasks, kMaxConnections)};
  }
  return order;
}

}  // namespace millrace::lab
