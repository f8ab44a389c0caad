#pragma once

#include "engine/runtime/courier.h"
#include "engine/runtime/tracker.h"

namespace millrace::runtime {

/// Tells trackers what one core's bolts have done. Consecutive updates of one tree become one
/// control, so a line split into words costs one, however many words it has.
///
/// An emit's edge is posted before its anchor's ack, and controls to one core keep their order. So
/// a tree never reaches zero while a tuple of it is unacked.
class Acker {
 public:
  explicit Acker(Courier& courier) : courier_(courier) {}

  void apply(RootId root, uint64_t edges) {
    if (root != root_) {
      flush();
      root_ = root;
    }
    edges_ ^= edges;
  }
  void apply(const Lineage& lineage, uint64_t edges) {
    for (size_t i = 0; i < lineage.root_count; ++i) apply(lineage.root(i), edges);
  }

  void fail(RootId root) { post(ControlKind::fail, root, 0); }
  void fail(const Lineage& lineage) {
    for (size_t i = 0; i < lineage.root_count; ++i) fail(lineage.root(i));
  }

  void renew(RootId root) { post(ControlKind::renew, root, 0); }
  void renew(const Lineage& lineage) {
    for (size_t i = 0; i < lineage.root_count; ++i) renew(lineage.root(i));
  }
  /// Renews the trees of the records that `cursor` has yet to reach.
  void renew(RecordCursor cursor) {
    for (Lineage lineage; !cursor.done();) {
      if (cursor.next(lineage).header.has_trace()) renew(lineage);
    }
  }

  void flush() {
    if (edges_ != 0) post(ControlKind::ack, root_, std::exchange(edges_, 0));
  }

 private:
  void post(ControlKind kind, RootId root, uint64_t value) {
    const ExecutorId owner = Tracker::owner_of(root);
    if (owner >= courier_.executor_count()) throw ProtocolError("a root of no executor");
    courier_.post(courier_.peer_of(owner), {kind, owner, root, value});
  }

  Courier& courier_;
  RootId root_ = 0;
  uint64_t edges_ = 0;
};

}  // namespace millrace::runtime
