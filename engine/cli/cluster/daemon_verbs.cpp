#include <algorithm>
#include <iostream>

#include "engine/cli/cluster/request.h"
#include "engine/cli/signals.h"
#include "engine/cluster/daemons.h"
#include "engine/console/console.h"
#include "topo/source_text.h"

namespace millrace::cli {
namespace {

std::optional<std::string> text_in(const std::string& file, Diagnostics& diagnostics) {
  return file.empty() ? std::optional<std::string>("") : topo::read_source_file(file, diagnostics);
}

/// By a topology that has nothing else to be wrong.
void check_site_config(const topo::DraftBlock& config, const runtime::Registry& registry,
                       Diagnostics& diagnostics) {
  const auto block = [&](const char* key, const char* text) {
    return topo::DraftBlock{config.where, {{.key = key, .where = config.where, .text = text}}};
  };
  topo::validate(
      {.top = {config.where},
       .config = config,
       .components = {{"in", Role::spout, block("type", "seq")},
                      {"out", Role::bolt, block("type", "discard"), {block("component", "in")}}}},
      registry.catalog(), diagnostics);
}

int say_valid() { return deliver("the settings are valid\n", std::cout, std::cerr); }

/// Workers inherit the mask, for their threads that are not pinned.
void keep_off_offered_cpus(const cluster::Host& host, const topo::Machine& machine) {
  std::vector<unsigned> others;
  for (const topo::Cpu& cpu : machine.cpus()) {
    if (cpu.in_mask && std::ranges::count(host.cpus, cpu.os_index, &topo::Cpu::os_index) == 0)
      others.push_back(cpu.os_index);
  }
  if (host.is_pinned) machine.confine_this_thread(others);
}

}  // namespace

int run_coordinator(const ClusterRequest& request) {
  const std::string& file = request.name;
  Diagnostics diagnostics;
  const std::optional<std::string> text = text_in(file, diagnostics);
  const auto settings =
      text ? cluster::read_coordinator_settings(*text, file, diagnostics) : std::nullopt;
  print(diagnostics, std::cerr);
  if (!settings) return kExitBadUsage;
  if (request.only_checks) return say_valid();
  StopSignals signals;
  logging::stamp_times();
  cluster::run_coordinator(*settings, console::make_cluster_console,
                           [&] { return signals.count() > 0; });
  return kExitDone;
}

int run_supervisor(const ClusterRequest& request, const runtime::Registry& registry) {
  const std::string& file = request.name;
  Diagnostics diagnostics;
  const topo::Machine machine = topo::Machine::discover_with_devices();
  const std::optional<std::string> text = text_in(file, diagnostics);
  const auto settings =
      text ? cluster::read_supervisor_settings(*text, file, machine, diagnostics) : std::nullopt;
  if (settings) check_site_config(settings->site.config, registry, diagnostics);
  print(diagnostics, std::cerr);
  if (!settings || diagnostics.has_errors()) return kExitBadUsage;
  if (request.only_checks) return say_valid();
  keep_off_offered_cpus(settings->host, machine);
  StopSignals signals;
  logging::stamp_times();
  cluster::run_supervisor(*settings, [&] { return signals.count() > 0; });
  return kExitDone;
}

}  // namespace millrace::cli
