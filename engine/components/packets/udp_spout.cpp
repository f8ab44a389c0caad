#include "engine/components/packets/udp_spout.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/api/feeds.h"
#include "engine/components/packets/checks.h"
#include "engine/components/packets/feed_output.h"
#include "engine/components/packets/udp_sockets.h"
#include "engine/components/sockets/shared_port.h"

namespace millrace::components {
namespace packets {
namespace {

constexpr Duration kCountDropsEvery = std::chrono::seconds(1);
constexpr Duration kWarnOfDropsEvery = std::chrono::seconds(10);

struct UdpSettings {
  FeedSettings feed;
  std::vector<Endpoint> endpoints;
  std::vector<std::shared_ptr<SharedPort>> ports{};  // By endpoint, for the kernel's unicast.
  size_t buffer_bytes = 0;
  std::optional<Location> buffer_where{};  // If the user chose the size.
  std::optional<Duration> end_when_idle{};
};

/// Feed A or feed B of one task.
class Input {
 public:
  Input(const UdpSettings& settings, size_t index, TaskContext& context)
      : name_(in_quotes(context.component())), endpoint_(settings.endpoints[index]) {
    if (endpoint_.via.empty()) {
      open_socket(settings, index, context);
    } else {
      open_port(context);
    }
    if (held_address_) return;  // SharedPort has told of it.
    logging::info(fmt::format("{} listens on UDP {}", name_, endpoint_.address.to_string()));
  }

  Feed& feed() { return *feed_; }
  /// The next datagram, which stays where it was received until it is taken.
  const std::optional<FeedPacket>& head() const { return head_; }
  /// Returns whether that gave it a head.
  bool refill() { return !head_ && (head_ = feed_->next()); }
  FeedPacket take() { return *std::exchange(head_, std::nullopt); }

  uint64_t count_drops() {
    const uint64_t drops = feed_->take_drops();
    untold_drops_ += drops;
    return drops;
  }

  /// Returns whether there were any.
  bool warn_of_drops() {
    const uint64_t drops = std::exchange(untold_drops_, 0);
    if (drops == 0) return false;
    if (endpoint_.via.empty()) {
      logging::warn(fmt::format(
          "the kernel dropped {} of the datagrams for {}, whose receive buffer has {} bytes; raise "
          "`receive_buffer` and the sysctl net.core.rmem_max, or speed up what follows it",
          drops, name_, granted_bytes_));
    } else {
      logging::warn(
          fmt::format("port {} dropped {} of the datagrams for {}; speed up what follows it",
                      in_quotes(endpoint_.via), drops, name_));
    }
    return true;
  }

 private:
  void open_socket(const UdpSettings& settings, size_t index, TaskContext& context) {
    SharedPort::Socket socket =
        endpoint_.address.is_multicast()
            ? SharedPort::Socket{join_group(endpoint_), nullptr}
            : settings.ports[index]->open(context, index == 0 ? "port" : "port_b");
    held_address_ = std::move(socket.address);
    granted_bytes_ = set_receive_buffer(socket.fd, settings.buffer_bytes);
    feed_ = make_kernel_feed(std::move(socket.fd), context.io());
    if (!settings.buffer_where || granted_bytes_ >= settings.buffer_bytes) return;
    logging::warn_once(
        fmt::format("receive_buffer {}", name_),
        fmt::format("{0}:{1}: the kernel grants a receive buffer of {2} bytes, not {3}; "
                    "set the sysctl net.core.rmem_max to {3}",
                    settings.buffer_where->file, settings.buffer_where->line, granted_bytes_,
                    settings.buffer_bytes));
  }

  void open_port(TaskContext& context) try {
    feed_ = context.port(endpoint_.via)
                .open_feed({endpoint_.address.ipv4().value(), endpoint_.address.port()},
                           endpoint_.source ? endpoint_.source->ipv4().value() : 0);
  } catch (const std::runtime_error& error) {
    throw FatalError(endpoint_.where, error.what(), {});
  }

  std::string name_;
  Endpoint endpoint_;
  std::shared_ptr<const SocketAddress> held_address_;
  std::unique_ptr<Feed> feed_;
  std::optional<FeedPacket> head_;
  size_t granted_bytes_ = 0;
  uint64_t untold_drops_ = 0;
};

/// Datagrams are offered in the order of their receive times, and waits are measured in those. So a
/// task that was held up finds no gap that one that kept up would not have found.
class UdpSpout final : public Spout {
 public:
  explicit UdpSpout(UdpSettings settings)
      : settings_(std::move(settings)), output_(settings_.feed) {}

