// Files, work that blocks, and datagrams on loopback.
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <thread>

#include "support.h"

namespace compat {
namespace {

/// Takes its input only after it has written a file, read it back and had work done elsewhere.
class Files : public Bolt {
 public:
  Files(std::string path, Texts* done) : path_(std::move(path)), done_(done) {}
  void prepare(TaskContext& context, Collector& /*out*/) override {
    context_ = &context;
    offload_.emplace(context);
    context.pause_input();
    context.io().open(AT_FDCWD, path_.c_str(), O_RDWR | O_CREAT, 0600, operation_);
    expect(operation_.in_flight());
  }
  void execute(const Tuple& input, Collector& out) override {
    done_->emplace_back("execute");
    out.ack(input);
  }

 private:
  void go_on(int result) {
    expect(result >= 0);
    Io& io = context_->io();
    switch (step_++) {
      case 0:
        file_ = FileDescriptor(result);
        return io.allocate(file_.get(), 0, 3, operation_);
      case 1:
        return io.write(file_.get(), as_bytes("tea"), 0, operation_);
      case 2:
        return io.sync(file_.get(), operation_);
      case 3:
        return io.wait_readable(file_.get(), operation_);
      case 4:
        return io.read(file_.get(), read_, kNoOffset, operation_);
      case 5:
        done_->emplace_back(as_text(read_));
        return io.unlink(AT_FDCWD, path_.c_str(), operation_);
      default:
        offload();
    }
  }
  void offload() {
    const auto work = [this, cpus = context_->helper_cpus()] {
      move_this_thread_to(cpus);
      worker_ = std::this_thread::get_id();
    };
    offload_->start(work, [this] {
      expect(worker_ != std::thread::id() && worker_ != std::this_thread::get_id());
      done_->emplace_back("offloaded");
      context_->resume_input();
      context_->ask_for_flush();
    });
    expect(offload_->is_busy() && file_.is_open());
  }

  std::string path_;
  Texts* done_;
  TaskContext* context_ = nullptr;
  int step_ = 0;
  FileDescriptor file_;
  std::array<std::byte, 3> read_{};
  IoOperation operation_{[this](int result) { go_on(result); }};
  std::thread::id worker_;
  std::optional<Offload> offload_;
};
static_assert(kNonBlockingPipe != kNoOffset);

/// Sends itself a datagram.
class Echo : public Spout {
 public:
  explicit Echo(Texts* done) : done_(done) {}
  void declare_outputs(Outputs& outputs) const override { outputs.declare({"n"}); }
  void open(TaskContext& context) override {
    context_ = &context;
    FileDescriptor in(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0));
    FileDescriptor out(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0));
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* const name = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    expect(bind(in.get(), name, size) == 0 && getsockname(in.get(), name, &size) == 0 &&
           connect(out.get(), name, size) == 0);
    feed_ = make_kernel_feed(std::move(in), context.io());
    sender_ = make_kernel_sender(std::move(out), context.io());
    expect(sender_->max_payload_bytes() >= 4 && sender_->try_send(as_bytes("ping")));
  }
  Next next(SpoutCollector& /*out*/) override {
    const DatagramSender::Tally sent = sender_->tally();
    expect(sent.settled <= 1 && sent.refused == 0 && sent.last_error == 0);
    if (const std::optional<FeedPacket> packet = feed_->next()) {
      expect(packet->sender != nullptr && packet->received >= 0s && feed_->take_drops() == 0);
      done_->emplace_back(as_text(packet->payload));
      feed_->stop();
      return Next::more;
    }
    if (!done_->empty() && feed_->is_drained()) return Next::exhausted;
    context_->wake_at(context_->now() + 1ms);
    return Next::waiting;
  }

 private:
  Texts* done_;
  TaskContext* context_ = nullptr;
  std::unique_ptr<Feed> feed_;
  std::unique_ptr<DatagramSender> sender_;
};

/// Only compiled, since a LocalCluster has no DPDK port.
[[maybe_unused]] void open_on_a_port(TaskContext& context) {
  FeedPort& port = context.port("market");
  const UdpAddress address{.ipv4 = 0, .port = 9000};
  const std::unique_ptr<Feed> feed = port.open_feed(address, 0);
  const std::unique_ptr<DatagramSender> sender = port.open_sender(address, 1);
}

/// The kernel and the other thread take real time, in which the cluster's clock stands still.
void await(LocalCluster& cluster, const Texts& done, size_t count) {
  const Instant deadline = Clock::now() + 60s;
  while (done.size() < count && Clock::now() < deadline) {
    cluster.run_until_idle();
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace

void check_io(const std::string& folder) {
  Texts files;
  Texts datagrams;
  TopologyBuilder builder;
  builder.set_spout<Numbers>("numbers", 1);
  builder.set_bolt<Files>("files", folder + "/file", &files).shuffle_grouping("numbers");
  builder.set_spout<Echo>("echo", &datagrams);
  builder.set_bolt("sink", "discard").shuffle_grouping("echo");
  LocalCluster cluster(builder.build("io"));
  await(cluster, files, 3);
  cluster.run_to_end();
  expect(files == Texts{"tea", "offloaded", "execute"} && datagrams == Texts{"ping"});
}

}  // namespace compat
