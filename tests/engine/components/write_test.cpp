#include <fcntl.h>
#include <sys/stat.h>

#include <cmath>
#include <csignal>
#include <filesystem>

#include "engine/components/files/staging.h"
#include "net/reactor.h"
#include "tests/engine/components/support.h"

namespace millrace::components::test {
namespace {

class Write : public ::testing::Test {
 protected:
  /// The file after a run that writes one tuple, of fields named a, b, c and so on.
  std::string written(const std::string& options, Values values, bool resuming = false) const {
    Texts fields;
    while (fields.size() < values.size()) fields.emplace_back(1, 'a' + fields.size());
    BoltTask task("write", "path: " + path + ", " + options, {fields}, resuming);
    task.execute(values);
    task.finish();
    return read_file(path);
  }

  std::string resumed(std::string_view before, const std::string& options) const {
    scratch.write("out", before);
    return written(options, {"new"}, true);
  }

  Scratch scratch;
  std::string path = scratch.path("out");
};

/// What a pipe holds now.
std::string drain(const FileDescriptor& reader) {
  fcntl(reader.get(), F_SETFL, O_NONBLOCK);
  std::string text(64 * kKiB, '\0');
  text.resize(std::max<ssize_t>(0, ::read(reader.get(), text.data(), text.size())));
  return text;
}

TEST_F(Write, TsvEscapesAndIsOtherwiseExact) {
  EXPECT_EQ(written("", {"a\\b\tc\r\n", "=\"\xFF", nullptr, true, -7, 0.1, 0.1F, 1e300,
                         Value::list({"\t", 1})}),
            "a\\\\b\\tc\\r\\n\t=\"\xFF\t\ttrue\t-7\t0.1\t0.1\t1e+300\t[\"\\\\t\",1]\n");
}

TEST_F(Write, CsvQuotes) {
  EXPECT_EQ(written("format: csv, header: true",
                    {"plain", "a,b", "say \"hi\"", "x\ny", Value::list({1, 2})}),
            "a,b,c,d,e\nplain,\"a,b\",\"say \"\"hi\"\"\",\"x\ny\",\"[1,2]\"\n");
  EXPECT_EQ(written("format: csv", {""}), "\"\"\n");
}

TEST_F(Write, CsvGuardsTextButNotNumbers) {
  const std::vector<Value> values{"=1", "+1", "-1", "@a,b", "\tx", "\rx", "a=", -1, -0.5};
  EXPECT_EQ(written("format: csv", values), "'=1,'+1,'-1,\"'@a,b\",'\tx,\"'\rx\",a=,-1,-0.5\n");
  EXPECT_EQ(written("format: csv, guard_formulas: false", {"=1"}), "=1\n");
}

TEST_F(Write, JsonlIsAlwaysValid) {
  EXPECT_EQ(written("format: jsonl",
                    {"\"\x01\xFF", as_bytes("hello"), NAN, -HUGE_VAL, Value::set({nullptr})}),
            R"({"a":"\"\u0001)"
            "\uFFFD"
            R"(","b":"aGVsbG8=","c":null,"d":null,"e":[null]})"
            "\n");
  EXPECT_EQ(
      written("format: jsonl", {Value::map({1, 2, nullptr, 3, Value::list({"k"}), as_bytes("f")})}),
      R"({"a":{"1":2,"null":3,"[\"k\"]":"Zg=="}})"
      "\n");
}

TEST_F(Write, KeysWithinKeysDoNotGrowExponentially) {
  std::vector<std::vector<Value>> levels{{"k", 0}};
  while (levels.size() < 24) levels.push_back({Value::map(levels.back()), 0});
  EXPECT_LT(written("format: jsonl", {Value::map(levels.back())}).size(), 200);
}

TEST_F(Write, RawWritesTheBytes) {
  EXPECT_EQ(written("format: raw", {as_bytes("a\t\\\xFF")}), "a\t\\\xFF\n");
}

TEST_F(Write, TruncatesInPrepareAndNoSooner) {
  scratch.write("out", "old\n");
  configure("write", "path: " + path, {{"a"}});
  EXPECT_EQ(read_file(path), "old\n");
  BoltTask("write", "header: true, path: " + path, {{"a"}}).finish();
  EXPECT_EQ(read_file(path), "a\n");
}

