#include "net/kernel/feed.h"

#include <sys/socket.h>

#include "alloc/page_pool.h"
#include "net/kernel/inlet.h"
#include "net/kernel/socket.h"

namespace millrace::net {
namespace kernel {
namespace {

/// Any of them may get the largest datagram, and together they fill one huge page.
constexpr uint32_t kFeedFrames = 31;

class KernelFeed final : public Feed {
 public:
  KernelFeed(FileDescriptor socket, Io& io, Method method)
      : socket_(std::move(socket)), io_(io), inlet_(make_inlet(socket_.get(), pool_, method)) {
    set_option(socket_.get(), SOL_SOCKET, SO_TIMESTAMPNS, 1);
  }

  std::optional<FeedPacket> next() override {
    lent_.reset();
    if (!is_worth_asking()) return std::nullopt;
    std::optional<Arrival> arrival = inlet_->next();
    if (arrival) {
      lent_ = std::move(arrival->frame);
      return FeedPacket{lent_->bytes(), arrival->sender, arrival->received};
    }
    if (is_stopped()) {
      is_drained_ = true;
    } else if (!wait_.in_flight()) {
      io_.wait_readable(socket_.get(), wait_);
    }
    return std::nullopt;
  }

  uint64_t take_drops() override {
    const uint32_t total = is_stopped() ? *drops_at_stop_ : drops_of(socket_.get());
    return total - std::exchange(counted_drops_, total);
  }

  void stop() override {
    if (is_stopped()) return;
    // The kernel counts what it turns away from here as dropped, too.
    drops_at_stop_ = drops_of(socket_.get());
    admit_no_more(socket_.get());
  }

  bool is_drained() const override { return is_drained_; }

 private:
  bool is_stopped() const { return drops_at_stop_.has_value(); }

  bool is_worth_asking() const {
    if (is_stopped()) return !is_drained_;
    return !wait_.in_flight() || !inlet_->is_costly_to_poll();
  }

  FileDescriptor socket_;
  Io& io_;
  Operation wait_{[](int /*result*/) {}};
  PagePool pool_{{.frame_capacity = kOversizeBytes, .frame_count = kFeedFrames}};
  std::unique_ptr<Inlet> inlet_;
  FramePtr lent_;
  uint32_t counted_drops_ = 0;
  std::optional<uint32_t> drops_at_stop_;
  bool is_drained_ = false;
};

}  // namespace

std::unique_ptr<Feed> make_feed(FileDescriptor socket, Io& io, Method method) {
  return std::make_unique<KernelFeed>(std::move(socket), io, method);
}

}  // namespace kernel

std::unique_ptr<Feed> make_kernel_feed(FileDescriptor socket, Io& io) {
  return kernel::make_feed(std::move(socket), io, kernel::Method::multishot);
}

}  // namespace millrace::net
