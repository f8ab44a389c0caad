// A channel whose tuples are in a database or a broker, which it calls off the cores.
#pragma once

#include <atomic>

#include "engine/channel/channel.h"
#include "engine/channel/remote/memo.h"
#include "engine/components/flume/base/declare.h"
#include "engine/components/remote/feed.h"

namespace millrace::channel {

/// Calls that block throw std::runtime_error.
class Backend {
 public:
  virtual ~Backend() = default;

  /// What earlier runs left, if any did.
  virtual const std::optional<Memo>& found() const = 0;
  /// Whether that reader had consumed anything since a run last finished.
  virtual bool has_consumed(size_t reader) const = 0;
  virtual std::unique_ptr<remote::Feed> make_feed(size_t reader) = 0;

  // For any thread.
  virtual uint64_t backlog() const = 0;
  virtual std::optional<std::string> objection(Bytes /*payload*/) const { return std::nullopt; }
  virtual void interrupt() = 0;

  /// Blocks until the payloads are safe, and any memo, which must not be so before them. In a retry
  /// they are those of the last call.
  virtual void put(std::span<const Bytes> payloads, const Memo* memo, bool is_retry) = 0;
  /// Blocks. The writer and the feeds are gone.
  virtual void close(const Memo& memo) = 0;

  /// All puts have returned. Readers then end with what is there.
  std::atomic<bool> has_input_ended = false;
};

/// `keep_alive` and `drop_untracked`.
flume::OptionSpecs patience_options();
/// For a spec's `exactly_once_obstacle`.
std::optional<std::string> cannot_take_puts_back(const Options& options);

using BackendFactory = std::function<std::unique_ptr<Backend>()>;
/// It reads those options, and `tuple_capacity` if there is one. Throws FatalError.
std::unique_ptr<Channel> open_remote_channel(const Setup& setup, const BackendFactory& make);

ChannelType kafka_channel_type();
ChannelType sql_channel_type();

}  // namespace millrace::channel