TEST_F(Write, ResumesAfterTheLastWholeRecord) {
  EXPECT_EQ(resumed("a\nold\ntorn record", "header: true"), "a\nold\nnew\n");
  EXPECT_EQ(resumed("a", "header: true"), "a\nnew\n");
  EXPECT_EQ(resumed("old\n", "format: raw"), "old\nnew\n");
  EXPECT_EQ(resumed("\"o\nld\"\n\"to\nrn\n", "format: csv"), "\"o\nld\"\nnew\n");
}

/// A reactor whose requests succeed, one at a time, when the test says so.
class ScriptedIo final : public net::Reactor {
 public:
  Texts requests;
  void finish_request(std::optional<int> result = {}) {
    complete(*operation_, result.value_or(result_));
  }

  void write(int /*fd*/, Bytes from, int64_t offset, IoOperation& operation) override {
    note("write " + std::string(as_text(from)) + " at " + std::to_string(offset), from.size(),
         operation);
  }
  void sync(int fd, IoOperation& operation) override {
    struct stat status{};
    fstat(fd, &status);
    note(S_ISDIR(status.st_mode) ? "sync directory" : "sync file", 0, operation);
  }
  void read(int, MutableBytes, int64_t, IoOperation&) override { FAIL(); }
  void allocate(int, uint64_t, uint64_t, IoOperation&) override { FAIL(); }
  void open(int, const char*, int, unsigned, IoOperation&) override { FAIL(); }
  void unlink(int, const char*, IoOperation&) override { FAIL(); }
  void wait_readable(int, IoOperation&) override { FAIL(); }
  size_t poll() override { return 0; }
  void sleep(Duration /*at_most*/) override {}
  void shut_down() override {}

 private:
  void note(std::string request, size_t result, IoOperation& operation) {
    requests.push_back(std::move(request));
    result_ = static_cast<int>(result);
    operation_ = &operation;
    begin(operation);
  }

  IoOperation* operation_ = nullptr;
  int result_ = 0;
};

class WriteOrder : public Write {
 protected:
  void start(const std::string& options = "") {
    context.add_input({"a"});
    bolt = configure("write", "path: " + path + ", " + options, {{"a"}}).make_bolt();
    bolt->prepare(context, out);
  }
  void put(const char* text, std::optional<uint64_t> root) {
    bolt->execute(FakeTuple(context.streams[0], {text}, root), out);
    bolt->flush(out);
  }
  Progress finish() { return bolt->finish(Ending::end_of_input, out); }

  ScriptedIo io;
  FakeContext context{io};
  millrace::testing::RecordingCollector out;
  std::unique_ptr<Bolt> bolt;
};

TEST_F(WriteOrder, AcksAGroupOnlyOnceItIsDurable) {
  start();
  put("one", 1);
  put("b", 2);
  put("c", 3);
  io.finish_request(1);  // A short write.
  io.finish_request();
  io.finish_request();
  bolt->renew(out);
  EXPECT_THAT(out.renewed, ElementsAre(1, 2, 3));
  EXPECT_THAT(out.acked, IsEmpty());
  io.finish_request();
  io.finish_request();
  EXPECT_THAT(out.acked, ElementsAre(1));
  io.finish_request();
  EXPECT_THAT(out.acked, ElementsAre(1, 2, 3));
  EXPECT_EQ(finish(), Progress::done);
  EXPECT_THAT(io.requests, ElementsAre("write one\n at 0", "write ne\n at 1", "sync file",
                                       "sync directory", "write b\nc\n at 4", "sync file"));
}

TEST_F(WriteOrder, UntrackedTuplesAreSyncedOnlyAtTheEnd) {
  start();
  put("a", {});
  io.finish_request();
  EXPECT_EQ(io.requests.size(), 1);
  while (finish() == Progress::waiting) io.finish_request();
  EXPECT_THAT(io.requests, ElementsAre("write a\n at 0", "sync file", "sync directory"));
}

TEST_F(WriteOrder, WithoutSyncTheWriteIsEnough) {
  start("sync: false");
  put("a", 1);
  io.finish_request();
  EXPECT_THAT(out.acked, ElementsAre(1));
  EXPECT_EQ(finish(), Progress::done);
  EXPECT_EQ(io.requests.size(), 1);
}

