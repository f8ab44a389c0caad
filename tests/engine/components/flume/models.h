// What must hold of each parser of an agent, whatever its input. For property tests and fuzzers.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "engine/cli/load.h"

namespace millrace::flume::test {

using Model = bool (*)(std::string_view input);

/// By the fuzzer's name. Each has its seeds in NAME_seeds.
const std::map<std::string, Model>& models();
/// The part of them that is for HDFS, Kafka and SQL.
std::map<std::string, Model> connector_models();
/// The part that is for the files of `spooldir` and `taildir`.
std::map<std::string, Model> spool_models();

struct Loaded {
  std::optional<topo::Graph> graph;
  std::string messages;
  /// Of the component of that name.
  const topo::Options& options(std::string_view name) const;
};
Loaded load_text(std::string_view text, const std::string& file, topo::flume::Agent* agent = {},
                 std::vector<std::string> assignments = {});
/// Of a spout, from the members of its mapping.
topo::Options source_options(const std::string& yaml);

}  // namespace millrace::flume::test
