#include "engine/cli/avro_client.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <iostream>
#include <thread>

#include "engine/agent/java_options.h"
#include "engine/base/files.h"
#include "engine/cli/load.h"
#include "engine/components/flume/avro/client.h"
#include "engine/components/flume/base/pipe_lines.h"
#include "engine/components/flume/sinks/sinks.h"
#include "engine/components/flume/sources/sources.h"
#include "topo/block.h"
#include "topo/flume/mapper.h"
#include "topo/source_text.h"

namespace millrace::cli {
namespace {

using topo::flume::text_entry;

Options options_of(const ComponentSpec& spec, const topo::DraftBlock& block,
                   Diagnostics& diagnostics) {
  const size_t errors_before = diagnostics.error_count();
  const Options options =
      topo::Block(block, {.subject = "the client", .keys = spec.options}, diagnostics).values();
  if (diagnostics.error_count() == errors_before) spec.check(options, {}, diagnostics);
  return options;
}

topo::flume::Properties properties_in(const std::string& path, Diagnostics& diagnostics) {
  topo::flume::Properties properties;
  if (path.empty()) return properties;
  read_properties(topo::read_source_file(path, diagnostics).value_or(""), path, properties,
                  diagnostics);
  return properties;
}

class Sender {
 public:
  Sender(const std::vector<Options>& hosts, bool take_turns, topo::flume::Properties headers)
      : batch_size_(flume::amount(hosts.front(), "batch_size")),
        take_turns_(take_turns),
        properties_(std::move(headers)) {
    for (const Options& host : hosts)
      clients_.emplace_back(host, flume::Tls::load(host, flume::Tls::End::client));
    for (const auto& [name, property] : properties_) headers_.add(name, property.value);
  }

  void add(std::string_view body) {
    batch_.add(headers_, body);
    if (batch_.size() == batch_size_ || batch_.bytes() >= 4 * kMiB) flush();
  }

  void flush() {
    for (size_t tries = 1; !batch_.empty(); ++tries) {
      try {
        clients_[current_].deliver({&batch_, 1});
        sent_ += batch_.size();
        batch_.clear();
        if (!take_turns_) return;
      } catch (const std::runtime_error& error) {
        if (tries == clients_.size())
          throw std::runtime_error(
              fmt::format("{}; {} events were sent before", error.what(), sent_));
      }
      current_ = (current_ + 1) % clients_.size();
    }
  }

 private:
  size_t batch_size_;
  bool take_turns_;
  topo::flume::Properties properties_;
  flume::Headers headers_;
  std::deque<flume::avro::Client> clients_;
  size_t current_ = 0;
  flume::EventBatch batch_;
  uint64_t sent_ = 0;
};

void send_lines(const std::string& path, Sender& sender) {
  FileDescriptor input(path.empty() ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!input.is_open()) throw_file_error("open", path);
  flume::PipeLines lines;
  while (input.is_open()) {
    const bool has_read = lines.read(input, [&](std::string_view line) { sender.add(line); });
    sender.flush();
    if (!has_read && input.is_open()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

/// Returns whether every file was read.
bool send_directory(const Options& options, Sender& sender) {
  const std::unique_ptr<flume::Producer> spool = flume::make_spool_reader(options);
  std::set<std::string> problems;
  for (Duration pause{}; pause < std::chrono::minutes(1);) {
    std::this_thread::sleep_for(pause);
    flume::Harvest harvest;
    spool->fetch(harvest);
    for (const flume::Harvest::Item& item : harvest.items) {
      item.events.for_each([&](const flume::Event& event) { sender.add(event.body); });
      sender.flush();
      item.on_stored();
      spool->record_progress(harvest, false);
    }
    problems.insert(harvest.problems.begin(), harvest.problems.end());
    pause = harvest.pause;
  }
  for (const std::string& problem : problems) std::cerr << problem << '\n';
  return problems.empty();
}

}  // namespace

int run_avro_client(const AvroClientRequest& request) {
  Diagnostics diagnostics;
  topo::flume::Settings settings;
  if (!request.conf_dir.empty())
    agent::apply_java_options(agent::source_environment(request.conf_dir), settings, diagnostics);
  agent::apply_java_options(request.java_options, settings, diagnostics);
  topo::flume::RpcClients clients{
      {{{}, {text_entry("address", topo::flume::host_and_port(request.host, request.port), {})}}}};
  if (!request.rpc_file.empty()) {
    clients = read_rpc_clients(properties_in(request.rpc_file, diagnostics), request.rpc_file,
                               settings, diagnostics);
  } else if (request.host.empty() || request.port.empty()) {
    clients.hosts.clear();
    diagnostics.error({}, "avro-client does not know where to send", "give -H and -p, or -P");
  }
  std::vector<Options> hosts;
  hosts.reserve(clients.hosts.size());
  for (const topo::DraftBlock& host : clients.hosts)
    hosts.push_back(options_of(flume::avro_sink().spec, host, diagnostics));
  topo::flume::Properties headers = properties_in(request.header_file, diagnostics);
  print(diagnostics, std::cerr);
  if (diagnostics.has_errors() || hosts.empty()) return kExitBadUsage;

  Sender sender(hosts, clients.take_turns, std::move(headers));
  if (request.directory.empty()) {
    send_lines(request.file, sender);
    return kExitDone;
  }
  const topo::DraftBlock spool{
      {}, {text_entry("dir", request.directory, {}), text_entry("poll_interval", "1h", {})}};
  return send_directory(options_of(flume::spooldir_source().spec, spool, diagnostics), sender)
             ? kExitDone
             : kExitFailed;
}

}  // namespace millrace::cli
