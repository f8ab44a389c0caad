// Seeded runs of the file channel, ended by crashes and disk errors, checked against a model.
#include <set>

#include "engine/channel/recovery.h"
#include "tests/engine/channel/rig.h"

namespace millrace::testing {
namespace {

constexpr uint64_t kSeeds = 150;
constexpr int kRunsPerSeed = 12;
constexpr size_t kReaders = 2;

void require(bool condition, const char* promise) {
  if (!condition) throw std::logic_error(promise);
}

/// What one subscriber has seen, over all runs.
struct Subscriber {
  uint64_t settled = 0;  // Its oldest record that is not acked or, untracked, not emitted.
  bool stored_exactly = true;
  std::optional<uint64_t> next{};
  std::set<uint64_t> leased{};
  std::set<uint64_t> failed{};
};

class Simulation {
 public:
  explicit Simulation(uint64_t seed) : random_(seed), disk_(seed), tracked_(seed % 4 != 0) {}

  /// Whether a fault ended it.
  bool run_with_faults() {
    limits_.segment_bytes = (1 + below(16)) * channel::kBlockBytes;
    limits_.capacity_bytes = chance(3) ? 1 + below(100 * kKiB) : kTinyLimits.capacity_bytes;
    const CrashKind kind = chance(3) ? CrashKind::kill : CrashKind::power_cut;
    const uint64_t steps = below(chance(3) ? 12 : 150);
    const bool fails = chance(5);
    if (fails) {
      disk_.fail_after(steps, chance(2) ? EIO : ENOSPC);
    } else {
      disk_.crash_after(steps, kind);
    }
    bool faulted = true;
    try {
      run(chance(15), below(400));
      faulted = false;
    } catch (const FatalError& error) {
      require(fails && std::string_view(error.what()).find(": cannot ") != std::string::npos,
              error.what());
    } catch (const Crash&) {
      require(!fails, "only a crash that was asked for");
    }
    disk_.crash(kind);
    return faulted;
  }

  void run_to_the_end() {
    const std::unique_ptr<Rig> rig = open(false);
    rig->finish();
    for (size_t reader = 0; reader < kReaders; ++reader) {
      rig->wait([&] {
        take(*rig, reader);
        Subscriber& subscriber = subscribers_[reader];
        while (!subscriber.leased.empty()) answer(*rig, reader, true);
        return rig->last_next == Next::exhausted;
      });
      require(!tracked_ || subscribers_[reader].settled == log_.size(), "all is delivered");
    }
    rig->close(true);
    require(disk_.used_bytes() <= channel::kBlockBytes, "consumed segments are removed");
  }

 private:
  uint64_t below(uint64_t limit) { return random_() % limit; }
  bool chance(uint64_t one_in) { return below(one_in) == 0; }

  std::unique_ptr<Rig> open(bool fresh) {
    channel::Setup setup = setup_for({"a", "b"});
    setup.fresh = fresh;
    may_be_discarded_ = may_be_discarded_ || fresh;
    auto rig = std::make_unique<Rig>(disk_, setup, limits_, tracked_);
    const channel::History history = rig->channel->history();
    require(!fresh || !history.started, "fresh starts over");
    if (std::exchange(may_be_discarded_, false) && !history.started) {
      durable_ = durable_note_ = 0;
      subscribers_ = {};
    }
    SimulatedDisk copy;
    copy.copy_from(disk_);
    const uint64_t end = channel::recover(*copy.directory()).end_record;
    require(end >= durable_, "no acknowledged record is lost");
    require(end <= log_.size(), "no record is invented");
    note_ = history.notes.empty() ? 0 : std::stoull(history.notes.at("source"));
    require(note_ <= end, "a note is never ahead of its tuples");
    require(note_ >= durable_note_, "a note is as durable as the tuples after it");
    log_.resize(end);
    notes_before_.resize(end);
    durable_ = first_of_run_ = end;
    durable_note_ = note_;
    for (Subscriber& subscriber : subscribers_) {
      subscriber = {subscriber.settled, subscriber.stored_exactly};
    }
    return rig;
  }

  void run(bool fresh, uint64_t actions) {
    const std::unique_ptr<Rig> rig = open(fresh);
    const size_t active_readers = below(kReaders + 1);  // The others fall behind.
    for (; actions > 0; --actions) {
      const uint64_t action = below(10);
      if (action < 2) put_some(*rig);
      if (action == 2) rig->context.advance(std::chrono::milliseconds(below(60)));
      if (action >= 6) poll(*rig);
      if (action < 3 || action >= 6 || active_readers == 0) continue;
      const size_t reader = below(active_readers);
      take(*rig, reader);
      for (uint64_t n = below(12); n > 0; --n) answer(*rig, reader, !chance(8));
    }
    while (rig->writer->finish(Ending::stopped, rig->out) != Progress::done) {
      require(disk_.pending() > 0, "finish waits only for I/O");
      poll(*rig);
    }
    require(durable_ == log_.size(), "finish waits for every ack");
    rig->close(chance(3));
    durable_note_ = note_;
    for (Subscriber& subscriber : subscribers_) {
      subscriber.stored_exactly = subscriber.stored_exactly || subscriber.next.has_value();
    }
  }

