#include "tests/engine/components/support.h"

namespace millrace::components::test {
namespace {

TEST(Split, AnchorsEachWordAndAcks) {
  BoltTask task("split", "", {{"line", "other"}});
  task.execute({" in\tthe\v\f beginning\r\nnon\u00a0breaking", "x"}, 7);
  EXPECT_THAT(task.out.texts(), ElementsAre("in", "the", "beginning", "non\u00a0breaking"));
  for (const Emitted& word : task.out.emitted) EXPECT_THAT(word.roots, ElementsAre(7));
  EXPECT_THAT(task.out.acked, ElementsAre(7));
}

TEST(Split, FindsItsFieldInEachInput) {
  BoltTask task("split", "field: body", {{"id", "body"}, {"body"}});
  task.execute({1, "a b"});
  task.execute({as_bytes("c")}, {}, 1);
  EXPECT_THAT(task.out.texts(), ElementsAre("a", "b", "c"));
}

TEST(Split, NullAndBlankGiveNothing) {
  BoltTask task("split", "", {{"line"}});
  task.execute({nullptr}, 1);
  task.execute({""}, 2);
  task.execute({"  "}, 3);
  EXPECT_THAT(task.out.emitted, IsEmpty());
  EXPECT_THAT(task.out.acked, ElementsAre(1, 2, 3));
}

TEST(Split, ANumberEndsTheRun) {
  BoltTask task("split", "", {{"n"}});
  EXPECT_THAT(fatal_error([&] { task.execute({5}, 1); }),
              HasSubstr("t.yaml:2: cannot split field 'n'"));
  EXPECT_THAT(task.out.acked, IsEmpty());
}

TEST(Discard, AcksAndEmitsNothing) {
  BoltTask task("discard", "", {{"n"}});
  task.execute({5}, 1);
  EXPECT_THAT(task.out.acked, ElementsAre(1));
  EXPECT_THAT(task.out.emitted, IsEmpty());
}

}  // namespace
}  // namespace millrace::components::test
