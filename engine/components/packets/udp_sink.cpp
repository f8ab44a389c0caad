#include "engine/components/packets/udp_sink.h"

#include <fmt/core.h>

#include <cerrno>

#include "engine/api/basics.h"
#include "engine/api/feeds.h"
#include "engine/components/files/descriptors.h"
#include "engine/components/packets/udp_sockets.h"
#include "engine/components/records/record_bolt.h"

namespace millrace::components {
namespace packets {
namespace {

/// Keeps replays from spinning while the cause of a refusal lasts.
constexpr Duration kPauseAfterRefusal = std::chrono::milliseconds(100);
constexpr int kGroupTimeToLive = 1;
constexpr int kHostTimeToLive = 64;

/// Sends the tuples of one turn, and takes no more until it knows what became of them.
class UdpSink final : public Bolt {
 public:
  explicit UdpSink(Options options)
      : options_(std::move(options)), destination_(read_endpoints(options_, Use::send).front()) {}

  void prepare(TaskContext& context, Collector& /*out*/) override {
    context_ = &context;
    for (const InputStream& input : context.inputs()) {
      positions_.push_back(options_.has("field") ? input.position_of(options_.text("field")).value()
                                                 : 0);
    }
    sender_ = open_sender();
    bad_records_.prepare(context);
    sent_count_ = &context.metrics().add<CountMetric>("sent");
    refused_count_ = &context.metrics().add<CountMetric>("refused");
  }

  void execute(const Tuple& input, Collector& out) override {
    const size_t position = positions_[input.stream().index];
    const Value payload = input[position];
    if (!payload.is_blob() || payload.as_bytes().size() > sender_->max_payload_bytes()) {
      bad_records_.divert(input, fault_of(payload, input.stream().fields[position]), out);
      return out.ack(input);
    }
    receipts_.add(input);
    ++handed_over_;
    if (sender_->try_send(payload.as_bytes())) return;
    parked_ = as_text(payload.as_bytes());
    is_parked_ = true;
    context_->pause_input();
  }

  Progress flush(Collector& out) override {
    if (is_parked_) {
      if (!sender_->try_send(as_bytes(parked_))) return Progress::waiting;
      is_parked_ = false;
      context_->resume_input();
    }
    const DatagramSender::Tally tally = sender_->tally();
    if (tally.settled < handed_over_) return Progress::waiting;
    note(tally, out);
    if (!fail_at_) {
      out.ack(receipts_);
      return Progress::done;
    }
    if (!receipts_.empty() && context_->now() < *fail_at_) {
      context_->wake_at(*fail_at_);
      return Progress::waiting;
    }
    fail_at_.reset();
    out.postpone(receipts_);
    return Progress::done;
  }

  void renew(Collector& out) override { out.reset_timeout(receipts_); }

 private:
  std::unique_ptr<DatagramSender> open_sender() const {
    std::optional<int> time_to_live;
    if (options_.has("ttl")) time_to_live = static_cast<int>(options_.integer("ttl"));
    if (destination_.via.empty()) {
      return make_kernel_sender(connect_to(destination_, time_to_live), context_->io());
    }
    const SocketAddress& to = destination_.address;
    const int usual = to.is_multicast() ? kGroupTimeToLive : kHostTimeToLive;
    try {
      return context_->port(destination_.via)
          .open_sender({to.ipv4().value(), to.port()},
                       static_cast<uint8_t>(time_to_live.value_or(usual)));
    } catch (const std::runtime_error& error) {
      throw FatalError(destination_.where, error.what(), {});
    }
  }

  std::string fault_of(const Value& payload, std::string_view field) const {
    if (payload.is_blob()) {
      return fmt::format("field {} has {} bytes, and a datagram holds {}", in_quotes(field),
                         payload.as_bytes().size(), sender_->max_payload_bytes());
    }
    return fmt::format("field {} has the type {}; set `field` to one that holds bytes or text",
                       in_quotes(field), name_of(payload.type()));
  }

  // A sender does not say which datagrams it refused, so all of the turn's fail.
  void note(const DatagramSender::Tally& tally, Collector& out) {
    const uint64_t settled = tally.settled - noted_.settled;
    uint64_t refused = std::min(tally.refused - noted_.refused, settled);
    noted_ = tally;
    if (refused > 0 && tally.last_error == ECONNREFUSED) {
      // That is an answer to an earlier datagram. These have left.
      refused = 0;
      if (!std::exchange(has_met_closed_port_, true)) warn_of_closed_port();
    }
    sent_count_->add(static_cast<int64_t>(settled - refused));
    if (refused == 0) return;
    refused_count_->add(static_cast<int64_t>(refused));
    out.report_error(fmt::format("cannot send to {}: {}", destination_.address.to_string(),
                                 describe_errno(tally.last_error)));
    fail_at_ = context_->now() + kPauseAfterRefusal;
  }

  void warn_of_closed_port() const {
    logging::warn(fmt::format("nothing listens on UDP {}, so what {} sends there is lost",
                              destination_.address.to_string(), in_quotes(context_->component())));
  }

  Options options_;
  Endpoint destination_;
  TaskContext* context_ = nullptr;
  std::vector<size_t> positions_;  // By input.
  std::unique_ptr<DatagramSender> sender_;
  Receipts receipts_;
  uint64_t handed_over_ = 0;  // The parked one included.
  std::string parked_;
  bool is_parked_ = false;
  DatagramSender::Tally noted_;
  std::optional<Instant> fail_at_;
  bool has_met_closed_port_ = false;
  BadRecords bad_records_{StreamId{}};
  CountMetric* sent_count_ = nullptr;
  CountMetric* refused_count_ = nullptr;
};

TaskFactory configure(const Options& options) {
  return {.make_bolt = [options] { return std::make_unique<UdpSink>(options); }};
}

std::vector<StreamSpec> outputs(const Options& /*options*/) { return {bolt_error_stream()}; }

void check(const Options& options, std::span<const StreamSpec> /*inputs*/, Diagnostics& found) {
  read_endpoints(options, Use::send, found);
}

std::vector<OptionSpec> option_specs() {
  return {{.name = "address",
           .help = "Where to send: `HOST:PORT`, or a port alone for loopback. The host is "
                   "`localhost`, a numeric address or a multicast group, IPv6 in brackets.",
           .required = true},
          {.name = "field",
           .type = OptionType::field,
           .help = "The field that holds the bytes or text; by default the first."},
          {.name = "interface",
           .help = "The name or IPv4 address of the interface by which to send to the group. By "
                   "default the kernel's routes choose."},
          {.name = "via",
           .type = OptionType::node_port,
           .help = "Sends through this one of the node's `ports`, and not through the kernel."},
          {.name = "ttl",
           .type = OptionType::integer,
           .help = "The time to live. The default is 1 for a group, which no router passes on.",
           .min = 1,
           .max = 255}};
}

}  // namespace
}  // namespace packets

ComponentType udp_sink_component() {
  return {{.type = "udp",
           .help = "Sends each tuple as a UDP datagram, and acks it once the kernel or the device "
                   "has taken it.",
           .emits_help = "on `errors`, `error` and `record`",
           .options = packets::option_specs(),
           .outputs = packets::outputs,
           .check = packets::check,
           .load = 0.5,
           .exactly_once_obstacle =
               [](const Options&) { return "a rollback would send its datagrams again"; }},
          packets::configure};
}

}  // namespace millrace::components
