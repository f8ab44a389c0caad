#include "engine/components/sockets/udp.h"

#include <fmt/core.h>

#include "engine/components/sockets/datagram_socket.h"
#include "engine/components/sockets/outbox.h"

namespace millrace::components {
namespace {

constexpr Duration kCountDropsEvery = std::chrono::seconds(1);
constexpr Duration kWarnOfDropsEvery = std::chrono::seconds(10);

enum class Format : uint8_t { line, lines, bytes };

struct UdpSettings {
  std::shared_ptr<SharedPort> port;
  Format format;
  bool has_peer;
  size_t buffer_bytes;
  std::optional<Location> buffer_where;  // If the user chose the size.
};

std::string_view without_newline(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
  return text;
}

class Udp final : public Spout {
 public:
  explicit Udp(UdpSettings settings)
      : settings_(std::move(settings)),
        outbox_({.has_peer = settings_.has_peer, .is_binary = settings_.format == Format::bytes}) {}

  void open(TaskContext& context) override {
    context_ = &context;
    outbox_.open(context);
    socket_.emplace(settings_.port->open(context), settings_.buffer_bytes, context.io());
    if (settings_.buffer_where && socket_->granted_buffer_bytes() < settings_.buffer_bytes) {
      warn_of_small_buffer();
    }
    dropped_ = &context.metrics().add<CountMetric>("dropped");
    context.every(kCountDropsEvery, [this] { count_drops(context_->now() >= next_warning_time_); });
  }

  Next next(SpoutCollector& out) override {
    outbox_.replay(out);
    while (out.has_room()) {
      if (outbox_.is_full() && !is_stopping_) return Next::waiting;
      if (unsent_.empty() && !receive()) return is_stopping_ ? Next::exhausted : Next::waiting;
      outbox_.emit(take_record(), peer_, out);
    }
    return Next::more;
  }

  void ack(MessageId id) override { outbox_.ack(id); }
  void fail(MessageId id) override { outbox_.fail(id); }

  bool begin_stop() override {
    is_stopping_ = true;
    socket_->stop();
    count_drops(true);
    return true;
  }

  void close() override {
    if (dropped_ != nullptr) count_drops(true);
  }

 private:
  bool receive() {
    const std::optional<DatagramSocket::Datagram> datagram = socket_->next();
    if (!datagram) return false;
    unsent_ = datagram->bytes;
    if (settings_.has_peer) peer_ = datagram->sender->format(peer_buffer_);
    return true;
  }

  std::string_view take_record() {
    const size_t newline =
        settings_.format == Format::lines ? unsent_.find('\n') : std::string_view::npos;
    const std::string_view record =
        newline == std::string_view::npos ? unsent_ : unsent_.substr(0, newline + 1);
    unsent_.remove_prefix(record.size());
    return settings_.format == Format::bytes ? record : without_newline(record);
  }

  void warn_of_small_buffer() const {
    log::warn_once("receive_buffer " + context_->component(),
                   fmt::format("{0}:{1}: the kernel grants a receive buffer of {2} bytes, not {3}; "
                               "set the sysctl net.core.rmem_max to {3}",
                               settings_.buffer_where->file, settings_.buffer_where->line,
                               socket_->granted_buffer_bytes(), settings_.buffer_bytes));
  }

  void count_drops(bool may_warn) {
    const uint32_t drops = socket_->take_drops();
    dropped_->add(drops);
    untold_drops_ += drops;
    if (untold_drops_ == 0 || !may_warn) return;
    log::warn(fmt::format(
        "the kernel dropped {} of the datagrams for {}, whose receive buffer has {} bytes; raise "
        "`receive_buffer` and the sysctl net.core.rmem_max, or speed up what follows it",
        std::exchange(untold_drops_, 0), in_quotes(context_->component()),
        socket_->granted_buffer_bytes()));
    next_warning_time_ = context_->now() + kWarnOfDropsEvery;
  }

  UdpSettings settings_;
  Outbox outbox_;
  TaskContext* context_ = nullptr;
  std::optional<DatagramSocket> socket_;
  std::string_view unsent_;  // The rest of the current datagram.
  SocketAddress::TextBuffer peer_buffer_{};
  std::string_view peer_;
  CountMetric* dropped_ = nullptr;
  uint64_t untold_drops_ = 0;
  Instant next_warning_time_{};
  bool is_stopping_ = false;
};

Format format_of(const Options& options) {
  if (options.text("format") == "bytes") return Format::bytes;
  return options.text("format") == "lines" ? Format::lines : Format::line;
}

TaskFactory configure(const Options& options) {
  UdpSettings settings{.port = std::make_shared<SharedPort>(SOCK_DGRAM, options),
                       .format = format_of(options),
                       .has_peer = options.boolean("peer"),
                       .buffer_bytes = static_cast<size_t>(options.integer("receive_buffer")),
                       .buffer_where = {}};
  if (options.is_explicit("receive_buffer"))
    settings.buffer_where = options.where("receive_buffer");
  return {.make_spout = [settings] { return std::make_unique<Udp>(settings); }};
}

std::vector<StreamSpec> outputs(const Options& options) {
  return {stream_with_peer(format_of(options) == Format::bytes ? "bytes" : "line", options)};
}

std::vector<OptionSpec> option_specs() {
  return {{.name = "format",
           .type = OptionType::choice,
           .help = "What a datagram becomes: one `line`, without a trailing LF or CRLF; a tuple "
                   "for each of its `lines`; or its `bytes`, unchanged.",
           .fallback = "line",
           .choices = {"line", "lines", "bytes"}},
          {.name = "receive_buffer",
           .type = OptionType::size,
           .help = "The kernel's queue, for each task. The sysctl net.core.rmem_max caps it.",
           .fallback = "4MiB",
           .min = 4 * kKiB,
           .max = 512 * kMiB}};
}

}  // namespace

ComponentType udp_component() {
  return {
      listening_spout(
          {.type = "udp",
           .help = "Receives UDP datagrams. Those that the kernel drops are counted in the metric "
                   "`dropped`, and warned of.",
           .emits_help = "`line`, or `bytes` in that format, and `peer` if asked for",
           .options = option_specs(),
           .outputs = outputs}),
      configure};
}

}  // namespace millrace::components
