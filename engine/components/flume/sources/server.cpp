#include "engine/components/flume/sources/server.h"

#include <fmt/format.h>
#include <sys/epoll.h>

#include <list>
#include <map>
#include <system_error>

#include "engine/components/flume/sources/put_queue.h"
#include "engine/components/flume/wire/names.h"
#include "engine/components/sockets/acceptor.h"

namespace millrace::flume {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxQueuedBytes = 4 * kMiB;
constexpr size_t kReadBytes = 64 * kKiB;
constexpr size_t kMaxUnsentBytes = 64 * kKiB;
// Only a few connections at a time may hold more than this of a request.
constexpr size_t kSmallRequestBytes = 256 * kKiB;
constexpr size_t kMaxLargeRequests = 4;
constexpr size_t kAcceptsPerCall = 16;
constexpr size_t kReadsPerCall = 16;
constexpr int kReplyDeflateLevel = 1;
constexpr char kTlsHandshakeByte = 0x16;
constexpr Duration kSweepInterval = 100ms;
constexpr Duration kLastWords = 500ms;

struct Connection {
  Connection(components::Acceptor::Accepted accepted, uint16_t own_port, Instant now)
      : address(accepted.peer),
        own_port(own_port),
        socket(std::move(accepted.socket)),
        last_heard(now) {}

  SocketAddress address;
  uint16_t own_port;
  SocketStream socket;
  std::optional<Layers> layers;
  std::unique_ptr<Protocol> protocol;
  Instant last_heard;
  Instant waiting_since = kNever;  // For the rest of a request, or for it to read.
  size_t unanswered = 0;
  bool is_listed = false;  // Among those that may have input.
  bool is_large = false;
  bool has_ended = false;  // Nothing more is read.
};

class Server final : public Spout, Requests {
 public:
  Server(ServerSettings settings, ProtocolMaker make_protocol)
      : settings_(std::move(settings)), make_protocol_(std::move(make_protocol)) {}

  void open(TaskContext& context) override {
    context_ = &context;
    if (!poller_.is_open()) throw std::system_error(errno, std::generic_category(), "epoll");
    puts_.open(context);
    for (const auto& port : settings_.ports) {
      auto socket = port->open(
          context, listeners_.empty() ? "port" : fmt::format("port_{}", listeners_.size() + 1));
      const uint16_t number = socket.address->port();
      listeners_.emplace_back(std::piecewise_construct,
                              std::forward_as_tuple(std::move(socket), context),
                              std::tuple(number));
    }
    if (settings_.needs_names) names_.emplace(context);
    context.metrics().add<GaugeMetric>("connections", [this] { return connections_.size(); });
    context.io().wait_readable(poller_.get(), poll_wait_);
  }

  Next next(SpoutCollector& out) override {
    out_ = &out;
    if (!poll_wait_.in_flight()) take_events();
    bool has_more = stop_time_ == kNever && accept_some();
    has_more = read_some() || has_more;
    puts_.emit(out);
    send_replies();
    if (context_->now() >= next_sweep_) sweep();
    if (has_more || puts_.has_more_to_emit()) return Next::more;
    if (stop_time_ != kNever && connections_.empty() && puts_.empty()) return Next::exhausted;
    if (has_deadlines_ || stop_time_ != kNever) context_->wake_at(next_sweep_);
    return Next::waiting;
  }

  // These reply themselves, as `next` is not called while a channel holds the source back.
  void ack(MessageId id) override {
    puts_.ack(id);
    send_replies();
  }
  void fail(MessageId id) override {
    puts_.fail(id);
    send_replies();
  }

  bool begin_stop() override {
    stop_time_ = context_->now();
    next_sweep_ = {};
    // A sender that gets no answer has no other way to learn what was lost.
    while (!settings_.request_timeout && accept_some()) {
    }
    for (const auto& [acceptor, port] : listeners_) acceptor.stop();
    return true;
  }

 private:
  using Id = uint64_t;

  void take_events() {
    std::array<epoll_event, 256> events;
    const int count = epoll_wait(poller_.get(), events.data(), events.size(), 0);
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      const Id id = event.data.u64;
      const auto found = connections_.find(id);
      if (found == connections_.end()) continue;
      list(id, found->second);
      if (found->second.socket.unsent_bytes() > 0) unsent_.insert(id);
    }
    context_->io().wait_readable(poller_.get(), poll_wait_);
  }

  void list(Id id, Connection& connection) {
    if (!std::exchange(connection.is_listed, true)) readable_.push_back(id);
  }

