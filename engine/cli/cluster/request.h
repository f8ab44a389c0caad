#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "engine/cli/load.h"
#include "engine/runtime/registry.h"

namespace millrace::cli {

/// The arguments of all the cluster's verbs.
struct ClusterRequest {
  std::string coordinators;  // URLs, with commas between them.
  std::string token_file;
  std::string ca_file;
  bool json = false;

  std::string name;  // A topology's, a daemon's file, or a hidden verb's folder.
  std::string wait;
  std::string workers;
  std::vector<std::string> executors;  // Each is NAME=N.
  std::vector<std::string> drop_state;
  bool forgets = false;
  std::string node;
  std::string lines;
  std::string level;
  std::chrono::nanoseconds level_time{};
  bool is_once = false;

  bool replaces = false;
  bool fresh = false;
  bool queues = false;
  bool plain_links = false;
  std::vector<std::string> resources;
  std::vector<std::string> hosts;  // Each is COMPONENT=HOST.

  bool only_checks = false;
  std::string listen;
  std::string dir;
};

// Each returns the exit status.
int submit(const ClusterRequest& request, const Source& source, runtime::Registry& registry);
/// `list`, `activate`, `deactivate`, `kill`, `rebalance`, `logs`, `log-level` or `errors`.
int ask_coordinator(const std::string& verb, const ClusterRequest& request);
int top(const ClusterRequest& request);
int run_coordinator(const ClusterRequest& request);
int run_supervisor(const ClusterRequest& request, const runtime::Registry& registry);
int run_dev_cluster(const ClusterRequest& request);
/// These two are what the daemons start.
int run_worker(const std::string& folder, runtime::Registry& registry);
int describe(const std::string& folder, runtime::Registry& registry);

}  // namespace millrace::cli
