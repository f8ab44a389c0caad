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
  ASSERT_EQ(cli::plan({word_count(), machine_xml("core:8 pu:1"), true}, catalog(), out, err),
            cli::kExitDone);
  const auto executors = nlohmann::json::parse(out.str()).at("executors");
  ASSERT_EQ(executors.size(), 7);
  EXPECT_EQ(executors[5], nlohmann::json::parse(R"({"component": "counts", "tasks": [9, 10, 11, 12],
      "node": "local", "cpu": 4, "numa_node": 0, "idle": "adaptive", "why": "alone on its CPU"})"));
}

TEST_F(Verbs, PlanAsATable) {
  ASSERT_EQ(cli::plan({word_count(), machine_xml("core:1 pu:1")}, catalog(), out, err),
            cli::kExitDone);
  EXPECT_THAT(out.str(), HasSubstr("\nCOMPONENT  TASKS  NODE   CPU  NUMA  IDLE      WHY\n"));
  EXPECT_THAT(
      out.str(),
      HasSubstr("counts     9-12   local  0    0     adaptive  the only CPU for its node\n"));
}

TEST_F(Verbs, PlanDrawsDevicesThreadsAndCrossings) {
  cli::PlanRequest request{{scratch.write("t.yaml", R"(
nodes:
  a: {device: "81:00.0", address: "10.0.0.1:7400"}
  b: {device: "81:00.1", address: "10.0.0.2:7400"}
spouts: {n: {type: numbers, tasks: 2}}
channels: {queue: {type: file, from: in, dir: data}}
bolts: {in: {type: pass, from: n, node: b}, out: {type: discard, from: queue}})"),
                            {}},
                           MILLRACE_SOURCE_DIR "/tests/topo/server.xml"};
  request.isolated = "3";
  ASSERT_EQ(cli::plan(request, catalog(), out, err), cli::kExitDone);
  EXPECT_THAT(out.str(), StartsWith(R"(node a
└─ NUMA node 1
   ├─ NIC 0000:81:00.0 (eth1): the link
   └─ cache of CPUs 2-3
      └─ CPU 3 (isolated): n[1-2]
node b
├─ NUMA node 0
│  ├─ disk nvme0n1: queue
│  └─ cache of CPUs 0-1
│     └─ CPU 1: queue[4] out[5]
└─ NUMA node 1
   ├─ NIC 0000:81:00.1: the link
   └─ cache of CPUs 2-3
      └─ CPU 2: in[3]
Left for housekeeping: CPU 0

Between nodes:
  n (a) -> in (b): 100% of its tuples, by shuffle
)"));

  out.str("");
  request.node = "a";
  request.json = true;
  ASSERT_EQ(cli::plan(request, catalog(), out, err), cli::kExitDone);
  const auto document = nlohmann::json::parse(out.str());
  ASSERT_EQ(document.at("executors").size(), 1);
  EXPECT_EQ(document["executors"][0].at("numa_node"), 1);
  EXPECT_EQ(document.at("crossings").dump(),
            R"([{"from":"n","share":1.0,"stream":"default","to":"in"}])");
}

TEST_F(Verbs, PlanRefusesAnUnknownNodeOrIsolatedCpu) {
  const std::string xml = machine_xml("core:2 pu:1");
  for (const auto& [node, isolated] : {std::pair{"locl", ""}, {"", "1-"}, {"", "2"}}) {
    EXPECT_EQ(cli::plan({word_count(), xml, false, node, isolated}, catalog(), out, err),
              cli::kExitBadUsage);
  }
  EXPECT_THAT(err.str(), HasSubstr("did you mean 'local'"));
  EXPECT_THAT(err.str(), HasSubstr("--isolated cannot be '1-'"));
  EXPECT_THAT(err.str(), HasSubstr("CPU 2, which the machine lacks"));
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
