#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "topo/block.h"
#include "topo/text.h"
#include "topo/validation.h"
#include "topo/values.h"

namespace millrace::topo {
namespace {

constexpr auto kRefusals = std::to_array<Refusal>({
    {"transport", "udp", "this version has no kernel UDP transport",
     "write 'transport: dpdk', with 'device: net_af_packet0,iface=NAME' to use a kernel interface"},
    {"ports", "", "this version has no packet feeds", "remove 'ports'"},
});

std::string subject_of(const Node& node) { return "node " + in_quotes(node.name); }

Block read_block(const DraftNode& draft, Diagnostics& diagnostics) {
  const BlockRules rules{
      .subject = "node " + in_quotes(draft.name),
      .keys = {{.name = "address"},
               {.name = "transport", .type = OptionType::choice, .choices = {"dpdk"}},
               {.name = "device"},
               enum_key("idle", IdlePolicy::adaptive, IdlePolicy::spin),
               {.name = "cores", .type = OptionType::field_list}},
      .refusals = kRefusals};
  return {draft.block, rules, diagnostics};
}

Node make_node(const DraftNode& draft, const Options& values, Diagnostics& diagnostics) {
  Node node{.name = draft.name, .where = draft.block.where};
  check_name("node", node.name, node.where, diagnostics);
  if (values.has("address")) {
    node.address = parse_address(values.text("address"));
    if (!node.address) {
      diagnostics.error(values.where("address"),
                        "'address' cannot be " + in_quotes(values.text("address")),
                        "write one host's IPv4 address and a port, such as 10.0.0.1:7400");
    }
  }
  if (values.has("device")) node.device = trimmed(values.text("device"));
  if (values.has("idle")) node.idle = enum_value<IdlePolicy>(values, "idle");
  node.cores = read_cores(values, diagnostics);
  node.cores_where = values.where("cores");
  return node;
}

void warn_of_unused_link(const Node& node, const Options& values, bool is_alone,
                         Diagnostics& diagnostics) {
  if (node.device.empty() && !node.address) return;
  const std::string_view key = node.device.empty() ? "address" : "device";
  diagnostics.warning(
      values.where(key),
      fmt::format("the {} of {} is not used, as {}", key, subject_of(node),
                  is_alone ? "it has no peer" : "nodes without a device are joined by memif"),
      is_alone ? "remove it, or add a node" : "remove it, or give every node a 'device'");
}

void check_wired_node(const Node& node, const Block& block, const std::vector<Node>& nodes,
                      const Node& wired, Diagnostics& diagnostics) {
  if (node.device.empty()) {
    diagnostics.error(
        node.where,
        fmt::format("{} has no device, but {} has", subject_of(node), subject_of(wired)),
        "give every node a 'device', or none to join them on this machine");
  } else if (!block.values().has("address") && !block.is_faulty("address")) {
    diagnostics.error(node.where, subject_of(node) + " has a device but no address",
                      "add one such as 'address: 10.0.0.1:7400'");
  }
  if (!node.address) return;
  const Node& first = *std::ranges::find(nodes, node.address, &Node::address);
  if (&first == &node) return;
  diagnostics.error(block.values().where("address"),
                    fmt::format("{} has the address of {}", subject_of(node), subject_of(first)),
                    "give each its own");
}

void check_links(const std::vector<Node>& nodes, const std::vector<Block>& blocks,
                 Diagnostics& diagnostics) {
  const auto hides_link = [](const Block& block) {
    return block.is_faulty("device") || block.is_faulty("transport");
  };
  if (std::ranges::any_of(blocks, hides_link)) return;
  const auto wired =
      std::ranges::find_if(nodes, [](const Node& one) { return !one.device.empty(); });
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes.size() == 1 || wired == nodes.end()) {
      warn_of_unused_link(nodes[i], blocks[i].values(), nodes.size() == 1, diagnostics);
    } else {
      check_wired_node(nodes[i], blocks[i], nodes, *wired, diagnostics);
    }
  }
}

/// The node of the first input that is upstream: a back edge's source has none yet.
uint32_t inherited_node(const std::vector<Vertex>& vertices, uint32_t position) {
  for (const Input& input : vertices[position].inputs) {
    if (input.from && *input.from < position) return vertices[*input.from].component.node;
  }
  return 0;
}

}  // namespace

std::vector<Node> read_nodes(const Draft& draft, Diagnostics& diagnostics) {
  if (draft.nodes.empty()) return {Node{.name = "local", .where = draft.top.where}};
  std::vector<Node> nodes;
  std::vector<Block> blocks;
  for (const DraftNode& written : draft.nodes) {
    Block block = read_block(written, diagnostics);
    Node node = make_node(written, block.values(), diagnostics);
    if (const auto first = std::ranges::find(nodes, node.name, &Node::name); first != nodes.end()) {
      report_repeat("node", node.name, node.where, first->where, diagnostics);
      continue;
    }
    nodes.push_back(std::move(node));
    blocks.push_back(std::move(block));
  }
  if (nodes.size() == draft.nodes.size()) check_links(nodes, blocks, diagnostics);
  return nodes;
}

void assign_nodes(std::vector<Vertex>& vertices, const std::vector<Node>& nodes, bool is_partial,
                  Diagnostics& diagnostics) {
  std::vector<std::string> names;
  std::ranges::transform(nodes, std::back_inserter(names), &Node::name);
  std::vector<bool> is_used(nodes.size());
  bool knows_all = !is_partial && !vertices.empty();
  for (uint32_t i = 0; i < vertices.size(); ++i) {
    Vertex& vertex = vertices[i];
    const auto named = std::ranges::find(names, vertex.node_name);
    if (vertex.node_name.empty()) {
      vertex.component.node = inherited_node(vertices, i);
    } else if (named != names.end()) {
      vertex.component.node = static_cast<uint32_t>(named - names.begin());
    } else if (!is_partial) {
      vertex.knows_node = false;
      diagnostics.unknown(vertex.node_where, "unknown node " + in_quotes(vertex.node_name),
                          vertex.node_name, names);
    }
    knows_all = knows_all && vertex.knows_node;
    is_used[vertex.component.node] = true;
  }
  for (size_t i = 0; knows_all && i < nodes.size(); ++i) {
    if (is_used[i]) continue;
    diagnostics.error(nodes[i].where, subject_of(nodes[i]) + " has no component",
                      fmt::format("give one 'node: {}', or remove the node", nodes[i].name));
  }
}

}  // namespace millrace::topo
