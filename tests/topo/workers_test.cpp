#include "topo/workers.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "tests/topo/support.h"
#include "topo/traffic.h"

namespace millrace::topo::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::set<uint32_t> nodes_of(const Graph& graph, std::string_view name) {
  std::set<uint32_t> nodes;
  const Range executors = named(graph, name).executors;
  for (uint32_t i = executors.first; i < executors.end(); ++i)
    nodes.insert(graph.executors[i].node);
  return nodes;
}

double crossing_edges(const Graph& graph) {
  double sum = 0;
  for (const Edge& edge : graph.edges) sum += crossing_share(graph, edge);
  return sum;
}

std::vector<size_t> executors_by_node(const Graph& graph) {
  std::vector<size_t> counts(graph.nodes.size());
  for (const Executor& executor : graph.executors) ++counts[executor.node];
  return counts;
}

/// Stages are written one pipeline after another, but the graph has them interleaved.
std::string pipelines(int workers, int count, int stages, std::string_view keys = "") {
  std::string spouts = fmt::format("workers: {}\nspouts:\n", workers);
  std::string bolts = "bolts:\n";
  for (int stage = 0; stage < stages; ++stage) {
    for (int i = 0; i < count; ++i) {
      if (stage == 0) spouts += fmt::format("  p{}s0: {{type: numbers, {}}}\n", i, keys);
      if (stage == 0) continue;
      bolts += fmt::format("  p{0}s{1}: {{type: pass, from: p{0}s{2}, {3}}}\n", i, stage, stage - 1,
                           keys);
    }
  }
  return spouts + bolts;
}

TEST(Workers, AreNamedAndEachHasWork) {
  const Graph graph = graph_of(pipelines(3, 1, 3));
  EXPECT_EQ(graph.nodes.at(2).name, "worker-3");
  EXPECT_THAT(executors_by_node(graph), ElementsAre(1, 1, 1));
  EXPECT_EQ(graph_of(pipelines(1, 1, 3)).nodes.size(), 1);
}

TEST(Workers, SeparatePipelinesDoNotCross) {
  const Graph graph = graph_of(pipelines(8, 16, 5, "parallelism: 3"));
  EXPECT_EQ(crossing_edges(graph), 0);
  EXPECT_THAT(executors_by_node(graph), Each(30));
}

TEST(Workers, ALongPipelineIsCutOnceBetweenWorkers) {
  EXPECT_EQ(crossing_edges(graph_of(pipelines(5, 1, 200))), 4);
  EXPECT_EQ(crossing_edges(graph_of(pipelines(4, 1, 40, "parallelism: 4"))), 3);
}

TEST(Workers, LocalOrShuffleStaysLocal) {
  const Graph graph = graph_of(R"(
workers: 4
spouts: {n: {type: numbers, parallelism: 8}}
bolts: {p: {type: pass, parallelism: 16, from: {component: n, grouping: local-or-shuffle}}})");
  EXPECT_EQ(crossing_edges(graph), 0);
  EXPECT_THAT(executors_by_node(graph), Each(6));
}

TEST(Workers, KeepWholeWhatMustBeAndObeyNode) {
  const Graph graph = graph_of(R"(
workers: 3
spouts: {feed: {type: udp, parallelism: 4}}
channels: {queue: {type: file, from: feed, dir: d}}
bolts:
  named: {type: pass, from: queue, parallelism: 3, node: worker-2}
  free: {type: pass, from: named, parallelism: 12})");
  EXPECT_EQ(nodes_of(graph, "feed").size(), 1);
  EXPECT_THAT(nodes_of(graph, "named"), ElementsAre(1));
  EXPECT_GT(nodes_of(graph, "free").size(), 1);
  for (const Component& component : graph.components) {
    EXPECT_EQ(component.node, graph.executors[component.executors.first].node);
  }
}

TEST(Workers, MistakesAreNamed) {
  const auto is_only = [](int line, const std::string& text) {
    return ElementsAre(AllOf(StartsWith(fmt::format("t:{}: ", line)), HasSubstr(text)));
  };
  EXPECT_THAT(problems(pipelines(4, 1, 3)), is_only(1, "work for only 3 workers"));
  EXPECT_THAT(problems(pipelines(2, 1, 3, "node: worker-1")), is_only(1, "remove a 'node'"));
  EXPECT_THAT(problems(pipelines(0, 1, 2, "node: worker-1")), is_only(1, "from 1 to 64"));
  EXPECT_THAT(problems(pipelines(2, 1, 3) + "nodes: {a: {}, b: {}}"), is_only(1, "both"));
  EXPECT_THAT(problems(pipelines(2, 1, 2) + "  d: {type: discard, from: p0s1, node: worker2}"),
              is_only(6, "did you mean 'worker-2'"));
}

