// The word count in two processes, which memif joins.
#include "examples/word_count.h"

using namespace examples;

int main(int argc, char** argv) {
  TopologyBuilder builder;
  builder.add_node("reader").add_node("counter");
  builder.set_spout<SentenceSpout>("sentences").node("reader");
  builder.set_bolt<SplitBolt>("split").shuffle_grouping("sentences");
  builder.set_bolt<CountBolt>("count").node("counter").tasks(3).fields_grouping("split", {"word"});
  builder.set_bolt("out", "write").option("path", "-").shuffle_grouping("count");
  return run(builder.build("word-count-two-nodes"), argc, argv);
}
