#include "engine/cli/flume_flags.h"

#include "alloc/log.h"
#include "engine/cli/watch_flags.h"

namespace millrace::cli {
namespace {

CLI::Option* add_repeated(CLI::App& verb, const char* name, const char* value,
                          std::function<void(const std::string&)> take, const char* help) {
  const auto take_all = [take = std::move(take)](const std::vector<std::string>& all) {
    std::ranges::for_each(all, take);
  };
  return verb.add_option_function<std::vector<std::string>>(name, take_all, help)
      ->type_name(value)
      ->allow_extra_args(false);
}

void add_file(Source& source, const std::string& path) {
  source.file.empty() ? void(source.file = path) : source.further_files.push_back(path);
}

}  // namespace

void add_java_options(CLI::App& verb, std::string& conf_dir, std::vector<std::string>& options) {
  verb.add_option("-c,--conf", conf_dir, "Run flume-env.sh in this directory first")
      ->type_name("DIR");
  add_repeated(
      verb, "-D", "NAME=VALUE", [&](const std::string& text) { options.push_back("-D" + text); },
      "A system property, such as flume.monitoring.type=http");
  add_repeated(
      verb, "-X", "mxSIZE", [&](const std::string& text) { options.push_back("-X" + text); },
      "-Xmx is the memory that channels may share");
  for (const char* const name : {"-C,--classpath", "--plugins-path"}) {
    add_repeated(
        verb, name, "PATHS",
        [](const std::string& paths) {
          logging::info("there is no Java, so " + topo::in_quotes(paths) +
                        " is not searched; see --map");
        },
        "")
        ->group("");
  }
}

void respell_flume_flags(std::vector<std::string>& words) {
  if (words.empty() || (words.front() != "agent" && words.front() != "avro-client")) return;
  for (std::string& word : words) {
    for (const char* const name : {"-name", "-conf", "-conf-file", "-conf-uri", "-no-reload-conf",
                                   "-poll-interval", "-host", "-port"}) {
      if (word == name) word.insert(0, "-");
    }
  }
}

void add_flume_options(CLI::App& verb, Source& source) {
  const char* const group = "For a Flume file";
  verb.add_option("-n,--name", source.flume.agent, "The agent, if there are several")
      ->type_name("AGENT")
      ->group(group);
  verb.add_option("--dead-letters", source.flume.dead_letter_dir,
                  "Keep events that a sink can never take in a channel here")
      ->type_name("DIR")
      ->group(group);
  verb.add_option("--cores", source.flume.cores, "Pin the agent to these CPUs")
      ->type_name("CPUS")
      ->group(group);
}

void add_class_options(CLI::App& verb, Source& source) {
  const char* const group = "For a Flume or Flux file";
  const auto map_class = [&source](const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == text.size())
      throw CLI::ValidationError("--map", "write CLASS=TYPE or CLASS=FILE.lua");
    source.flume.classes[text.substr(0, equals)] = text.substr(equals + 1);
  };
  add_repeated(verb, "--map", "CLASS=TYPE", map_class, "Run this type in place of that Java class")
      ->group(group);
  add_repeated(
      verb, "--plugin", "FILE",
      [&source](const std::string& path) { source.flume.plugins.push_back(path); },
      "Load this plug-in")
      ->group(group);
}

void declare_agent(CLI::App& app, Source& source, AgentRequest& request) {
  CLI::App& agent = *app.add_subcommand("agent", "Run a Flume agent, as `flume-ng agent` does");
  add_repeated(
      agent, "-f,--conf-file", "FILE",
      [&source](const std::string& path) { add_file(source, path); },
      "Its configuration; a later file overrides");
  const auto add_uri = [&source](const std::string& uri) {
    if (!uri.starts_with("file:"))
      throw CLI::ValidationError("--conf-uri",
                                 "only file: is read; fetch the file, and name it with -f");
    add_file(source, uri.substr(uri.starts_with("file:///") ? 7 : 5));
  };
  add_repeated(agent, "-u,--conf-uri", "URI", add_uri, "The same, as a file: URI");
  add_repeated(
      agent, "-z,--zkConnString,-p,--zkBasePath", "HOSTS",
      [](const std::string&) {
        throw CLI::ValidationError(
            "-z", "ZooKeeper is not read; save the node to a file, and name it with -f");
      },
      "")
      ->group("");
  agent.add_option("-i,--poll-interval", request.poll_seconds, "Look for changes this often (30)")
      ->type_name("SECONDS")
      ->check(CLI::Range(0, 1'000'000'000));
  agent.add_flag("!--no-reload-conf", request.reloads, "Never reload");
  agent.add_flag("--drain", source.flume.drains,
                 "Start no source, and exit once the channels are empty");
  agent.add_flag("-d,--dryrun", request.is_dry_run, "Only check the configuration");
  agent.add_flag("--strict", source.is_strict, "Take warnings as errors");
  agent.add_option("--set", source.assignments, "Give ${NAME} in the file a value")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  add_java_options(agent, request.conf_dir, request.java_options);
  add_flume_options(agent, source);
  add_class_options(agent, source);
  add_console_options(agent, request.console);
  add_log_options(agent);
  agent.callback([&] {
    if (source.file.empty()) throw CLI::RequiredError("--conf-file");
    if (request.poll_seconds == 0) request.poll_seconds = AgentRequest().poll_seconds;
  });
}

void declare_avro_client(CLI::App& app, AvroClientRequest& request) {
  CLI::App& client =
      *app.add_subcommand("avro-client", "Send an event for each line to an Avro source");
  CLI::Option* const rpc = client
                               .add_option("-P,--rpcProps", request.rpc_file,
                                           "Properties with hosts, compression and TLS")
                               ->type_name("FILE");
  client.add_option("-H,--host", request.host, "The source's host")
      ->type_name("HOST")
      ->excludes(rpc);
  client.add_option("-p,--port", request.port, "Its port")->type_name("PORT")->excludes(rpc);
  CLI::Option* const file =
      client.add_option("-F,--filename", request.file, "Read this, and not standard input")
          ->type_name("FILE");
  client
      .add_option("--dirname", request.directory,
                  "Read each file here, and rename it as spooldir does")
      ->type_name("DIR")
      ->excludes(file);
  client
      .add_option("-R,--headerFile", request.header_file,
                  "Properties that become each event's headers")
      ->type_name("FILE");
  add_java_options(client, request.conf_dir, request.java_options);
}

}  // namespace millrace::cli
