// Outputs that depend on options and inputs, and what else reaches a component's spec.
#include <gmock/gmock.h>

#include "tests/topo/support.h"

namespace millrace::topo::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

const std::vector<std::string>& fields_of(const Graph& graph, std::string_view name) {
  return named(graph, name).outputs.at(0).fields;
}

TEST(Options, KeepTheOrderOfListsAndMappings) {
  const Graph graph = graph_of(
      with_bolts("  b: {type: extend, from: in, add: {z: '${v}', a: ''}, also: [x, '', x]}"),
      {{"v", "1, 2"}});
  EXPECT_THAT(named(graph, "b").options.pairs("add"),
              ElementsAre(Pair("z", "1, 2"), Pair("a", "")));
  EXPECT_THAT(named(graph, "b").options.list("also"), ElementsAre("x", "", "x"));
}

TEST(DerivedOutputs, PassThroughChannelsInAnyOrderOfWriting) {
  const Graph graph =
      graph_of(with_bolts("  c: {type: extend, from: queue, add: {y: 1}}\n"
                          "  b: {type: extend, from: in, add: {x: 1}}\n"
                          "channels: {queue: {type: memory, from: b}}"));
  EXPECT_THAT(fields_of(graph, "c"), ElementsAre("line", "x", "y"));
  EXPECT_THAT(named(graph, "b").outputs[0].carried, ElementsAre("line"));
  EXPECT_THAT(named(graph, "queue").outputs[0].carried, IsEmpty());
}

TEST(DerivedOutputs, AreKnownToABackEdge) {
  const Graph graph = graph_of(with_bolts(
      "  b: {type: extend, from: [{component: c, grouping: fields, fields: y}, in], add: {x: 1}}\n"
      "  c: {type: extend, from: b, add: {y: 1}}\n"));
  EXPECT_THAT(fields_of(graph, "b"), ElementsAre("line", "x"));
  EXPECT_TRUE(graph.edges[0].is_back_edge);
  EXPECT_THAT(graph.edges[0].key_fields, ElementsAre(2));
}

TEST(DerivedOutputs, OneMistakeGetsOneMessage) {
  const auto problems_with = [](const std::string& keys) {
    return problems(with_bolts("  b: {type: extend, " + keys +
                               "}\n  c: {type: extend, from: b}\n"
                               "  d: {type: count, from: c, by: x}"));
  };
  const auto only = [](const char* message) { return ElementsAre(HasSubstr(message)); };
  EXPECT_THAT(problems_with("from: in, add: {x: 1}"), IsEmpty());
  EXPECT_THAT(problems_with("from: in, add: [x]"), only("takes a mapping"));
  EXPECT_THAT(problems_with("from: in, add: {x: [1]}"), only("takes a mapping"));
  EXPECT_THAT(problems_with("from: in, add: {x: 1, x: 2}"), only("repeats 'x'"));
  EXPECT_THAT(problems_with("from: in, add: {x: '${v}'}"), only("'v' is not set"));
  EXPECT_THAT(problems_with("from: inn"), only("unknown component"));
  EXPECT_THAT(problems_with("from: in, add: {line: 1}"), only("two fields 'line'"));
  EXPECT_THAT(problems_with("from: in, also: [throw]"), only("its outputs: from in"));
  EXPECT_THAT(problems_with("from: [in, c], also: [throw]"),
              ElementsAre(HasSubstr("a cycle"), HasSubstr("its outputs: from in")));
  EXPECT_THAT(problems_with("from: in, also: [refuse]"), only("refused in"));
}

TEST(Groupings, ACustomOneHasANameThatNodesMustAgreeOn) {
  const auto with = [](const std::string& keys) {
    return with_bolts("  b: {type: pass, from: {component: in, " + keys + "}}");
  };
  const Graph graph = graph_of(with("grouping: custom, custom: a"));
  EXPECT_EQ(graph.edges[0].custom_grouping, "a");
  EXPECT_NE(fingerprint(graph), fingerprint(graph_of(with("grouping: custom, custom: b"))));
  EXPECT_EQ(graph_of(with("grouping: loadAware")).edges[0].grouping, Grouping::load_aware);
  EXPECT_THAT(problems(with("grouping: custom")), ElementsAre(HasSubstr("needs 'custom'")));
  EXPECT_THAT(problems(with("custom: a")), ElementsAre(HasSubstr("takes no 'custom'")));
}

TEST(Plugins, AreReadBeforeTheRest) {
  const std::string_view text = "name: ${unset}\nplugins:\n- a.so\n- ${dir}/b.so\n";
  EXPECT_THAT(read_plugins_in(text, "t", {{"dir", "lib"}}),
              ElementsAre(Pair("a.so", Location{"t", 3}), Pair("lib/b.so", Location{"t", 4})));
  EXPECT_THAT(read_plugins_in("plugins: a.so", "t", {}),
              ElementsAre(Pair("a.so", Location{"t", 1})));
  EXPECT_THAT(read_plugins_in(text, "t", {}), IsEmpty());
  EXPECT_THAT(read_plugins_in("plugins: [a.so", "t", {}), IsEmpty());
}

}  // namespace
}  // namespace millrace::topo::test
