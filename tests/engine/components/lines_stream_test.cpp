#include <fcntl.h>
#include <sys/stat.h>

#include "alloc/arena.h"
#include "tests/engine/components/support.h"

namespace millrace::components::test {
namespace {

TaskFactory lines_of(const Pipe& pipe, const std::string& options = "") {
  return configure("lines", "path: " + Pipe::path_of(pipe.reader) + ", " + options);
}

TEST(LinesStream, EmitsEachLineAsItComesOnOneTask) {
  Pipe pipe;
  const TaskFactory factory = lines_of(pipe);
  EXPECT_FALSE(factory.input_identity);
  EXPECT_THAT(SpoutTask(factory, 1, 2).read(), IsEmpty());
  SpoutTask task(factory, 0, 2);
  pipe.send("one\ntw");
  EXPECT_THAT(task.read(1), ElementsAre("one"));
  pipe.send("o\r\nlast");
  EXPECT_THAT(task.read(2), ElementsAre("one", "two"));
  pipe.writer = {};
  EXPECT_THAT(task.read(), ElementsAre("one", "two", "last"));
  EXPECT_EQ(task.position(PositionOf::settled), "");
}

TEST(LinesStream, ReadsStandardInputFromItsOwnPosition) {
  const Scratch scratch;
  const FileDescriptor original(dup(STDIN_FILENO));
  const FileDescriptor file(::open(scratch.write("in", "skipped\nread\n").c_str(), O_RDONLY));
  dup2(file.get(), STDIN_FILENO);
  for (const std::string path : {"'-'", "/dev/stdin"}) {
    lseek(file.get(), 8, SEEK_SET);
    EXPECT_THAT(SpoutTask(configure("lines", "path: " + path)).read(), ElementsAre("read"));
  }
  dup2(original.get(), STDIN_FILENO);
}

TEST(LinesStream, WaitsForTheWriterOfAFifo) {
  const Scratch scratch;
  const std::string path = scratch.path("fifo");
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  SpoutTask task(configure("lines", "path: " + path));
  EXPECT_THAT(task.read_for(30ms), IsEmpty());
  ASSERT_FALSE(task.exhausted);
  FileDescriptor writer;
  ASSERT_TRUE(task.context.run_until([&] {
    writer = FileDescriptor(::open(path.c_str(), O_WRONLY | O_NONBLOCK));
    return writer.is_open();
  }));
  ASSERT_EQ(::write(writer.get(), "late\n", 5), 5);
  writer = {};
  EXPECT_THAT(task.read(), ElementsAre("late"));
}

TEST(LinesStream, ReadsFilesWhoseSizeMeansNothing) {
  for (const std::string path : {"/proc/version", "/sys/devices/system/cpu/online"}) {
    const Texts lines = SpoutTask(configure("lines", "path: " + path)).read();
    ASSERT_EQ(lines.size(), 1);
    EXPECT_EQ(lines[0] + "\n", read_file(path));
  }
  EXPECT_THAT(SpoutTask(configure("lines", "path: /dev/null")).read(), IsEmpty());
}

TEST(LinesStream, AStopEmitsTheLinesAlreadyBegun) {
  const Pipe pipe;
  SpoutTask task(lines_of(pipe, "rate: 1"));
  pipe.send("a\nb\nc\npart");
  task.read(1);
  ASSERT_TRUE(task.spout->begin_stop());
  pipe.send("ly\nnot taken\n");
  EXPECT_THAT(task.read(), ElementsAre("a", "b", "c", "partly"));

  const Scratch scratch;
  EXPECT_FALSE(
      SpoutTask(configure("lines", "path: " + scratch.write("in", "a"))).spout->begin_stop());
}

TEST(LinesStream, NoLineIsDueBeforeItArrives) {
  const Pipe pipe;
  SpoutTask task(lines_of(pipe, "rate: 10"));
  pipe.send("a\n");
  task.read(1);
  task.context.advance(5s);
  pipe.send("b\nc\n");
  task.read(2);
  EXPECT_EQ(task.out.emitted.at(1).message.due, task.context.now());
  EXPECT_EQ(task.read_for(1ms).size(), 2);
  EXPECT_EQ(task.context.wake, task.context.now() + 100ms);
}

TEST(LinesStream, AnEndlessLineIsRefusedInBoundedMemory) {
  SpoutTask task(configure("lines", "path: /dev/zero"));
  const uint64_t before = bytes_allocated_by_this_thread();
  EXPECT_THAT(fatal_error([&] { task.read(); }), HasSubstr("/dev/zero:1: line 1 is longer"));
  EXPECT_LT(bytes_allocated_by_this_thread() - before, 40 * kMiB);
}

TEST(LinesStream, RefusesUtf16) {
  const Pipe pipe;
  pipe.send("\xFF\xFEx\n");
  EXPECT_THAT(fatal_error([&] { SpoutTask(lines_of(pipe)).read(); }), HasSubstr("is UTF-16"));
}

}  // namespace
}  // namespace millrace::components::test