  void open(TaskContext& context) override {
    context_ = &context;
    output_.open(context);
    for (size_t index = 0; index < settings_.endpoints.size(); ++index) {
      inputs_.emplace_back(settings_, index, context);
    }
    dropped_ = &context.metrics().add<CountMetric>("dropped");
    context.every(kCountDropsEvery, [this] { count_drops(context_->now() >= next_warning_time_); });
  }

  Next next(SpoutCollector& out) override {
    const Next next = pump(out);
    if (next == Next::exhausted) stop_feeds();
    return next;
  }

  void ack(MessageId id) override { output_.ack(id); }
  void fail(MessageId id) override { output_.fail(id); }

  bool begin_stop() override {
    output_.begin_stop();
    stop_feeds();
    return true;
  }

  void close() override {
    if (dropped_ != nullptr) count_drops(true);
  }

 private:
  Next pump(SpoutCollector& out) {
    for (size_t taken = 0; taken < FeedOutput::kDatagramsPerCall; ++taken) {
      if (const std::optional<Next> next = output_.catch_up(out)) return *next;
      if (has_input_ended_) return Next::exhausted;
      Input* const input = earliest();
      if (input == nullptr) {
        if (!pass_time()) return Next::waiting;
        continue;
      }
      if (settings_.feed.arbiter) {
        output_.advance_to(clock_.follow(input->head()->received));
        if (const std::optional<Next> next = output_.catch_up(out)) return *next;
      }
      const FeedPacket packet = input->take();
      Datagram datagram{packet.payload, packet.received};
      if (settings_.feed.has_peer) datagram.peer = SocketAddress::copy_of(*packet.sender);
      output_.offer(static_cast<size_t>(input - inputs_.data()), datagram);
      last_taken_ = context_->now();
      silence_.reset();
    }
    return Next::more;
  }

  Input* earliest() {
    // A feed that was empty is asked again, as it may have got one before the other did.
    for (bool has_grown = true; has_grown;) {
      has_grown = false;
      for (Input& input : inputs_) has_grown = input.refill() || has_grown;
    }
    Input* first = nullptr;
    for (Input& input : inputs_) {
      if (!input.head()) continue;
      if (first == nullptr || input.head()->received < first->head()->received) first = &input;
    }
    return first;
  }

  /// For when no feed has a datagram. Returns whether the output may have more to emit.
  bool pass_time() {
    if (is_stopped_) {
      const auto is_drained = [](Input& input) { return input.feed().is_drained(); };
      return std::ranges::all_of(inputs_, is_drained) && end_input();
    }
    const std::optional<Duration> deadline = output_.deadline();
    if (!last_taken_ || (!deadline && !settings_.end_when_idle)) return false;
    const Instant now = context_->now();
    // The clock was read before that datagram was taken, perhaps long before.
    if (now == *last_taken_) {
      context_->wake_at(now);
      return false;
    }
    if (!silence_) silence_ = {now, output_.time()};
    if (settings_.end_when_idle && has_come(silence_->since + *settings_.end_when_idle)) {
      return end_input();
    }
    if (!deadline || !has_come(silence_->since + (*deadline - silence_->feed_time))) return false;
    output_.advance_to(*deadline);
    return true;
  }

  /// If it has not, the task will be woken then.
  bool has_come(Instant time) {
    if (time > context_->now()) context_->wake_at(time);
    return time <= context_->now();
  }

  /// Returns true.
  bool end_input() {
    output_.end_input();
    return has_input_ended_ = true;
  }

  void stop_feeds() {
    if (std::exchange(is_stopped_, true)) return;
    for (Input& input : inputs_) input.feed().stop();
    count_drops(true);
  }

  void count_drops(bool may_warn) {
    for (Input& input : inputs_) {
      dropped_->add(static_cast<int64_t>(input.count_drops()));
      if (may_warn && input.warn_of_drops()) {
        next_warning_time_ = context_->now() + kWarnOfDropsEvery;
      }
    }
  }

