// Every two seconds, and at the end, prints the top ten words of standard input.
#include "examples/rolling_top.h"

int main(int argc, char** argv) {
  millrace::TopologyBuilder builder;
  builder.set_spout("lines", "lines").option("path", "-");
  builder.set_bolt("words", "split").shuffle_grouping("lines");
  examples::add_rolling_top_ten(builder, "words");
  builder.set_bolt("out", "write").option("path", "-").shuffle_grouping("top");
  return millrace::run(builder.build("rolling-top"), argc, argv);
}
