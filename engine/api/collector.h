// How tasks emit. An emit never blocks and never drops: what does not fit is parked, and the
// executor gets no more input until that has left.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/api/receipts.h"
#include "engine/api/tuple.h"

namespace millrace {

/// A position in the component's declared outputs. The default is the first.
enum class StreamId : uint32_t {};

struct Route {
  StreamId stream{};
  TaskId task = 0;  // On a direct stream, the receiver; otherwise 0.
};

class Collector {
 public:
  virtual ~Collector() = default;

  /// Joins the trees of `anchor`, which must not have been acked yet.
  void emit(const Tuple& anchor, Values values, Route route = {}) {
    send(&anchor.lineage(), values, route);
  }
  /// Untracked.
  void emit(Values values, Route route = {}) { send(nullptr, values, route); }

  void ack(const Tuple& input) {
    if (input.is_tracked() && input.try_settle()) send_ack(input);
  }
  virtual void fail(const Tuple& input) = 0;

  /// These two clear `receipts`.
  virtual void ack(Receipts& receipts) = 0;
  virtual void fail(Receipts& receipts) = 0;
  virtual void reset_timeout(const Receipts& receipts) = 0;

  /// Whether output is parked. A bolt with much to emit stops here and returns Progress::more.
  virtual bool congested() const = 0;

 protected:
  virtual void send(const Lineage* anchor, Values values, Route route) = 0;
  virtual void send_ack(const Tuple& input) = 0;
};

using MessageId = uint64_t;

struct Message {
  /// With an id, and if TaskContext::is_tracked(), the spout later gets `ack` or `fail`, once.
  std::optional<MessageId> id{};
  /// When it should have been emitted, if not now. Latency counts from here.
  std::optional<Instant> due{};
  Route route{};
};

class SpoutCollector {
 public:
  virtual ~SpoutCollector() = default;

  virtual void emit(Values values, const Message& message = {}) = 0;
  /// False once output is parked, `max_pending` is reached or this call of `next` has had its
  /// share. A spout that emits several tuples in one call stops there.
  virtual bool has_room() const = 0;
};

}  // namespace millrace