  /// Returns whether to go on at once.
  bool accept_some() {
    for (auto& [acceptor, port] : listeners_) {
      for (size_t taken = 0; connections_.size() < settings_.max_connections; ++taken) {
        if (taken == kAcceptsPerCall) return true;
        std::optional<components::Acceptor::Accepted> accepted = acceptor.accept();
        if (!accepted) break;
        const Id id = ++last_id_;
        Connection& connection =
            connections_.try_emplace(id, std::move(*accepted), port, context_->now()).first->second;
        epoll_event wanted{EPOLLIN | EPOLLOUT | EPOLLET, {.u64 = id}};
        if (epoll_ctl(poller_.get(), EPOLL_CTL_ADD, connection.socket.descriptor(), &wanted) != 0) {
          end(id, connection, std::generic_category().message(errno));
        }
        list(id, connection);
        has_deadlines_ = settings_.request_timeout.has_value();
      }
    }
    if (connections_.size() >= settings_.max_connections) {
      logging::warn_once(
          "max_connections " + context_->component(),
          fmt::format("{} has reached `max_connections` ({}), so new ones wait; raise "
                      "it, in a Flume file as 'millrace.max_connections'",
                      in_quotes(context_->component()), settings_.max_connections));
    }
    return false;
  }

  /// A piece from each connection in turn. Returns whether to go on at once.
  bool read_some() {
    size_t reads = 0;
    for (size_t held_up = 0; held_up < readable_.size() && !puts_.is_full();) {
      if (reads == kReadsPerCall) return true;
      const Id id = readable_.front();
      readable_.pop_front();
      const auto found = connections_.find(id);
      if (found == connections_.end()) continue;
      Connection& connection = found->second;
      connection.is_listed = false;
      if (connection.has_ended || connection.socket.unsent_bytes() > kMaxUnsentBytes) continue;
      if (must_wait(connection)) {
        list(id, connection);
        ++held_up;
        continue;
      }
      held_up = 0;
      ++reads;
      try {
        read(id, connection);
      } catch (const std::runtime_error& error) {
        end(id, connection, error.what());
      }
    }
    return false;
  }

  bool must_wait(Connection& connection) {
    if (!connection.protocol) return names_ && !names_->find(connection.address);
    if (connection.is_large || connection.protocol->held_bytes() < kSmallRequestBytes) return false;
    if (!settings_.request_timeout) return false;
    connection.is_large = large_requests_ < kMaxLargeRequests;
    if (connection.is_large) ++large_requests_;
    return !connection.is_large;
  }

  /// False if nothing has come yet.
  bool greet(Connection& connection) {
    const Peer peer{connection.address.host(), connection.address.port(),
                    names_ ? names_->find(connection.address).value_or("") : "",
                    connection.own_port};
    if (settings_.filter && !settings_.filter->allows(peer.address, peer.name)) {
      throw WireError("the IP filter denies it");
    }
    const std::optional<char> first = connection.socket.peek();
    if (!first) return false;
    connection.layers.emplace(connection.socket, settings_.tls.get(),
                              settings_.deflates ? std::optional(kReplyDeflateLevel) : std::nullopt,
                              first == kTlsHandshakeByte ? Layers::Order::tls_outermost
                                                         : Layers::Order::deflate_outermost);
    connection.protocol = make_protocol_(peer);
    return true;
  }

  void read(Id id, Connection& connection) {
    if (!connection.protocol && !greet(connection)) return;
    reading_ = id;
    Stream& stream = connection.layers->top();
    const std::optional<size_t> got = stream.read(buffer_);
    if (connection.socket.unsent_bytes() > 0) unsent_.insert(id);
    if (!got) {
      connection.protocol->finish(*this);
      return end(id, connection, {});
    }
    connection.last_heard = context_->now();
    if (*got > 0) {
      connection.protocol->read({buffer_.data(), *got}, *this);
      list(id, connection);
    }
    if (connection.protocol->held_bytes() < kSmallRequestBytes) give_up_large(connection);
    if (connection.protocol->held_bytes() > 0 || stream.is_opening())
      has_deadlines_ = settings_.request_timeout.has_value();
  }

  EventBatch spare() override { return puts_.spare(); }

  void add(Request request) override {
    Connection& connection = connections_.at(reading_);
    if (!request.problem.empty()) report(connection, request.problem);
    if (request.closes) connection.has_ended = true;
    connection.waiting_since = kNever;
    ++connection.unanswered;
    const bool may_be_refused = !request.refusal.empty();
    const auto answer = [this, id = reading_, reply = std::move(request.reply),
                         refusal = std::move(request.refusal)](bool is_stored) {
      send(id, is_stored ? reply : refusal);
    };
    puts_.add({std::move(request.events), answer, may_be_refused, request.is_single});
  }

  void send(Id id, std::string_view reply) {
    Connection& connection = connections_.at(id);
    --connection.unanswered;
    unsent_.insert(id);
    try {
      if (!reply.empty()) connection.layers->top().write(reply);
    } catch (const WireError&) {
      connection.has_ended = true;
    }
  }

