#include <gmock/gmock.h>
#include <hwloc.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "engine/cli/check.h"
#include "engine/cli/components.h"
#include "engine/cli/plan.h"
#include "tests/topo/support.h"

namespace millrace::topo::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Verbs : public testing::Test {
 protected:
  cli::Source word_count() const {
    return {
        example_path("wordcount.yaml"),
        {"input=overridden", "input=" + scratch.write("a=b.txt"), "output=" + scratch.path("o")}};
  }

  std::string machine_xml(const char* description) const {
    const std::string path = scratch.path("machine.xml");
    hwloc_topology_t topology = nullptr;
    EXPECT_EQ(hwloc_topology_init(&topology), 0);
    EXPECT_EQ(hwloc_topology_set_synthetic(topology, description), 0);
    EXPECT_EQ(hwloc_topology_load(topology), 0);
    EXPECT_EQ(hwloc_topology_export_xml(topology, path.c_str(), 0), 0);
    hwloc_topology_destroy(topology);
    return path;
  }

  Scratch scratch;
  std::ostringstream out;
  std::ostringstream err;
};

TEST_F(Verbs, CheckSumsUpAndWritesNothing) {
  EXPECT_EQ(cli::check(word_count(), catalog(), out, err), cli::kExitDone);
  EXPECT_EQ(
      out.str(),
      "wordcount is valid: 4 components, 7 executors and 13 tasks on 1 node, at-least-once\n");
  EXPECT_EQ(err.str(), "");
  EXPECT_FALSE(std::filesystem::exists(scratch.path("o")));
}

TEST_F(Verbs, CheckOnlyWarnsOfAMissingPath) {
  cli::Source source = word_count();
  source.assignments.push_back("input=" + scratch.path("absent"));
  EXPECT_EQ(cli::check(source, catalog(), out, err), cli::kExitDone);
  EXPECT_THAT(err.str(), HasSubstr("wordcount.yaml:8: warning: input"));
}

TEST_F(Verbs, CheckRefusesABadAssignment) {
  EXPECT_EQ(cli::check({example_path("wordcount.yaml"), {"input"}}, catalog(), out, err),
            cli::kExitBadUsage);
  EXPECT_EQ(err.str(), "--set 'input' is not an assignment; write --set name=value\n");
  EXPECT_EQ(out.str(), "");
}

TEST_F(Verbs, CheckRefusesWhatIsNoTopologyFile) {
  for (const std::string& file :
       {example_path("relay.yml"), scratch.root(), std::string("/dev/zero")}) {
    EXPECT_EQ(cli::check({file, {}}, catalog(), out, err), cli::kExitBadUsage);
  }
  EXPECT_THAT(err.str(), HasSubstr("relay.yaml'?"));
  EXPECT_THAT(err.str(), HasSubstr("Is a directory"));
  EXPECT_THAT(err.str(), HasSubstr("larger than 1 MiB"));
}

TEST_F(Verbs, AResultThatCannotBeWrittenIsAFailure) {
  out.setstate(std::ios::badbit);
  EXPECT_EQ(cli::check(word_count(), catalog(), out, err), cli::kExitFailed);
}

TEST_F(Verbs, PlanAsJson) {
  ASSERT_EQ(cli::plan({word_count(), machine_xml("pack:2 node:1 core:4 pu:2"), true}, catalog(),
                      out, err),
            cli::kExitDone);
  const auto executors = nlohmann::json::parse(out.str()).at("executors");
  ASSERT_EQ(executors.size(), 7);
  EXPECT_EQ(executors[5], nlohmann::json::parse(R"({"component": "counts", "tasks": [9, 10, 11, 12],
      "node": "local", "cpu": 6, "numa_node": 0, "idle": "adaptive", "why": "alone on its CPU"})"));
  EXPECT_EQ(executors[6].at("numa_node"), 1);
}

TEST_F(Verbs, PlanAsATable) {
  ASSERT_EQ(cli::plan({word_count(), machine_xml("core:1 pu:1")}, catalog(), out, err),
            cli::kExitDone);
  EXPECT_THAT(out.str(), StartsWith("COMPONENT  TASKS  NODE   CPU  NUMA  IDLE      WHY\n"));
  EXPECT_THAT(
      out.str(),
      HasSubstr("counts     9-12   local  0    0     adaptive  the only CPU for its node\n"));
}

TEST_F(Verbs, PlanRefusesABadMachineFile) {
  for (const std::string& xml : {scratch.write("bad.xml", "<topology"), scratch.root()}) {
    EXPECT_EQ(cli::plan({word_count(), xml}, catalog(), out, err), cli::kExitBadUsage);
  }
  EXPECT_THAT(err.str(), HasSubstr("lstopo"));
  EXPECT_EQ(out.str(), "");
}

TEST_F(Verbs, ComponentsListsEveryType) {
  ASSERT_EQ(cli::components("", false, catalog(), out, err), cli::kExitDone);
  EXPECT_EQ(std::ranges::count(out.str(), '\n'), catalog().size());
  EXPECT_THAT(out.str(), HasSubstr("count    bolt     Counts tuples.\n"));
}

TEST_F(Verbs, ComponentsDescribesOneType) {
  ASSERT_EQ(cli::components("tune", false, catalog(), out, err), cli::kExitDone);
  EXPECT_THAT(out.str(), HasSubstr("every: duration, at least 1us (default 1s)"));
  EXPECT_THAT(out.str(), Not(HasSubstr("count")));
  EXPECT_EQ(cli::components("cuont", false, catalog(), out, err), cli::kExitBadUsage);
  EXPECT_EQ(err.str(), "unknown component type 'cuont'; did you mean 'count'?\n");
}

TEST_F(Verbs, ComponentsWritesTheReferencePage) {
  ASSERT_EQ(cli::components("", true, catalog(), out, err), cli::kExitDone);
  EXPECT_THAT(out.str(), StartsWith("# Components\n"));
  EXPECT_THAT(out.str(), HasSubstr("\n## Bolts\n\n### `batch`\n\nIt takes tick tuples.\nDefault "
                                   "config: `size: 10`, `tick: 5s`.\n"));
  EXPECT_THAT(out.str(),
              HasSubstr("| `emit` | one of each, tick, final | `each` | When \\| whether. |\n"));
}

}  // namespace
}  // namespace millrace::topo::test
