#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "engine/api/tuple.h"

namespace millrace::components::packets {

/// The inputs that one output will be anchored to. Unlike Tuple::hold(), it reuses its memory.
class Anchors {
 public:
  /// It must outlast the next clear().
  void borrow(const Tuple& input) { tuples_.emplace_back(input); }

  /// Copies it, and takes over the duty to ack it.
  void keep(const Tuple& input) {
    if (!input.is_tracked() || !input.try_hand_over()) return;
    if (kept_ == copies_.size()) copies_.emplace_back();
    Copy& copy = copies_[kept_++];
    copy.lineage = input.lineage();
    copy.roots = as_text({copy.lineage.roots, copy.lineage.root_count * sizeof(uint64_t)});
    copy.lineage.roots = as_bytes(copy.roots).data();
    copy.payload = as_text(input.payload());
    borrow(copy.tuple.emplace(input.stream(), input.source_task(), as_bytes(copy.payload),
                              copy.lineage, input.edge()));
  }

  const std::vector<std::reference_wrapper<const Tuple>>& tuples() const { return tuples_; }
  void clear() {
    tuples_.clear();
    kept_ = 0;
  }

 private:
  struct Copy {
    Lineage lineage;
    std::string roots;
    std::string payload;
    std::optional<Tuple> tuple;
  };

  std::deque<Copy> copies_;
  size_t kept_ = 0;
  std::vector<std::reference_wrapper<const Tuple>> tuples_;
};

}  // namespace millrace::components::packets