  void send_replies() {
    for (; !unsent_.empty(); unsent_.erase(unsent_.begin())) {
      const Id id = *unsent_.begin();
      Connection& connection = connections_.at(id);
      const bool was_blocked = connection.socket.unsent_bytes() > kMaxUnsentBytes;
      try {
        connection.socket.flush();
      } catch (const WireError&) {
        // What it sent before it went can still be read.
        list(id, connection);
      }
      if (was_blocked && connection.socket.unsent_bytes() <= kMaxUnsentBytes) list(id, connection);
      if (connection.socket.unsent_bytes() > 0) {
        has_deadlines_ = settings_.request_timeout.has_value();
      } else if (connection.has_ended && connection.unanswered == 0) {
        remove(id);
      }
    }
  }

  void report(const Connection& connection, std::string_view problem) {
    if (out_ != nullptr)
      puts_.report(fmt::format("from {}: {}", connection.address.to_string(), problem), *out_);
  }

  /// It goes once its requests are answered.
  void end(Id id, Connection& connection, std::string_view problem) {
    if (!problem.empty()) report(connection, problem);
    connection.has_ended = true;
    give_up_large(connection);
    connection.protocol.reset();
    unsent_.insert(id);
  }

  void give_up_large(Connection& connection) {
    if (std::exchange(connection.is_large, false)) --large_requests_;
  }

  void remove(Id id) {
    give_up_large(connections_.at(id));
    connections_.erase(id);
  }

  /// Whether it is the peer that keeps us waiting.
  static bool is_dawdling(const Connection& connection) {
    if (connection.socket.unsent_bytes() > 0) return true;
    if (connection.has_ended) return false;
    return connection.protocol &&
           (connection.protocol->held_bytes() > 0 || connection.layers->top().is_opening());
  }

  void sweep() {
    const Instant now = context_->now();
    const Duration since_last = now - std::exchange(last_sweep_, now);
    next_sweep_ = now + kSweepInterval;
    const bool is_full = connections_.size() >= settings_.max_connections;
    has_deadlines_ = is_full && settings_.request_timeout;
    std::vector<Id> stuck;
    for (auto& [id, connection] : connections_) {
      if (!is_overdue(id, connection, since_last, is_full)) continue;
      if (connection.unanswered == 0) stuck.push_back(id);
      connection.has_ended = true;
    }
    for (const Id id : stuck) remove(id);
    send_replies();
  }

  bool is_overdue(Id id, Connection& connection, Duration since_last, bool is_full) {
    const Instant now = context_->now();
    if (stop_time_ != kNever) {
      const bool is_late = now - stop_time_ > kLastWords;
      const bool is_quiet = settings_.request_timeout || !connection.is_listed;
      if (!connection.has_ended && (is_late || is_quiet)) {
        const bool is_cut = !settings_.request_timeout && connection.protocol &&
                            connection.protocol->held_bytes() > 0;
        end(id, connection, is_cut ? "the run stopped in the middle of a line" : "");
      }
      return is_late && !unsent_.contains(id);
    }
    if (!settings_.request_timeout) return false;
    if (!is_dawdling(connection)) {
      connection.waiting_since = kNever;
      // Idle ones make way for those that wait to be accepted.
      return is_full && !connection.is_listed &&
             now - connection.last_heard > *settings_.request_timeout;
    }
    has_deadlines_ = true;
    connection.waiting_since = std::min(connection.waiting_since, now);
    // Time in which it was not read is not its fault.
    if (connection.is_listed && now - connection.last_heard > kSweepInterval)
      connection.waiting_since += since_last;
    if (now - connection.waiting_since <= *settings_.request_timeout) return false;
    report(connection, "it took longer than `request_timeout`");
    return true;
  }

  ServerSettings settings_;
  ProtocolMaker make_protocol_;
  TaskContext* context_ = nullptr;
  SpoutCollector* out_ = nullptr;
  PutQueue puts_{kMaxQueuedBytes};
  std::list<std::pair<components::Acceptor, uint16_t>> listeners_;
  FileDescriptor poller_{epoll_create1(EPOLL_CLOEXEC)};
  IoOperation poll_wait_{[](int /*result*/) {}};
  std::optional<PeerNames> names_;

  std::map<Id, Connection> connections_;
  std::deque<Id> readable_;
  std::set<Id> unsent_;  // Those that have output, or may be done.
  Id last_id_ = 0;
  Id reading_ = 0;
  size_t large_requests_ = 0;
  std::vector<char> buffer_ = std::vector<char>(kReadBytes);

  bool has_deadlines_ = false;
  Instant next_sweep_{};
  Instant last_sweep_{};
  Instant stop_time_ = kNever;
};

}  // namespace

std::unique_ptr<Spout> make_server(ServerSettings settings, ProtocolMaker make_protocol) {
  return std::make_unique<Server>(std::move(settings), std::move(make_protocol));
}

}  // namespace millrace::flume
