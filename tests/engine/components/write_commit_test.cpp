#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "net/reactor.h"
#include "tests/engine/components/support.h"

namespace millrace::components::test {
namespace {

namespace fs = std::filesystem;
using Random = std::mt19937_64;

void overwrite(const std::string& path, std::string_view text) { std::ofstream(path) << text; }

/// Does each request on real files when told to, in any order and often short, and knows what a
/// power cut would spare.
class SteppedIo final : public net::Reactor {
 public:
  explicit SteppedIo(Random& random) : random_(random) {}

  size_t requests = 0;
  size_t reads = 0;
  int sync_result = 0;

  bool step() {
    if (queue_.empty()) return false;
    std::swap(queue_[random_() % queue_.size()], queue_.back());
    const Request request = std::move(queue_.back());
    queue_.pop_back();
    const int result = static_cast<int>(request.perform());
    complete(*request.operation, result);
    return true;
  }

  void assume_durable(const std::string& root) {
    for (const auto& file : fs::recursive_directory_iterator(root)) {
      if (file.is_regular_file()) files_[file.path()] = {read_file(file.path()), true};
    }
  }

  void cut_power() {
    for (const auto& [path, file] : files_) {
      const bool exists = fs::exists(path);
      if (exists != file.has_entry && random_() % 2 == 0) {
        exists ? void(fs::remove(path)) : overwrite(path, file.synced);
      } else if (exists) {
        std::string text = read_file(path);
        text.resize(file.synced.size() + random_() % (text.size() - file.synced.size() + 1));
        const size_t hole = random_() % (text.size() - file.synced.size() + 1);
        overwrite(path, text.replace(file.synced.size(), hole, hole, '\0'));
      }
    }
  }

  void read(int fd, MutableBytes into, int64_t offset, IoOperation& operation) override {
    ++reads;
    add(operation, [=, this] { return pread(fd, into.data(), part_of(into.size()), offset); });
  }
  void write(int fd, Bytes from, int64_t offset, IoOperation& operation) override {
    add(operation, [=, this] { return pwrite(fd, from.data(), part_of(from.size()), offset); });
  }
  void sync(int fd, IoOperation& operation) override {
    add(operation, [=, this] {
      const fs::path path = fs::read_symlink(fmt::format("/proc/self/fd/{}", fd));
      if (fs::is_regular_file(path)) files_[path].synced = read_file(path);
      for (auto& [name, file] : files_) {
        if (name.parent_path() == path) file.has_entry = fs::exists(name);
      }
      return sync_result;
    });
  }
  void open(int at, const char* path, int flags, unsigned mode, IoOperation& operation) override {
    add(operation, [=, this] {
      files_[path];
      return openat(at, path, flags, mode);
    });
  }
  void unlink(int at, const char* path, IoOperation& operation) override {
    add(operation, [=] { return unlinkat(at, path, 0); });
  }
  void allocate(int, uint64_t, uint64_t, IoOperation&) override { FAIL(); }
  void wait_readable(int, IoOperation&) override { FAIL(); }
  size_t poll() override { return step() ? 1 : 0; }
  void sleep(Duration /*at_most*/) override {}
  void shut_down() override {}

 private:
  struct Request {
    IoOperation* operation;
    std::function<int64_t()> perform;
  };
  struct File {
    std::string synced;
    bool has_entry = false;
  };

  void add(IoOperation& operation, std::function<int64_t()> perform) {
    EXPECT_FALSE(operation.in_flight());
    ++requests;
    begin(operation);
    queue_.push_back({&operation, std::move(perform)});
  }
  size_t part_of(size_t bytes) { return random_() % 3 == 0 ? 1 + random_() % bytes : bytes; }

  Random& random_;
  std::vector<Request> queue_;
  std::map<fs::path, File> files_;
};

/// One run of a `write` with `state`. To destroy it is to kill it.
struct Sink {
  explicit Sink(Random& random) : io(random) {}

  void put(std::string_view text) { bolt->execute(FakeTuple(context.streams[0], {text}), out); }
  void until(const std::function<bool()>& done) {
    while (!done()) ASSERT_TRUE(io.step()) << "it waits for nothing";
  }
  std::string prepare() {
    std::string note;
    until([&] { return bolt->prepare_commit(1, note, out) == Progress::done; });
    until([&] { return bolt->is_prepared(); });
    return note;
  }
  std::string checkpoint() {
    std::string note = prepare();
    until([&] { return bolt->commit(1) == Progress::done; });
    return note;
  }
  std::string stop() {
    until([&] { return bolt->finish(Ending::stopped, out) == Progress::done; });
    return checkpoint();
  }

