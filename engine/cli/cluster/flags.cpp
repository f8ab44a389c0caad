#include "engine/cli/cluster/flags.h"

#include <cstdlib>
#include <iostream>

#include "engine/cli/flags.h"
#include "engine/cli/watch_flags.h"

namespace millrace::cli {
namespace {

void add_access(CLI::App& verb, ClusterRequest& to) {
  verb.add_flag("--json", to.json, "Print JSON");
  const char* const group = "To reach the cluster";
  add_text(verb, "--coordinator", "URLS", to.coordinators,
           "Any of the coordinators ($MILLRACE_COORDINATOR, or 127.0.0.1:7627)")
      ->group(group);
  add_text(verb, "--token-file", "FILE", to.token_file,
           "It holds their token ($MILLRACE_TOKEN_FILE)")
      ->group(group);
  add_text(verb, "--ca", "FILE", to.ca_file, "Who signed their certificates ($MILLRACE_CA)")
      ->group(group);
}

CLI::App& add_topology_verb(CLI::App& app, const char* name, const char* help, ClusterRequest& to) {
  CLI::App& verb = *app.add_subcommand(name, help);
  add_text(verb, "NAME", "", to.name, "The topology")->required();
  add_access(verb, to);
  return verb;
}

void add_wait(CLI::App& verb, ClusterRequest& to) {
  add_text(verb, "-w,--wait-time-secs", "SECONDS", to.wait,
           "The longest that it may take to drain (its message_timeout)");
}

void add_drop_state(CLI::App& verb, ClusterRequest& to) {
  add_text(verb, "--drop-state", "NAME", to.drop_state,
           "Discard what this component has stored, and untie it from its host");
}

void declare_submit(CLI::App& submit, ClusterRequest& to) {
  add_text(submit, "--as", "NAME", to.name, "Call it this, in place of its own name");
  CLI::Option* const replace = submit.add_flag(
      "--replace", to.replaces, "Stop the one of its name, and go on from its checkpoint");
  add_wait(submit, to);
  submit.get_option("-w")->needs(replace);
  submit.add_flag("--fresh", to.fresh, "Discard what earlier runs stored, and start over");
  add_drop_state(submit, to);
  add_text(submit, "--resource", "PATH", to.resources, "Send this file or directory with it");
  add_text(submit, "--host", "NAME=HOST", to.hosts, "The host that has this component's files");
  submit.add_flag("--queue", to.queues, "If it does not fit, let it wait for room")
      ->excludes(replace);
  submit.add_flag("--plain-links", to.plain_links, "Do not encrypt the links between its workers");
  add_access(submit, to);
}

void declare_watching(CLI::App& app, ClusterRequest& to) {
  CLI::App& level = add_topology_verb(app, "log-level", "Change what a running topology logs", to);
  add_text(level, "LEVEL", "", to.level, "debug, info, warning, error or default")->required();
  add_time(level, "--for", to.level_time, std::chrono::days(365),
           "Go back to the default after this long");

  CLI::App& top =
      *app.add_subcommand("top", "Watch a cluster, or a run with --console, in the terminal");
  add_text(top, "NAME", "", to.name, "Show only this topology");
  top.add_flag("--once", to.is_once, "Print once, as it does when the output is no terminal");
  add_access(top, to);
}

void declare_daemons(CLI::App& app, ClusterRequest& to) {
  for (CLI::App* const daemon :
       {app.add_subcommand("coordinator", "Place a cluster's workers, and serve its console"),
        app.add_subcommand("supervisor", "Run a cluster's workers on this host")}) {
    add_text(*daemon, "FILE", "", to.name, "Its settings");
    daemon->add_flag("--check", to.only_checks, "Only check the settings, against this host");
    add_log_options(*daemon);
  }
  CLI::App& dev =
      *app.add_subcommand("cluster", "Run a whole cluster")
           ->require_subcommand(1)
           ->add_subcommand("dev",
                            "Start etcd, a coordinator and two supervisors here, until Ctrl-C");
  add_text(dev, "--listen", "HOST:PORT", to.listen,
           "The coordinator's address, on loopback (127.0.0.1:7627)");
  add_text(dev, "--dir", "DIR", to.dir, "Keep the cluster here, and not in a temporary directory");
  add_log_options(dev);
  for (const char* const hidden : {"worker", "describe"})
    add_text(*app.add_subcommand(hidden)->group(""), "FOLDER", "", to.name, "")->required();
}

}  // namespace

void declare_cluster_verbs(CLI::App& app, CLI::App& submit, ClusterRequest& to) {
  // Not by CLI11, which would let the variable of one verb override the option of another.
  for (const auto& [name, value] :
       {std::pair("MILLRACE_COORDINATOR", &to.coordinators),
        std::pair("MILLRACE_TOKEN_FILE", &to.token_file), std::pair("MILLRACE_CA", &to.ca_file)}) {
    if (const char* const given = std::getenv(name)) *value = given;
  }
  declare_submit(submit, to);
  CLI::App& list = *app.add_subcommand("list", "List a cluster's topologies and hosts");
  add_text(list, "NAME", "", to.name, "Show this topology's workers");
  add_access(list, to);
  add_topology_verb(app, "activate", "Let a topology's spouts run", to);
  add_topology_verb(app, "deactivate", "Pause a topology's spouts", to);

  CLI::App& rebalance =
      add_topology_verb(app, "rebalance", "Place a topology anew, and keep its state", to);
  add_wait(rebalance, to);
  add_text(rebalance, "-n,--num-workers", "N", to.workers, "Divide it among this many workers");
  add_text(rebalance, "-e,--executor", "NAME=N", to.executors,
           "Give this component that many executors");
  add_drop_state(rebalance, to);

  CLI::App& kill = add_topology_verb(app, "kill", "Drain a topology, and end it", to);
  add_wait(kill, to);
  kill.add_flag("--forget", to.forgets,
                "Then drop its checkpoint and its ties to hosts, by which a later submit resumes");

  CLI::App& logs = add_topology_verb(app, "logs", "Print the end of each worker's log", to);
  add_text(logs, "-n,--lines", "N", to.lines, "This many lines of each (100)");
  add_text(logs, "--node", "NAME", to.node, "Only this worker's");
  add_topology_verb(app, "errors", "Print the last error of each component and worker", to);
  declare_watching(app, to);
  declare_daemons(app, to);
}

int run_cluster_verb(const std::string& verb, const ClusterRequest& request, const Source& source,
                     runtime::Registry& registry) try {
  if (verb == "submit") return submit(request, source, registry);
  if (verb == "coordinator") return run_coordinator(request);
  if (verb == "supervisor") return run_supervisor(request, registry);
  if (verb == "cluster") return run_dev_cluster(request);
  if (verb == "top") return top(request);
  if (verb == "worker") return run_worker(request.name, registry);
  if (verb == "describe") return describe(request.name, registry);
  return ask_coordinator(verb, request);
} catch (const std::invalid_argument& refusal) {
  std::cerr << refusal.what() << '\n';
  return kExitBadUsage;
}

}  // namespace millrace::cli