  void put_some(Rig& rig) {
    for (uint64_t n = 1 + below(6); n > 0 && !rig.context.paused; --n) {
      log_.push_back(numbered(1, below(chance(25) ? 40 * kKiB : 1500), serial_++).front());
      notes_before_.push_back(note_);
      rig.put(log_.back());
    }
    const bool note_is_late = chance(4);
    rig.writer->expect_note(note_is_late);
    if (!note_is_late) {
      note_ = log_.size();
      rig.writer->store("source", std::to_string(note_));
    }
    rig.flush();
  }

  void poll(Rig& rig) {
    disk_.poll();
    for (const uint64_t root : std::exchange(rig.out.acked, {})) {
      require(first_of_run_ + root == durable_, "each put is acked once, in order");
      durable_note_ = std::max(durable_note_, notes_before_[durable_++]);
    }
  }

  void take(Rig& rig, size_t reader) {
    Subscriber& subscriber = subscribers_[reader];
    for (const Emitted& tuple : rig.take(reader, 1 + below(10))) {
      const uint64_t id = tuple.message.id.value();
      require(id < durable_, "only what is durable is taken");
      require(tuple.text() == log_[id], "a record is what was put");
      if (!subscriber.failed.empty()) {
        require(id == *subscriber.failed.begin(), "replays come first, in order");
        subscriber.failed.erase(id);
      } else {
        if (!subscriber.next) check_start(subscriber, id);
        require(id == subscriber.next.value_or(id), "records come in order");
        subscriber.next = id + 1;
      }
      subscriber.stored_exactly = false;
      if (tracked_) subscriber.leased.insert(id);
      update_settled(subscriber);
    }
  }

  void check_start(const Subscriber& subscriber, uint64_t id) const {
    if (tracked_) {
      require(id <= subscriber.settled, "nothing unacked is skipped");
      require(!subscriber.stored_exactly || id == subscriber.settled,
              "a clean stop repeats nothing");
    } else {
      require(id >= subscriber.settled, "an untracked tuple is never repeated");
    }
  }

  void answer(Rig& rig, size_t reader, bool ack) {
    Subscriber& subscriber = subscribers_[reader];
    if (subscriber.leased.empty()) return;
    const auto chosen =
        std::next(subscriber.leased.begin(),
                  chance(3) ? static_cast<int>(below(subscriber.leased.size())) : 0);
    const uint64_t id = subscriber.leased.extract(chosen).value();
    if (ack) {
      rig.readers[reader]->ack(id);
    } else {
      rig.readers[reader]->fail(id);
      subscriber.failed.insert(id);
    }
    update_settled(subscriber);
  }

  static void update_settled(Subscriber& subscriber) {
    uint64_t oldest = subscriber.next.value();
    if (!subscriber.leased.empty()) oldest = std::min(oldest, *subscriber.leased.begin());
    if (!subscriber.failed.empty()) oldest = std::min(oldest, *subscriber.failed.begin());
    subscriber.settled = oldest;
  }

  std::mt19937_64 random_;
  SimulatedDisk disk_;
  bool tracked_;
  channel::LogLimits limits_ = kTinyLimits;

  Texts log_;                           // All that may be stored, by record number.
  std::vector<uint64_t> notes_before_;  // The note as each record was put.
  uint64_t serial_ = 0;
  uint64_t durable_ = 0;  // Records that were acked, or found by a recovery.
  uint64_t first_of_run_ = 0;
  uint64_t note_ = 0;
  uint64_t durable_note_ = 0;
  bool may_be_discarded_ = false;
  std::array<Subscriber, kReaders> subscribers_;
};

TEST(FileChannelCrashes, LoseNothingAcknowledgedAndInventNothing) {
  uint64_t faults = 0;
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    try {
      Simulation simulation(seed);
      for (int run = 0; run < kRunsPerSeed; ++run) faults += simulation.run_with_faults() ? 1 : 0;
      simulation.run_to_the_end();
    } catch (const std::exception& broken) {
      FAIL() << "seed " << seed << ": " << broken.what();
    }
  }
  EXPECT_GT(faults, kSeeds * kRunsPerSeed / 3);
}

/// Cuts the power at each step of opening `before`, in several ways, and checks what is left.
void crash_while_opening(const SimulatedDisk& before, bool fresh,
                         const ::testing::Matcher<Texts>& allowed) {
  channel::Setup setup = setup_for();
  setup.fresh = fresh;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SimulatedDisk disk(seed);
    disk.copy_from(before);
    disk.crash_after(seed % 12, CrashKind::power_cut);
    try {
      channel::open_file_channel(setup, disk.directory(), kTinyLimits);
      disk.crash(CrashKind::power_cut);
    } catch (const Crash&) {
      ASSERT_EQ(disk.pending(), 0);
    }
    ASSERT_THAT(Rig(disk).drain(), allowed) << "seed " << seed;
  }
}

TEST(FileChannelCrashes, FreshDiscardsAllOrNothing) {
  SimulatedDisk disk;
  const Texts texts = numbered(20);
  Rig(disk).put_all(texts);
  crash_while_opening(disk, true, ::testing::AnyOf(texts, Texts{}));
}

TEST(FileChannelCrashes, SegmentsThatWereOnlyPreparedNeverLookLikeDamage) {
  SimulatedDisk disk;
  Rig(disk).settle();
  ASSERT_EQ(disk.names().size(), 2);
  crash_while_opening(disk, false, ::testing::IsEmpty());
}

}  // namespace
}  // namespace millrace::testing