/// The weight that is cut less the likings that are met; nothing if `bins` breaks a rule.
std::optional<int64_t> cost_of(const Division& division, const std::vector<uint32_t>& bins) {
  std::vector<int64_t> loads(division.capacities.size());
  int64_t cost = 0;
  for (size_t item = 0; item < bins.size(); ++item) {
    loads.at(bins[item]) += division.sizes[item];
    if (!division.likings.empty()) cost -= division.likings[item * loads.size() + bins[item]];
  }
  for (size_t bin = 0; bin < loads.size(); ++bin) {
    if (loads[bin] < division.least_load || loads[bin] > division.capacities[bin]) return {};
  }
  for (const auto& [item, bin] : division.fixed) {
    if (bins[item] != bin) return {};
  }
  for (const Bond& bond : division.bonds)
    cost += bins[bond.one] != bins[bond.other] ? bond.weight : 0;
  return cost;
}

int64_t least_cost_by_brute_force(const Division& division) {
  int64_t least = INT64_MAX;
  std::vector<uint32_t> bins(division.sizes.size());
  for (size_t digit = 0; digit < bins.size();) {
    least = std::min(least, cost_of(division, bins).value_or(INT64_MAX));
    for (digit = 0; digit < bins.size() && ++bins[digit] == division.capacities.size(); ++digit) {
      bins[digit] = 0;
    }
  }
  return least;
}

/// A spout and bolts, each of up to `widest` executors. Only the spout may have a `node`.
std::string random_topology(std::mt19937& random, unsigned workers, unsigned executors,
                            unsigned widest, bool has_node) {
  constexpr std::array kGroupings = {"shuffle", "global", "all", "local-or-shuffle"};
  std::string text =
      fmt::format("workers: {}\nspouts: {{c0: {{type: lines, path: x, {}}}}}\nbolts:\n", workers,
                  has_node ? "node: worker-2" : "");
  for (unsigned count = 1, left = executors - 1; left > 0; ++count) {
    const unsigned parallelism = 1 + random() % std::min(left, widest);
    left -= parallelism;
    std::set<uint64_t> sources;
    for (auto i = 1 + random() % 2; i > 0; --i) sources.insert(random() % count);
    text += fmt::format("  c{}: {{type: pass, parallelism: {}, from: [", count, parallelism);
    for (const uint64_t source : sources) {
      text += fmt::format("{{component: c{}, grouping: {}}}, ", source, kGroupings[random() % 4]);
    }
    text += "]}\n";
  }
  return text;
}

/// What the reader chose, and the problem that it solved.
std::pair<std::vector<uint32_t>, Division> divided(const std::string& text, bool has_node) {
  const Graph graph = graph_of(text);
  std::vector<bool> named(graph.components.size());
  named[0] = has_node;
  const auto [division, item_of] = pose_worker_division(graph, named);
  std::vector<uint32_t> bins(division.sizes.size());
  for (size_t i = 0; i < item_of.size(); ++i) bins[item_of[i]] = graph.executors[i].node;
  return {bins, division};
}

TEST(Workers, MatchBruteForceOnSmallGraphs) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const bool has_node = seed % 3 == 0;
    const std::string text = random_topology(random, 2 + seed % 3, 4 + seed % 5, 3, has_node);
    const auto [bins, division] = divided(text, has_node);
    ASSERT_EQ(cost_of(division, bins), least_cost_by_brute_force(division)) << text;
  }
}

TEST(Workers, ComeCloseToBruteForcePastTheSearch) {
  constexpr unsigned kSeeds = 12;
  double ratios = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    const auto [bins, division] = divided(random_topology(random, 2, 17, 3, false), false);
    ratios += static_cast<double>(cost_of(division, bins).value()) /
              static_cast<double>(least_cost_by_brute_force(division));
  }
  EXPECT_LT(ratios / kSeeds, 1.15);
}

TEST(Workers, AreBalancedOnLargeGraphs) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const unsigned workers = 2 + seed;
    const Graph graph = graph_of(random_topology(random, workers, 20 * workers, 8, seed % 2 == 0));
    EXPECT_THAT(executors_by_node(graph), Each(AllOf(testing::Ge(16), testing::Le(24))));
  }
}

TEST(Partition, MatchesBruteForceWithLikingsAndUnequalBins) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](uint32_t bound) { return static_cast<uint32_t>(random() % bound); };
    const uint32_t items = 2 + below(6);
    Division division{.sizes = std::vector<int64_t>(items, 1), .capacities = {1, 1, 1}};
    for (uint32_t item = 0; item < items; ++item) {
      ++division.capacities[below(3)];
      for (int bin = 0; bin < 3; ++bin) division.likings.push_back(below(3) == 0 ? below(50) : 0);
      for (int i = 0; i < 2; ++i) division.bonds.push_back({item, below(items), 1 + below(30)});
    }
    ASSERT_EQ(cost_of(division, divide(division)), least_cost_by_brute_force(division)) << seed;
  }
}

}  // namespace
}  // namespace millrace::topo::test
