#include "engine/components/sockets/tcp.h"

#include <fmt/core.h>

#include <system_error>

#include "engine/components/sockets/acceptor.h"
#include "engine/components/sockets/connections.h"
#include "engine/components/sockets/outbox.h"

namespace millrace::components {
namespace {

// So that a rush of connections does not hold the core.
constexpr size_t kAcceptsPerCall = 16;

struct TcpSettings {
  std::shared_ptr<SharedPort> port;
  size_t max_connections;
  size_t max_line_bytes;
  bool has_peer;
};

class Tcp final : public Spout {
 public:
  explicit Tcp(TcpSettings settings) : settings_(std::move(settings)) {}

  void open(TaskContext& context) override {
    context_ = &context;
    errors_ = context.stream("errors");
    outbox_.open(context);
    acceptor_.emplace(settings_.port->open(context), context);
    connections_.emplace(context.io(), settings_.max_line_bytes);
    bad_records_ = &context.metrics().add<CountMetric>("bad_records");
    connection_count_ = &context.metrics().add<GaugeMetric>("connections");
  }

  Next next(SpoutCollector& out) override {
    outbox_.replay(out);
    while (out.has_room() && may_take_input()) {
      const std::optional<Connections::Received> received = connections_->next();
      if (!received) break;
      if (received->piece.fault == LineSplitter::Fault::none) {
        const std::array<Value, 2> values{received->piece.text, received->peer};
        outbox_.emit(std::span<const Value>(values.data(), settings_.has_peer ? 2 : 1), {}, out);
      } else {
        reject(*received, out);
      }
    }
    if (may_take_input()) connections_->start_reads();
    const bool has_more_callers = !is_stopping_ && accept_some();
    connection_count_->set(static_cast<double>(connections_->size()));
    if (!out.has_room() || has_more_callers) return Next::more;
    return is_stopping_ && connections_->size() == 0 ? Next::exhausted : Next::waiting;
  }

  void ack(MessageId id) override { outbox_.ack(id); }
  void fail(MessageId id) override { outbox_.fail(id); }

  bool begin_stop() override {
    is_stopping_ = true;
    acceptor_->stop();
    connections_->stop();
    return true;
  }

 private:
  bool may_take_input() const { return is_stopping_ || !outbox_.is_full(); }

  /// Returns whether to go on at once.
  bool accept_some() {
    for (size_t taken = 0; taken < kAcceptsPerCall; ++taken) {
      if (connections_->size() >= settings_.max_connections) return false;
      std::optional<Acceptor::Accepted> accepted = acceptor_->accept();
      if (!accepted) return false;
      connections_->add(std::move(accepted->socket), accepted->peer.to_string());
      if (connections_->size() == settings_.max_connections) warn_of_limit();
    }
    return true;
  }

  void warn_of_limit() const {
    logging::warn_once("max_connections " + context_->component(),
                       fmt::format("{} has reached `max_connections` ({}), so new ones wait until "
                                   "others close; raise it if more senders must be heard at once",
                                   in_quotes(context_->component()), settings_.max_connections));
  }

  std::string cause_of(const Connections::Received& received) const {
    if (received.piece.fault == LineSplitter::Fault::too_long) {
      return fmt::format("the line is longer than `max_line` ({} bytes)", settings_.max_line_bytes);
    }
    if (received.error == 0) return "the run stopped in the middle of the line";
    return fmt::format("the connection broke in the middle of the line ({})",
                       std::generic_category().message(received.error));
  }

  void reject(const Connections::Received& received, SpoutCollector& out) {
    const std::string cause = cause_of(received);
    bad_records_->add();
    out.emit({received.peer, received.piece.number, cause, received.piece.text},
             {.route = {.stream = errors_}});
    out.report_error(
        fmt::format("line {} from {}: {}", received.piece.number, received.peer, cause));
  }

  TcpSettings settings_;
  Outbox outbox_;
  TaskContext* context_ = nullptr;
  StreamId errors_{};
  CountMetric* bad_records_ = nullptr;
  GaugeMetric* connection_count_ = nullptr;
  std::optional<Acceptor> acceptor_;
  std::optional<Connections> connections_;
  bool is_stopping_ = false;
};

TaskFactory configure(const Options& options) {
  const TcpSettings settings{
      .port = std::make_shared<SharedPort>(
          SOCK_STREAM, std::get<SocketAddress>(SocketAddress::parse(options.text("address"))),
          options.where("address")),
      .max_connections = static_cast<size_t>(options.integer("max_connections")),
      .max_line_bytes = static_cast<size_t>(options.integer("max_line")),
      .has_peer = options.boolean("peer")};
  return {.make_spout = [settings] { return std::make_unique<Tcp>(settings); }};
}

std::vector<StreamSpec> outputs(const Options& options) {
  return {stream_with_peer("line", options),
          {.name = "errors", .fields = {"file", "line", "error", "record"}}};
}

void check(const Options& options, std::span<const StreamSpec> /*inputs*/, Diagnostics& found) {
  const std::string& text = options.text("address");
  const std::optional<SocketAddress> address = read_address(text, options, "address", found);
  if (!address || !address->is_multicast()) return;
  found.error(options.where("address"),
              fmt::format("the address {} is a multicast group", in_quotes(text)),
              "write an address of this machine");
}

std::vector<OptionSpec> option_specs() {
  return {listening_address_option(),
          {.name = "max_connections",
           .type = OptionType::integer,
           .help = "Open at once, for each task. Further ones wait until one closes.",
           .fallback = "1024",
           .min = 1,
           .max = 1e6},
          {.name = "max_line",
           .type = OptionType::size,
           .help = "A longer line is skipped, as a bad record.",
           .fallback = "1MiB",
           .min = 1,
           .max = kMaxTupleBytes},
          peer_option()};
}

}  // namespace

ComponentType tcp_component() {
  return {{.type = "tcp",
           .role = Role::spout,
           .help = "Listens for TCP connections and reads lines from them. Drops a leading UTF-8 "
                   "BOM and the CR of a CRLF. The sender gets no acknowledgement.",
           .emits_help = "`line`, and `peer` if asked for. On `errors`: `file` (the sender), "
                         "`line`, `error`, `record`",
           .options = option_specs(),
           .outputs = outputs,
           .check = check,
           .load = 0.3,
           .needs_one_node = true,
           .exactly_once_obstacle =
               [](const Options&) { return "a sender cannot be asked for its lines again"; }},
          configure};
}

}  // namespace millrace::components