  SteppedIo io;
  FakeContext context{io};
  millrace::testing::RecordingCollector out;
  std::unique_ptr<Bolt> bolt;
};

class WriteCommit : public ::testing::Test {
 protected:
  WriteCommit() { fs::create_directory(state); }

  Sink& start(const std::optional<std::string>& note = {},
              Guarantee guarantee = Guarantee::exactly_once) {
    Sink& sink = running.emplace(random);
    sink.context.name = name;
    sink.context.tracked = false;
    sink.context.promise = guarantee;
    sink.context.state_dir = state;
    sink.context.note = note;
    sink.context.resuming = note.has_value();
    sink.context.add_input({"a"});
    sink.bolt =
        configure("write", fmt::format("path: '{}', {}", path, options), {{"a"}}).make_bolt();
    sink.bolt->prepare(sink.context, sink.out);
    return sink;
  }

  /// The output has "a", and "one"; "two" is staged.
  std::string die_before_commit() {
    Sink& sink = start();
    sink.put("one");
    sink.checkpoint();
    sink.put("two");
    return sink.prepare();
  }

  std::string after_run(const std::string& note, Guarantee guarantee = Guarantee::exactly_once) {
    start(note, guarantee).put("new");
    running->stop();
    return read_file(path);
  }

  std::string refusal(const std::string& note, std::string_view output) {
    overwrite(path, output);
    std::string error = fatal_error([&] { start(note); });
    EXPECT_EQ(read_file(path), output);
    return error;
  }

  Texts staged() const {
    Texts files;
    for (const auto& file : fs::directory_iterator(state)) {
      if (file.path().extension() == ".rows") files.push_back(file.path());
    }
    return files;
  }

  Scratch scratch;
  std::string root = fs::canonical(scratch.root());
  std::string path = root + "/out";
  std::string state = root + "/state";
  std::string name = "out";
  std::string options = "header: true";
  Random random{1};
  std::optional<Sink> running;
};

/// Rows, checkpoints and I/O in random order, until a crash or the end.
class WriteCrash : public WriteCommit {
 protected:
  enum class Phase : uint8_t { flowing, noting, preparing, committing };
  struct Manifest {
    std::optional<std::string> note;
    size_t rows = 0;
  };

  std::string text_of(size_t count) const {
    std::string text = "a\n";
    for (size_t row = 0; row < count; ++row) text += rows[row] + '\n';
    return text;
  }

  /// Returns whether it got to the end.
  bool run_for(size_t steps) {
    Sink& sink = start(manifest.note);
    sink.io.assume_durable(root);
    Manifest next = manifest;
    size_t sent = manifest.rows;
    bool has_finished = false;
    for (Phase phase = Phase::noting; steps > 0; --steps) {
      const uint64_t choice = random() % 4;
      if (choice == 0) {
        sink.io.step();
      } else if (choice == 1) {
        if (phase == Phase::noting || sent == rows.size() || sink.context.paused) continue;
        sink.put(rows[sent++]);
        sink.bolt->flush(sink.out);
      } else if (phase == Phase::flowing && random() % 8 == 0) {
        has_finished =
            sent == rows.size() && sink.bolt->finish(Ending::stopped, sink.out) == Progress::done;
        phase = Phase::noting;
      } else if (phase == Phase::noting) {
        next = {"", sent};
        if (sink.bolt->prepare_commit(1, *next.note, sink.out) == Progress::done) {
          phase = Phase::preparing;
        }
      } else if (phase == Phase::preparing && sink.bolt->is_prepared()) {
        manifest = next;
        phase = Phase::committing;
      } else if (phase == Phase::committing && sink.bolt->commit(1) == Progress::done) {
        if (has_finished) return true;
        phase = Phase::flowing;
      }
    }
    return false;
  }

  void crash_until_done(bool cuts_power) {
    std::string shown;
    for (; !run_for(random() % 300); ++crashes) {
      const std::string now = read_file(path);
      ASSERT_TRUE(now.starts_with(shown)) << "rows were taken back";
      ASSERT_TRUE((manifest.note ? text_of(manifest.rows) : "").starts_with(now)) << "too early";
      shown = now;
      if (cuts_power) running->io.cut_power();
    }
    ASSERT_THAT(staged(), IsEmpty());
    running->io.cut_power();
    ASSERT_TRUE(read_file(path) == text_of(rows.size()));
  }

