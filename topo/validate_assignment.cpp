#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "topo/validation.h"

namespace millrace::topo {
namespace {

/// The options by which a component names a port.
std::vector<std::string> port_options(const Component& component) {
  std::vector<std::string> keys;
  if (!component.spec) return keys;
  for (const OptionSpec& option : component.spec->options) {
    if (option.type == OptionType::node_port && component.options.has(option.name)) {
      keys.push_back(option.name);
    }
  }
  return keys;
}

bool has_port(const Node& node, const std::string& name) {
  return std::ranges::count(node.ports, name, &Port::name) > 0;
}

class Assigner {
 public:
  Assigner(std::vector<Vertex>& vertices, const std::vector<Node>& nodes, bool is_partial,
           Diagnostics& diagnostics)
      : vertices_(vertices), nodes_(nodes), is_partial_(is_partial), diagnostics_(diagnostics) {
    std::ranges::transform(nodes, std::back_inserter(names_), &Node::name);
  }

  void assign(uint32_t position) {
    Vertex& vertex = vertices_[position];
    const std::vector<std::string> keys = port_options(vertex.component);
    const auto named = std::ranges::find(names_, vertex.node_name);
    if (vertex.node_name.empty()) {
      const std::optional<uint32_t> inherited = inherited_node(position);
      vertex.component.node = inherited.value_or(0);
      if (!keys.empty() && vertex.knows_node) follow_port(vertex, keys.front(), inherited);
    } else if (named != names_.end()) {
      vertex.component.node = static_cast<uint32_t>(named - names_.begin());
    } else if (!is_partial_) {
      vertex.knows_node = false;
      diagnostics_.unknown(vertex.node_where, "unknown node " + in_quotes(vertex.node_name),
                           vertex.node_name, names_);
    }
    for (const std::string& key : keys) {
      if (vertex.knows_node && !is_partial_) check_port(vertex, key);
    }
  }

 private:
  /// The node of the first input that is upstream: a back edge's source has none yet.
  std::optional<uint32_t> inherited_node(uint32_t position) const {
    for (const Input& input : vertices_[position].inputs) {
      if (input.from && *input.from < position) return vertices_[*input.from].component.node;
    }
    return std::nullopt;
  }

  void follow_port(Vertex& vertex, const std::string& key, std::optional<uint32_t> inherited) {
    const Options& options = vertex.component.options;
    const std::string& port = options.text(key);
    if (inherited && has_port(nodes_[*inherited], port)) return;
    std::vector<uint32_t> holders;
    for (uint32_t i = 0; i < nodes_.size(); ++i) {
      if (has_port(nodes_[i], port)) holders.push_back(i);
    }
    if (holders.size() == 1) vertex.component.node = holders.front();
    if (holders.size() == 1 || is_partial_) return;
    vertex.knows_node = false;
    if (holders.empty()) {
      report_unknown_port(options, key, "no node has a port", nodes_);
      return;
    }
    diagnostics_.error(
        options.where(key),
        fmt::format("nodes {} and {} both have a port {}", in_quotes(names_[holders[0]]),
                    in_quotes(names_[holders[1]]), in_quotes(port)),
        fmt::format("give {} a 'node'", vertex.subject()));
  }

  void check_port(Vertex& vertex, const std::string& key) {
    const Options& options = vertex.component.options;
    const std::string& port = options.text(key);
    const Node& node = nodes_[vertex.component.node];
    if (has_port(node, port)) return;
    vertex.knows_node = false;
    const std::string problem = fmt::format("node {} has no port", in_quotes(node.name));
    const auto holder =
        std::ranges::find_if(nodes_, [&](const Node& other) { return has_port(other, port); });
    if (holder == nodes_.end()) {
      report_unknown_port(options, key, problem, {&node, 1});
    } else {
      diagnostics_.error(options.where(key), fmt::format("{} {}", problem, in_quotes(port)),
                         fmt::format("add it to the node's 'ports', or run {} on node {}",
                                     vertex.subject(), in_quotes(holder->name)));
    }
  }

  void report_unknown_port(const Options& options, const std::string& key, std::string_view problem,
                           std::span<const Node> searched) {
    std::set<std::string> distinct;
    for (const Node& node : searched) {
      for (const Port& port : node.ports) distinct.insert(port.name);
    }
    const std::vector<std::string> choices(distinct.begin(), distinct.end());
    const std::string& typed = options.text(key);
    diagnostics_.error(
        options.where(key), fmt::format("{} {}", problem, in_quotes(typed)),
        choices.empty()
            ? fmt::format("add it to a node's 'ports' under 'nodes', or remove '{}'", key)
            : suggest(typed, choices));
  }

  std::vector<Vertex>& vertices_;
  const std::vector<Node>& nodes_;
  bool is_partial_;
  Diagnostics& diagnostics_;
  std::vector<std::string> names_;
};

}  // namespace

void assign_nodes(std::vector<Vertex>& vertices, const std::vector<Node>& nodes, bool is_partial,
                  Diagnostics& diagnostics) {
  Assigner assigner(vertices, nodes, is_partial, diagnostics);
  for (uint32_t i = 0; i < vertices.size(); ++i) assigner.assign(i);
}

void check_use_of_nodes(const std::vector<Vertex>& vertices, const std::vector<Node>& nodes,
                        Diagnostics& diagnostics) {
  if (vertices.empty() || !std::ranges::all_of(vertices, &Vertex::knows_node)) return;
  std::map<uint32_t, std::set<std::string>> used_ports;  // By node that has a component.
  for (const Vertex& vertex : vertices) {
    const Component& component = vertex.component;
    std::set<std::string>& used = used_ports[component.node];
    for (const std::string& key : port_options(component)) used.insert(component.options.text(key));
  }
  const bool knows_ports = std::ranges::all_of(vertices, &Vertex::knows_options);
  for (uint32_t i = 0; i < nodes.size(); ++i) {
    const Node& node = nodes[i];
    if (!used_ports.contains(i)) {
      diagnostics.error(node.where, fmt::format("node {} has no component", in_quotes(node.name)),
                        fmt::format("give one 'node: {}', or remove the node", node.name));
      continue;
    }
    for (const Port& port : node.ports) {
      if (!knows_ports || used_ports[i].contains(port.name)) continue;
      diagnostics.warning(port.where, "no component uses port " + in_quotes(port.name),
                          "name it in a component that takes a port, or remove it");
    }
  }
}

}  // namespace millrace::topo
