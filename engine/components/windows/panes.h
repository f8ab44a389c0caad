// A pane sums up the tuples of one key that belong to the same span of windows. A tuple touches
// only its pane, and each slide has at most two panes, whatever the ratio of length to slide.
#pragma once

#include "engine/components/windows/grid.h"
#include "engine/components/windows/summaries.h"

namespace millrace::components::windows {

/// The panes of a key's current window, as two stacks. Each pane is merged twice on its way through
/// and a window takes two merges more, however many panes it has. Nothing is ever subtracted, so
/// min and max work, and reals do not drift.
struct PaneQueue {
  Id oldest = kNone;  // A stack, in which each pane's summary takes in those below it.
  Id newest = kNone;  // A stack that is empty if the other is.
  Id newest_total = kNone;

  bool empty() const { return oldest == kNone; }
};

class Panes {
 public:
  struct Pane {
    Span span;
    Id next = kNone;
    Id key = kNone;
  };

  explicit Panes(Summaries& summaries) : summaries_(summaries), total_(summaries.create()) {}

  /// The id is that of its summary too.
  Id create(Id key, Span span);
  Pane& operator[](Id id) const { return panes_[id]; }

  /// Panes must come in order, and change no more.
  void push(PaneQueue& queue, Id pane);
  /// Destroys the panes that no window after this one has.
  void retire(PaneQueue& queue, int64_t window);
  /// A summary of the whole queue, to be read before the next call.
  Id total_of(const PaneQueue& queue);
  /// The same, but the caller may merge more into it.
  Id copy_total_of(const PaneQueue& queue);

 private:
  void turn_over(PaneQueue& queue);

  Summaries& summaries_;
  Chunked<Pane> panes_;
  Id total_;
};

}  // namespace millrace::components::windows