  Texts rows;
  Manifest manifest;
  size_t crashes = 0;
};

TEST_F(WriteCrash, EachRowShowsOnceAndOnlyAfterItsCheckpoint) {
  for (uint64_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    random.seed(seed);
    manifest = {};
    rows.clear();
    const size_t longest = seed % 15 == 0 ? 400 * kKiB : 200;
    while (rows.size() < 50) {
      rows.push_back(std::to_string(rows.size()) + std::string(random() % longest, 'x'));
    }
    ASSERT_NO_FATAL_FAILURE(crash_until_done(seed % 2 == 1));
  }
  EXPECT_GT(crashes, 200);
}

TEST_F(WriteCommit, SmallBatchesCommitFromMemoryAndLargeOnesDoNotStayThere) {
  Sink& sink = start();
  sink.put("small");
  sink.checkpoint();
  EXPECT_EQ(sink.io.reads, 0);
  for (size_t row = 0; row < 80; ++row) {
    sink.put(std::string(64 * kKiB - 1, 'x'));
    EXPECT_EQ(sink.context.paused, row >= 31 && row % 16 == 15) << row;
    sink.until([&] { return !sink.context.paused; });
  }
  EXPECT_GE(fs::file_size(staged().at(0)), 4 * kMiB);
  EXPECT_EQ(read_file(path), "a\nsmall\n");
  sink.checkpoint();
  EXPECT_EQ(fs::file_size(path), 8 + 5 * kMiB);
  EXPECT_THAT(staged(), IsEmpty());
}

TEST_F(WriteCommit, IdleItGivesTheSameNoteAndDoesNoIo) {
  for (const Guarantee guarantee : {Guarantee::exactly_once, Guarantee::at_least_once}) {
    Sink& sink = start({}, guarantee);
    sink.put("one");
    const std::string note = sink.checkpoint();
    const size_t requests = sink.io.requests;
    EXPECT_EQ(sink.checkpoint(), note);
    EXPECT_EQ(sink.stop(), note);
    EXPECT_EQ(sink.io.requests, requests);
  }
}

TEST_F(WriteCommit, UnderAtLeastOnceItIsPreparedOnceEarlierRowsAreSynced) {
  for (int round = 0; round < 20; ++round) {
    Sink& sink = start({}, Guarantee::at_least_once);
    sink.io.assume_durable(root);
    sink.put("one");
    sink.bolt->flush(sink.out);
    for (int step = 0; step < round % 4; ++step) sink.io.step();
    if (round % 3 != 0) sink.put("two");
    const std::string note = sink.prepare();
    sink.io.cut_power();
    EXPECT_EQ(after_run(note), round % 3 != 0 ? "a\none\ntwo\nnew\n" : "a\none\nnew\n");
  }
}

TEST_F(WriteCommit, TheGuaranteeMayChangeBetweenRuns) {
  start(die_before_commit(), Guarantee::at_least_once).put("three");
  start(running->stop()).put("four");
  const std::string note = running->stop();
  EXPECT_EQ(after_run(note, Guarantee::at_least_once), "a\none\ntwo\nthree\nfour\nnew\n");

  // After a crash under at-least-once, what has shown stays, but for a torn row.
  const std::string loose = start({}, Guarantee::at_least_once).checkpoint();
  overwrite(path, "a\nlate\nto");
  EXPECT_EQ(after_run(loose), "a\nlate\nnew\n");
}

TEST_F(WriteCommit, GoesOnInARotatedOrMovedFile) {
  start().put("one");
  const std::string note = running->stop();
  fs::rename(path, path + ".1");
  start(note).put("two");
  const std::string later = running->stop();
  EXPECT_EQ(read_file(path), "a\ntwo\n");
  overwrite(path, "");
  EXPECT_EQ(after_run(later), "a\nnew\n");
  path += ".1";
  EXPECT_EQ(after_run(note), "a\none\nnew\n");
}

TEST_F(WriteCommit, GoesOnInAFileThatWasRotatedAfterAPowerCut) {
  for (int round = 0; round < 8; ++round) {
    start().io.assume_durable(root);
    running->put("one");
    const std::string note = running->checkpoint();
    running->io.cut_power();
    fs::remove(path);
    EXPECT_EQ(after_run(note), "a\nnew\n");
  }
}

TEST_F(WriteCommit, DoesNotTakeALostStagedFileForARotation) {
  const std::string first = start().prepare();
  fs::remove(staged().at(0));
  EXPECT_THAT(refusal(first, ""), HasSubstr("lacks the last 2 bytes"));
  const std::string later = die_before_commit();
  fs::remove(staged().at(0));
  EXPECT_THAT(refusal(later, ""), HasSubstr("lacks the last 4 bytes"));
  fs::remove(state + "/out.committed");
  EXPECT_THAT(refusal(later, ""), HasSubstr("add --drop-state out to go on"));
}

TEST_F(WriteCommit, RefusesAnOutputThatWasChangedAfterAStop) {
  start().put("one");
  running->checkpoint();
  running->put("two");
  const std::string note = running->stop();
  EXPECT_THAT(refusal(note, "a\no"), HasSubstr("has 3 of the 10 bytes"));
  EXPECT_THAT(refusal(note, "a\nsomething else\n"), HasSubstr("does not hold what"));
  EXPECT_THAT(refusal(note, "a\none\ntwo\nmore\n"), HasSubstr("`truncate -s 10`"));
  options = "format: csv";
  EXPECT_THAT(refusal(note, "a\none\ntwo\n"), HasSubstr("t.yaml:2: the stored run wrote"));
  EXPECT_THAT(refusal(note.substr(1), "a\none\ntwo\n"), HasSubstr("damaged"));
}

TEST_F(WriteCommit, RefusesToCompleteACommitThatNoLongerFits) {
  const std::string note = die_before_commit();
  const std::string file = staged().at(0);
  EXPECT_THAT(refusal(note, ""), HasSubstr("take the rows that the old one lacks from '" + file));
  EXPECT_THAT(refusal(note, "a\nONE\n"), HasSubstr("ended in a commit"));
  EXPECT_THAT(refusal(note, "a\none\nx\n"), HasSubstr("`truncate -s 6`"));
  EXPECT_THAT(refusal(note, "a\none\ntwo\nx\n"), HasSubstr("`truncate -s 10`"));
  for (const char* damaged :
       {"millrace staged rows 1\ntwO\n", "millrace staged rows 2\ntwo\n", ""}) {
    overwrite(file, damaged);
    EXPECT_THAT(refusal(note, "a\none\nt"), HasSubstr("is damaged"));
  }
  fs::remove(file);
  EXPECT_THAT(refusal(note, "a\none\nt"), HasSubstr("lacks the last 3 bytes"));
  EXPECT_EQ(refusal(note, "a\none\ntwo\n"), "");
}

TEST_F(WriteCommit, NoticesAChangeToTheOutputDuringTheRun) {
  const auto error_after = [&](const std::function<void()>& change) {
    start().checkpoint();
    change();
    running->put("one");
    return fatal_error([&] { running->checkpoint(); });
  };
  EXPECT_THAT(error_after([&] { overwrite(path, ""); }), HasSubstr("has truncated"));
  EXPECT_THAT(error_after([&] { overwrite(path, "a\nx\n"); }), HasSubstr("has appended to"));
  EXPECT_THAT(error_after([&] { fs::remove(path); }), HasSubstr("has removed or replaced"));
}

TEST_F(WriteCommit, AFailedSyncIsFinal) {
  Sink& sink = start();
  sink.checkpoint();
  sink.put("one");
  sink.io.sync_result = -EIO;
  EXPECT_THAT(fatal_error([&] { sink.prepare(); }), HasSubstr("t.yaml:2: cannot sync '" + state));
  EXPECT_FALSE(sink.io.step());
  EXPECT_FALSE(sink.bolt->is_prepared());
}

TEST_F(WriteCommit, RemovesItsOwnLeftoversAndNoOthers) {
  const Texts names{
      "a", "a.b", "a%2Eb", "../a/b.state", std::string(300, 'n'), std::string(301, 'n')};
  for (const std::string& each : names) {
    name = each;
    start().prepare();
  }
  size_t left = names.size();
  for (const std::string& each : names) {
    ASSERT_EQ(staged().size(), left--);
    name = each;
    start();
  }
  EXPECT_THAT(staged(), IsEmpty());
}

TEST_F(WriteCommit, RefusesAnOutputThatCannotCommit) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_THAT(fatal_error([&] { start(); }), HasSubstr("is a pipe or a device"));
  options = "sync: false";
  EXPECT_THAT(fatal_error([&] { start(); }), HasSubstr("with `sync: false`"));
  path = "-";
  EXPECT_THAT(fatal_error([&] { start(); }), HasSubstr("it writes to a stream"));
}

TEST_F(WriteCommit, CompletesACommitOfVersion1) {
  const std::string fixture = MILLRACE_SOURCE_DIR "/tests/compat/formats/write_v1/";
  fs::copy(fixture + "state", state);
  overwrite(path, "a\none\ntw");
  EXPECT_EQ(after_run(read_file(fixture + "note")), "a\none\ntwo\nnew\n");

  overwrite(state + "/out.committed", read_file(fixture + "out.committed"));
  fs::remove(path);
  EXPECT_EQ(after_run(read_file(fixture + "note")), "a\nnew\n");
}

TEST_F(WriteCommit, ADamagedNoteIsRefusedOrChangesNoRow) {
  for (int round = 0; round < 200; ++round) {
    std::string note = die_before_commit();
    note[random() % note.size()] ^= static_cast<char>(1U << (random() % 8));
    const bool is_refused = !fatal_error([&] { start(note); }).empty();
    EXPECT_EQ(read_file(path), is_refused ? "a\none\n" : "a\none\ntwo\n");
  }
}

}  // namespace
}  // namespace millrace::components::test
