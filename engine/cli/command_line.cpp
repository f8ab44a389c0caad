#include "engine/cli/command_line.h"

#include <fcntl.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <filesystem>
#include <iostream>

#include "engine/agent/takeover.h"
#include "engine/cli/bench.h"
#include "engine/cli/bench_compare.h"
#include "engine/cli/channel.h"
#include "engine/cli/check.h"
#include "engine/cli/cluster/flags.h"
#include "engine/cli/components.h"
#include "engine/cli/convert.h"
#include "engine/cli/doctor.h"
#include "engine/cli/flags.h"
#include "engine/cli/flume_flags.h"
#include "engine/cli/new.h"
#include "engine/cli/plan.h"
#include "engine/cli/program.h"
#include "engine/cli/reference.h"
#include "engine/cli/run.h"
#include "engine/cli/watch_flags.h"
#include "engine/runtime/plugin_loader.h"

namespace millrace::cli {
namespace {

struct Arguments {
  Source source;
  RunRequest run;
  PlanRequest plan;
  ChannelRequest channel;
  BenchRequest bench;
  SendRequest send;
  AgentRequest agent;
  AvroClientRequest avro_client;
  ClusterRequest cluster;
  DoctorRequest doctor;
  CompareOptions compare;
  std::string type;
  std::vector<std::string> plugins;
  bool markdown = false;
  std::string project;
  std::string shell;
};

void add_assignments(CLI::App& verb, Source& source) {
  verb.add_option("--set", source.assignments, "Give ${NAME} in the file a value")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
}

void add_flux_options(CLI::App& verb, Source& source) {
  const char* const group = "For a Flux file";
  add_text(verb, "-f,--filter", "FILE", source.flux.filter_file,
           "Java properties, for ${KEY} in the file")
      ->group(group);
  verb.add_flag("-e,--env-filter", source.flux.filters_environment,
                "Replace ${ENV-NAME} from the environment")
      ->group(group);
  add_text(verb, "--child-dir", "DIR", source.flux.child_directory,
           "Where the programs of shell spouts and bolts are")
      ->group(group);
}

CLI::App& add_file_verb(CLI::App& app, const std::string& name, const std::string& help,
                        Source& source) {
  CLI::App& verb = *app.add_subcommand(name, help);
  if (source.draft != nullptr) return verb;
  verb.add_option("FILE", source.file, "A topology file, or a plug-in that builds one")->required();
  add_assignments(verb, source);
  if (name != "run") add_flume_options(verb, source);
  add_class_options(verb, source);
  add_flux_options(verb, source);
  return verb;
}

CLI::App& add_channel_verb(CLI::App& channel, const std::string& name, const std::string& help,
                           Arguments& to) {
  CLI::App& verb = *channel.add_subcommand(name, help);
  verb.callback([&to, name] { to.channel.verb = name; });
  if (to.source.draft == nullptr) {
    verb.add_option("PATH", to.source.file, "A channel's directory, its `dir`, or a topology file")
        ->required()
        ->check(refuse_empty);
    add_assignments(verb, to.source);
    add_flume_options(verb, to.source);
    add_class_options(verb, to.source);
  }
  verb.add_option("NAME", to.channel.name, "The channel, if there are several")
      ->check(refuse_empty);
  verb.add_option("--key", to.channel.keys, "A key file of an encrypted channel; give each")
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->check(refuse_empty);
  return verb;
}

// CLI11 would take -1 for the largest number, and 010 for 8.
CLI::Option* add_count(CLI::App& verb, const std::string& name, std::optional<uint64_t>& to,
                       const std::string& help) {
  const auto parse = [&to, name](const std::string& text) {
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, to.emplace());
    if (error != std::errc() || stop != end) {
      throw CLI::ValidationError(name, in_quotes(text) + " is not a whole number from 0 up");
    }
  };
  return verb.add_option_function<std::string>(name, parse, help)->type_name("N");
}

void declare_channel_verbs(CLI::App& app, Arguments& to) {
  CLI::App& channel = *app.add_subcommand("channel", "Inspect or repair a file channel");
  channel.require_subcommand(1);
  ChannelRequest& request = to.channel;
  add_channel_verb(channel, "stat", "Show its backlog, files, keys and counted damage", to)
      .add_flag("--json", request.json, "Print JSON");

  CLI::App& dump = add_channel_verb(channel, "dump", "Print its unconsumed tuples as JSON", to);
  CLI::Option* const all = dump.add_flag("--all", request.all, "Print all that it keeps");
  CLI::Option* const from = add_count(dump, "--from", request.from, "Begin at this record");
  from->excludes(all);
  dump.add_option("--subscriber", request.subscriber, "Print what this one has not consumed")
      ->type_name("NAME")
      ->check(refuse_empty)
      ->excludes(all)
      ->excludes(from);
  add_count(dump, "--limit", request.limit, "Print at most this many");

  add_channel_verb(channel, "verify", "Read all of it, and name each fault", to);
  add_channel_verb(channel, "repair", "Set its damage aside, and keep every intact tuple", to);

  CLI::App& reinject =
      add_channel_verb(channel, "reinject", "Move its dead letters back to their channels", to);
  reinject.add_option("--to", request.to, "Put them in this channel: a name, or a directory")
      ->type_name("CHANNEL")
      ->check(refuse_empty);
  reinject.add_option("--source", request.only_source, "Only those from this spout or channel")
      ->type_name("NAME")
      ->check(refuse_empty);
}

void add_payload_options(CLI::App& verb, std::string& input, std::string& bytes) {
  add_text(verb, "--input", "FILE", input, "Lines to send to network spouts, in a loop")
      ->excludes(add_text(verb, "--bytes", "N", bytes,
                          "The size of a made-up line, or of a scenario's tuple (128)"));
}

void declare_bench_options(CLI::App& bench, BenchRequest& to) {
  add_text(
      bench, "--rate", "RATES", to.rate,
      "Tuples a second: 50k, or a sweep such as 10k,1.5M or 10k..1M (the spouts' own, or 10k)");
  add_text(bench, "--slo", "BOUND", to.slo,
           "Search for the highest rate that holds this, as in p99=50us; or judge a sweep by it");
  add_text(bench, "--arrivals", "KIND", to.arrivals, "fixed (the default), poisson or bursty");
  add_text(bench, "--burst", "N", to.burst, "Tuples that are due together, if bursty (100)");
  add_text(bench, "--seed", "N", to.seed, "Of Poisson arrivals (0)");
  add_text(bench, "--warm-up", "TIME", to.warm_up, "Of each trial, before it is measured (1s)");
  add_text(bench, "--duration", "TIME", to.duration, "Of each trial, after its warm-up (5s)");
  add_text(bench, "--repeats", "N", to.repeats, "Trials at each rate (1)");
  add_text(bench, "--at", "NAME", to.at, "The component whose latency heads the results");
  bench.add_option("--spout", to.spouts, "Drive this spout, and leave others to their own pace")
      ->type_name("NAME")
      ->allow_extra_args(false);
  add_text(bench, "--node", "NAME", to.node,
           "Run this node only; give the others the same options");
  add_text(bench, "--dir", "DIR", to.dir, "Put the benchmark's channels and files on this disk");
  bench.add_flag("--keep-addresses", to.keep_addresses,
                 "Let udp sinks send to their own addresses, and not to loopback");
  add_text(bench, "--listen", "HOST:PORT", to.listen,
           "Wait here for `bench send` to drive the network spouts");
  add_payload_options(bench, to.input, to.bytes);
  add_text(bench, "--json", "FILE", to.json, "Write the results as JSON; - is standard output");
  add_text(bench, "--hgrm", "FILE", to.hgrm, "Write HdrHistogram's percentile distribution");
  add_text(bench, "--html", "FILE", to.html, "Write one page with plots");
}

void declare_bench_verbs(CLI::App& app, Arguments& to) {
  CLI::App& bench = *app.add_subcommand("bench", "Measure a topology's latency, open-loop");
  bench.require_subcommand(0, 1);
  if (to.source.draft == nullptr) {
    bench.add_option("FILE", to.source.file,
                     "A topology file, or core-to-core, node-to-node or durable-put");
    add_assignments(bench, to.source);
    add_class_options(bench, to.source);
    add_flux_options(bench, to.source);
  }
  declare_bench_options(bench, to.bench);

  CLI::App& compare =
      *bench.add_subcommand("compare", "Say whether two results differ beyond their noise");
  add_text(compare, "BEFORE", "FILE", to.compare.before, "A result of --json")->required();
  add_text(compare, "AFTER", "FILE", to.compare.after, "Another")->required();
  compare.add_flag("--json", to.compare.json, "Print JSON");
  compare.add_flag("--fail-if-worse", to.compare.fail_if_worse,
                   "Exit 1 if any figure is worse, or if the repeats are too few to tell");
  compare
      .add_option("--tolerance", to.compare.tolerance_percent,
                  "Count only changes larger than this")
      ->type_name("PERCENT");

  CLI::App& send =
      *bench.add_subcommand("send", "Drive the network spouts of a benchmark on another host");
  add_text(send, "ADDRESS", "HOST:PORT", to.send.address, "Its --listen")->required();
  add_text(send, "--to", "HOST", to.send.to, "Where its spouts are, if not on that address");
  add_payload_options(send, to.send.input, to.send.bytes);
}

int run_bench_verb(const CLI::App& verb, const Arguments& arguments,
                   const runtime::Registry& registry) {
  if (verb.get_subcommands().empty()) return bench(arguments.bench, registry);
  const std::string& name = verb.get_subcommands().front()->get_name();
  for (const CLI::Option* const option : verb.get_options()) {
    if (option->count() == 0) continue;
    std::cerr << "bench " << name << " takes no " << option->get_name() << "; leave it out\n";
    return kExitBadUsage;
  }
  return name == "send" ? bench_send(arguments.send) : bench_compare(arguments.compare);
}

void declare_reference_verbs(CLI::App& app, Arguments& to) {
  CLI::App& list = *app.add_subcommand("components", "List the component types and their options");
  list.add_option("TYPE", to.type, "Show this type only");
  list.add_flag("--markdown", to.markdown, "Print the reference page");
  add_text(list, "--plugin", "FILE", to.plugins, "List this plug-in's types too");
  CLI::App& project =
      *app.add_subcommand("new", "Write a small plug-in project, with a topology and a test");
  add_text(project, "NAME", "", to.project, "Its directory")->required();
  app.add_subcommand("completions", "Print the completions for a shell")
      ->add_option("SHELL", to.shell, "bash, zsh or fish")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish"}));
  app.add_subcommand("man", "Print the man page")->group("");
}

void declare_verbs(CLI::App& app, Arguments& to) {
  CLI::App& run = add_file_verb(app, "run", "Run a topology", to.source);
  run.add_option("--node", to.run.node, "Run this node only, rather than each as a process")
      ->type_name("NAME")
      ->check(refuse_empty);
  run.add_flag("--fresh", to.run.fresh, "Discard what earlier runs stored, and start over");
  run.add_option("--drop-state", to.run.drop_state,
                 "Discard the stored state of this component, and keep the rest")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->check(refuse_empty);
  run.add_option("--report", to.run.report, "Write counts, rate and latency as JSON")
      ->type_name("FILE")
      ->check(refuse_empty);
  add_console_options(run, to.run.console);
  add_log_options(run);

  add_file_verb(app, "check", "Validate a topology without running it", to.source)
      .add_flag("--strict", to.source.is_strict, "Take warnings as errors");

  CLI::App& plan =
      add_file_verb(app, "plan", "Show where each executor would run, and why", to.source);
  plan.add_option("--machine", to.plan.machine_xml, "Plan for the host in this `lstopo` XML file")
      ->type_name("XML")
      ->check(refuse_empty);
  plan.add_option("--isolated", to.plan.isolated, "Plan as if these CPUs were isolated")
      ->type_name("CPUS");
  plan.add_option("--node", to.plan.node, "Plan this node only, as `run --node` would")
      ->type_name("NAME")
      ->check(refuse_empty);
  plan.add_flag("--json", to.plan.json, "Print JSON");

  CLI::App& doctor = add_file_verb(
      app, "doctor", "Check how this host is tuned, and measure its jitter", to.source);
  if (to.source.draft == nullptr) doctor.get_option("FILE")->required(false);
  add_doctor_options(doctor, to.doctor);

  declare_bench_verbs(app, to);
  declare_channel_verbs(app, to);

  if (to.source.draft != nullptr) return;
  declare_agent(app, to.source, to.agent);
  declare_avro_client(app, to.avro_client);
  CLI::App& submit =
      add_file_verb(app, "submit", "Run a topology on a cluster, until it is killed", to.source);
  declare_cluster_verbs(app, submit, to.cluster);
  CLI::App& convert = add_file_verb(
      app, "convert", "Print a Flume agent or a Flux topology as Millrace YAML", to.source);
  for (CLI::App* const verb : {app.get_subcommand("check"), &plan, &convert, &submit}) {
    add_java_options(*verb, to.agent.conf_dir, to.agent.java_options);
  }
  declare_reference_verbs(app, to);
}

int list_components(const Arguments& arguments, runtime::Registry& registry) {
  runtime::PluginList plugins;
  for (const std::string& path : arguments.plugins) plugins.emplace_back(path, Location());
  Diagnostics diagnostics;
  runtime::load_plugins(plugins, registry, diagnostics);
  print(diagnostics, std::cerr);
  if (diagnostics.has_errors()) return kExitBadUsage;
  return cli::components(arguments.type, arguments.markdown, registry.catalog(), std::cout,
                         std::cerr);
}

/// Other verbs may well be used while Flume still runs.
topo::Severity severity_of_takeover(std::string_view verb, const Arguments& arguments) {
  const bool runs = verb == "run" || (verb == "agent" && !arguments.agent.is_dry_run);
  return runs ? topo::Severity::error : topo::Severity::note;
}

int dispatch(const CLI::App& app, Arguments& arguments, runtime::Registry& registry) {
  // By name: `got_subcommand` throws for the verbs that a topology's own program lacks.
  const std::string& verb = app.get_subcommands().front()->get_name();
  arguments.source.check_names = [&, severity = severity_of_takeover(verb, arguments)](
                                     const topo::Graph& graph, Diagnostics& found) {
    registry.check(graph, found);
    agent::check_takeover(graph, severity, found);
  };
  arguments.source.load_plugins = [&](const runtime::PluginList& plugins, Diagnostics& found) {
    runtime::load_plugins(plugins, registry, found);
  };
  arguments.source.load_program = [&](const std::string& file, const topo::Variables& variables,
                                      Diagnostics& found) {
    return load_program(file, variables, registry, arguments.source.load_plugins, found);
  };
  arguments.source.flux.has_serializer = [&](const std::string& name) {
    return registry.named_serializers().contains(name);
  };
  const topo::Catalog& catalog = registry.catalog();
  arguments.run.source = arguments.plan.source = arguments.channel.source = arguments.source;
  arguments.bench.source = arguments.agent.source = arguments.source;
  if (verb == "check" || verb == "plan" || verb == "convert" || verb == "submit") {
    if (!adopt_java_options(arguments.agent)) return kExitBadUsage;
    arguments.source.flume = arguments.agent.source.flume;
    arguments.source.must_be_flume =
        !arguments.agent.conf_dir.empty() || !arguments.agent.java_options.empty();
    arguments.plan.source = arguments.source;
  }
  if (verb == "bench") return run_bench_verb(*app.get_subcommand("bench"), arguments, registry);
  if (verb == "run") return run(arguments.run, registry);
  if (verb == "check") return check(arguments.source, catalog, std::cout, std::cerr);
  if (verb == "plan") return plan(arguments.plan, catalog, std::cout, std::cerr);
  if (verb == "doctor") return run_doctor(arguments.doctor, arguments.source, catalog);
  if (verb == "channel") {
    return run_channel_verb(arguments.channel, catalog, std::cout, std::cerr);
  }
  if (verb == "agent") return run_agent(arguments.agent, registry);
  if (verb == "avro-client") return run_avro_client(arguments.avro_client);
  if (verb == "convert") return convert(arguments.source, catalog, std::cout, std::cerr);
  if (verb == "components") return list_components(arguments, registry);
  if (verb == "new") return write_project(arguments.project);
  if (verb == "man") return deliver(man_page(app), std::cout, std::cerr);
  if (verb == "completions")
    return deliver(completions_for(arguments.shell, app), std::cout, std::cerr);
  return run_cluster_verb(verb, arguments.cluster, arguments.source, registry);
}

// CLI11 would only say that a subcommand is required.
bool names_no_verb(const CLI::App& program, const std::vector<std::string>& words) {
  const CLI::App* app = &program;
  std::string typed = program.get_name();
  for (auto word = words.begin(); app->get_require_subcommand_min() > 0; ++word) {
    if (word == words.end()) {
      std::cerr << app->help(app == &program ? "" : program.get_name());
      return true;
    }
    if (word->starts_with('-')) return false;
    std::vector<std::string> verbs;
    for (const CLI::App* verb : app->get_subcommands({})) verbs.push_back(verb->get_name());
    if (std::ranges::count(verbs, *word) == 0) {
      std::cerr << typed << ": there is no command " << in_quotes(*word) << "; "
                << topo::suggest(*word, verbs) << '\n';
      return true;
    }
    app = app->get_subcommand(*word);
    typed.append(" ").append(*word);
  }
  return false;
}

bool lacks_verb(const std::vector<std::string>& words) {
  if (words.empty()) return true;
  const std::string& first = words.front();
  return first.starts_with('-') && first != "-h" && first != "--help";
}

int run_command(const std::string& program, std::vector<std::string> words,
                runtime::Registry& registry, const topo::Draft* draft, const char* version) {
  CLI::App app(draft != nullptr ? "A Millrace topology. The default command is run."
                                : "Millrace, a kernel-bypass stream engine",
               program);
  if (version != nullptr) app.set_version_flag("--version", version);
  app.require_subcommand(1);
  Arguments arguments;
  arguments.source.draft = draft;
  declare_verbs(app, arguments);
  if (!adopt_log_variables()) return kExitBadUsage;
  if (draft != nullptr && lacks_verb(words)) words.insert(words.begin(), "run");
  respell_flume_flags(words);
  if (names_no_verb(app, words)) return kExitBadUsage;
  try {
    std::ranges::reverse(words);  // As CLI11 takes them.
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitDone : kExitBadUsage;
  }
  return dispatch(app, arguments, registry);
}

// With a standard stream closed, the next file opened would take its place and get its output.
void plug_closed_standard_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    // The wrong direction, so that using it still fails.
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

int run_command_line(int argc, char** argv, runtime::Registry registry, const topo::Draft* draft,
                     const char* version) {
  plug_closed_standard_streams();
  const std::string program = draft != nullptr && argc > 0
                                  ? std::filesystem::path(argv[0]).filename().string()
                                  : "millrace";
  try {
    return run_command(program, {argv + std::min(argc, 1), argv + argc}, registry, draft, version);
  } catch (const std::exception& error) {
    std::cerr << program << ": " << error.what() << '\n';
    return kExitFailed;
  }
}

}  // namespace millrace::cli
