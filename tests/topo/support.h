// A small catalog, and shorthands for reading topologies with it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "topo/yaml_reader.h"

namespace millrace::topo::test {

/// Spouts lines, numbers and udp; channels memory and file; bolts split, count, pass, route, tune,
/// extend, batch, write, send and discard.
const Catalog& catalog();

/// Lines 1 and 2 of many test files: a spout `in` that emits `line`.
inline constexpr std::string_view kSpout = "spouts:\n  in: {type: lines, path: a.txt}\n";

/// kSpout, then "bolts:" on line 3, and then `bolts`.
std::string with_bolts(std::string_view bolts);

std::vector<std::string> messages(const Diagnostics& diagnostics);

/// All that reading `text` as the file "t" reports.
std::vector<std::string> problems(std::string_view text, const Variables& variables = {});

/// Throws if `text` has errors.
Graph graph_of(std::string_view text, const Variables& variables = {});

/// A file of examples/.
std::string example_path(std::string_view name);
Graph example(std::string_view name);

const Component& named(const Graph& graph, std::string_view name);

/// A fresh directory, removed with all that is in it.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::string& root() const { return root_; }
  std::string path(std::string_view name) const;
  /// Makes the directories on the way, and returns the file's path.
  std::string write(std::string_view name, std::string_view contents = "") const;

 private:
  std::string root_;
};

}  // namespace millrace::topo::test