TEST_F(WriteOrder, AFailedSyncIsFinal) {
  start();
  put("a", 1);
  io.finish_request();
  EXPECT_THAT(fatal_error([&] { io.finish_request(-EIO); }), HasSubstr("t.yaml:2: cannot sync"));
  put("b", 2);
  EXPECT_EQ(finish(), Progress::waiting);
  EXPECT_EQ(io.requests.size(), 2);
  EXPECT_THAT(out.acked, IsEmpty());
}

TEST_F(Write, PausesInputWhileItsReaderStalls) {
  const Pipe pipe;
  BoltTask task("write", "path: " + Pipe::path_of(pipe.writer), {{"a"}});
  size_t sent = 0;
  for (; !task.context.paused; sent += kKiB) {
    ASSERT_LT(sent, 3 * kMiB);
    task.execute({std::string(kKiB - 1, 'x')}, sent);
    task.context.io().poll();
  }
  EXPECT_THAT(task.out.acked, IsEmpty());
  size_t received = 0;
  ASSERT_TRUE(task.context.run_until([&] {
    received += drain(pipe.reader).size();
    return received == sent && task.out.acked.size() == sent / kKiB;
  }));
  EXPECT_FALSE(task.context.paused);
}

TEST_F(Write, WaitsForTheReaderOfAFifo) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  BoltTask task("write", "header: true, path: " + path, {{"a"}});
  task.execute({"early"}, 1);
  EXPECT_EQ(task.bolt->finish(Ending::end_of_input, task.out), Progress::waiting);
  EXPECT_NE(task.context.wake, kNever);
  const FileDescriptor reader(::open(path.c_str(), O_RDONLY | O_NONBLOCK));
  task.context.advance(1s);
  ASSERT_TRUE(task.context.run_until([&] { return !task.out.acked.empty(); }));
  EXPECT_EQ(drain(reader), "a\nearly\n");
}

TEST_F(Write, AnInheritedFileKeepsItsPosition) {
  const FileDescriptor file(::open(scratch.write("out", "kept\n").c_str(), O_WRONLY));
  lseek(file.get(), 0, SEEK_END);
  BoltTask task("write", "path: " + Pipe::path_of(file), {{"a"}});
  task.execute({"new"});
  task.finish();
  EXPECT_EQ(read_file(path), "kept\nnew\n");
  EXPECT_EQ(lseek(file.get(), 0, SEEK_CUR), 9);
}

TEST_F(Write, AFailureNamesItsCauseAndAcksNothing) {
  const auto error_for = [](const std::string& output) {
    return fatal_error([&] {
      BoltTask task("write", "path: " + output, {{"a"}});
      task.execute({"lost"}, 1);
      task.bolt->flush(task.out);
      EXPECT_FALSE(task.context.run_until([&] { return !task.out.acked.empty(); }));
    });
  };
  EXPECT_THAT(error_for("/dev/full"),
              HasSubstr("t.yaml:2: cannot write to '/dev/full': No space left on device; free"));
  EXPECT_THAT(error_for(scratch.path("missing/out")), HasSubstr("create its directory"));
  std::signal(SIGPIPE, SIG_IGN);
  Pipe pipe;
  pipe.reader = {};
  EXPECT_THAT(error_for(Pipe::path_of(pipe.writer)), HasSubstr("Broken pipe"));
}

TEST_F(Write, AStagingAreaThatIsOutOfReachIsNotTakenForEmpty) {
  const StagingArea area(scratch.path("state"), "out", {});
  EXPECT_NO_THROW(area.remove_all());
  std::filesystem::create_symlink("state", scratch.path("state"));
  EXPECT_THAT(fatal_error([&] { area.remove_all(); }), HasSubstr("cannot list"));
}

TEST_F(Write, RefusesOptionsThatCannotWork) {
  const auto problem = [](const std::string& options, const Inputs& inputs) {
    return problems("write", "path: out, " + options, inputs).at(0);
  };
  EXPECT_THAT(problem("format: jsonl, header: true", {{"a"}}), HasSubstr("has no header"));
  EXPECT_THAT(problem("header: true", {{"a"}, {"b"}}), HasSubstr("different fields"));
  EXPECT_THAT(problem("format: raw", {{"a"}, {"a", "b"}}), HasSubstr("an input has 2"));
  EXPECT_THAT(problem("guard_formulas: true", {{"a"}}), HasSubstr("no effect"));
}

}  // namespace
}  // namespace millrace::components::test