  /// When the feeds were found empty, on the task's clock and on that of the datagrams.
  struct Silence {
    Instant since;
    Duration feed_time;
  };

  UdpSettings settings_;
  FeedOutput output_;
  TaskContext* context_ = nullptr;
  std::vector<Input> inputs_;
  SteadyTime clock_;
  std::optional<Instant> last_taken_;
  std::optional<Silence> silence_;
  CountMetric* dropped_ = nullptr;
  Instant next_warning_time_{};
  bool is_stopped_ = false;
  bool has_input_ended_ = false;
};

TaskFactory configure(const Options& options) {
  UdpSettings settings{.feed = FeedSettings::read(options),
                       .endpoints = read_endpoints(options, Use::receive),
                       .buffer_bytes = static_cast<size_t>(options.integer("receive_buffer"))};
  for (const Endpoint& endpoint : settings.endpoints) {
    settings.ports.push_back(
        std::make_shared<SharedPort>(SOCK_DGRAM, endpoint.address, endpoint.where));
  }
  if (options.is_explicit("receive_buffer")) {
    settings.buffer_where = options.where("receive_buffer");
  }
  if (options.has("end_when_idle")) settings.end_when_idle = options.duration("end_when_idle");
  return {.make_spout = [settings] { return std::make_unique<UdpSpout>(settings); }};
}

void check(const Options& options, std::span<const StreamSpec> /*inputs*/, Diagnostics& found) {
  FeedSettings::read(options, found);
  const std::vector<Endpoint> endpoints = read_endpoints(options, Use::receive, found);
  if (endpoints.empty()) return;
  const auto uses_kernel = [](const Endpoint& endpoint) { return endpoint.via.empty(); };
  if (options.is_explicit("receive_buffer") && std::ranges::none_of(endpoints, uses_kernel)) {
    found.error(options.where("receive_buffer"),
                "`receive_buffer` is the kernel's, which `via` bypasses", "remove it");
  }
  for (const std::string_view key : {"sequence", "via", "end_when_idle"}) {
    if (options.has(key)) return check_one_task(options, fmt::format("`{}`", key), found);
  }
  if (endpoints.front().address.is_multicast()) check_one_task(options, "a multicast group", found);
}

std::vector<OptionSpec> option_specs() {
  std::vector<OptionSpec> specs{
      listening_address_option(),
      {.name = "interface",
       .help = "The name or IPv4 address of the interface on which to join the group. By default "
               "the kernel's routes choose."},
      {.name = "source", .help = "The only host whose datagrams to the group are wanted."},
      {.name = "via",
       .type = OptionType::node_port,
       .help = "Receives through this one of the node's `ports`, and not through the kernel."},
      {.name = "address_b", .help = "Where feed B, a second copy of a numbered feed, arrives."}};
  specs.front().help += " A multicast group is joined.";
  for (const size_t of_a : {1, 2, 3}) specs.push_back(option_for_b(specs[of_a]));
  add_feed_options(specs, "line");
  specs.push_back({.name = "end_when_idle",
                   .type = OptionType::duration,
                   .help = "The input ends at a silence this long, after the first datagram.",
                   .min = 1e6,
                   .max = 86'400e9});
  specs.push_back({.name = "receive_buffer",
                   .type = OptionType::size,
                   .help = "The kernel's queue, for each task and feed. The sysctl "
                           "net.core.rmem_max caps it.",
                   .fallback = "4MiB",
                   .min = 4 * kKiB,
                   .max = 512 * kMiB});
  return specs;
}

}  // namespace
}  // namespace packets

ComponentType udp_spout_component() {
  return {{.type = "udp",
           .role = Role::spout,
           .help = "Receives UDP datagrams, unicast or multicast, and merges two copies of a "
                   "numbered feed. Those that this host drops are counted in the metric `dropped`, "
                   "and warned of.",
           .emits_help = "`line`, or `bytes` in that format, then `peer` and `timestamp` if asked "
                         "for. With `sequence`, on `gaps`: `first`, `count`",
           .options = packets::option_specs(),
           .outputs = packets::feed_outputs,
           .check = packets::check,
           .load = 0.3,
           .needs_one_node = true,
           .exactly_once_obstacle =
               [](const Options&) { return "a datagram cannot be received again"; }},
          packets::configure};
}

}  // namespace millrace::components
