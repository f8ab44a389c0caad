#include "tests/engine/components/flume/models.h"

#include <algorithm>
#include <sstream>

#include "engine/agent/takeover.h"
#include "engine/cli/built_in_registry.h"
#include "engine/components/flume/avro/container.h"
#include "engine/components/flume/avro/rpc.h"
#include "engine/components/flume/avro/schema.h"
#include "engine/components/flume/base/declare.h"
#include "engine/components/flume/sources/sources.h"
#include "engine/components/flume/sources/spool_tracker.h"
#include "engine/components/flume/text/path_pattern.h"
#include "engine/components/flume/text/syslog.h"
#include "engine/components/flume/wire/key_store.h"
#include "engine/components/remote/text.h"
#include "tests/topo/support.h"
#include "topo/yaml_writer.h"

namespace millrace::flume::test {
namespace {

using remote::take_until;

/// Everything that a peer and a channel could tell of a connection.
class Transcript final : public Requests {
 public:
  Transcript(Protocol& protocol, std::string_view input, size_t piece) {
    try {
      for (size_t at = 0; at < input.size() && !is_closed_; at += piece) {
        protocol.read(input.substr(at, piece), *this);
      }
      protocol.finish(*this);
    } catch (const std::runtime_error&) {
      is_closed_ = true;
    }
  }
  void add(Request request) override {
    if (is_closed_) return;
    request.events.for_each([&](const Event& event) { avro::append_event(event, events); });
    replies += request.reply;
    is_closed_ = request.closes;
  }

  std::string events;
  std::string replies;

 private:
  bool is_closed_ = false;
};

/// How the network cuts the bytes changes nothing.
bool cuts_do_not_matter(auto make, const Options& options, std::string_view input, bool replies) {
  const Transcript whole(*make(options), input, input.size());
  const Transcript cut(*make(options), input, input.size() % 7 + 1);
  return whole.events == cut.events && (!replies || whole.replies == cut.replies);
}

bool avro_rpc(std::string_view input) {
  static const Options kOptions = source_options("type: avro, address: 'localhost:1'");
  try {
    avro::read_reply(input, input.size() % 2 == 0);
  } catch (const avro::Malformed& error) {
    if (*error.what() == '\0') return false;
  }
  return cuts_do_not_matter(make_avro_protocol, kOptions, input, true);
}

bool http(std::string_view input) {
  static const Options kJson = source_options("type: http, address: 'localhost:1'");
  static const Options kBlob = source_options("type: http, address: 'localhost:1', handler: blob");
  // A body that comes with its head needs no "100 Continue", so replies may differ.
  return cuts_do_not_matter(make_http_protocol, kJson, input, false) &&
         cuts_do_not_matter(make_http_protocol, kBlob, input, false);
}

bool netcat(std::string_view input) {
  static const std::string kCommon = "type: netcat, address: 'localhost:1', max_line_chars: 6";
  static const Options kPlain = source_options(kCommon);
  static const Options kWide = source_options(kCommon + ", encoding: UTF-16");
  return cuts_do_not_matter(make_netcat_protocol, kPlain, input, true) &&
         cuts_do_not_matter(make_netcat_protocol, kWide, input, true);
}

/// With `keep_fields: all` the body is the message, and otherwise it is no longer.
bool syslog(std::string_view input) {
  const std::string_view message = input.substr(0, input.size() - (input.ends_with('\r') ? 1 : 0));
  Options all;
  all.set("keep_fields", std::vector<std::string>{"all"});
  return std::ranges::all_of(
      std::array{SyslogParser::Dialect::classic, SyslogParser::Dialect::multiport},
      [&](SyslogParser::Dialect dialect) {
        return SyslogParser(all, dialect).parse(input, false).body == message &&
               message.ends_with(SyslogParser(Options(), dialect).parse(input, false).body);
      });
}

/// A file's records tile its blocks, and a tracker reads back as it is written.
bool avro_file(std::string_view input) try {
  if (const auto position = decode_tracker(input);
      position && decode_tracker(encode_tracker(*position)) != position) {
    return false;
  }
  avro::Reader in(input);
  const avro::Container file(in);
  const avro::Schema schema(file.metadata("avro.schema"));
  while (!in.rest().empty()) {
    const avro::Container::Block block = file.read_block(in);
    avro::Reader records(block.data);
    for (int64_t left = std::min<int64_t>(block.count, 10); left > 0; --left) {
      const char* const start = records.rest().data();
      if (schema.take_datum(records).data() != start) return false;
    }
  }
  return schema.fingerprint().size() == 16;
} catch (const std::runtime_error& error) {
  return *error.what() != '\0';
}

/// Three lines: a pattern, a replacement and a text. Replacing with `$0` changes nothing.
bool java_regex(std::string_view input) try {
  const auto regex = compile_search(take_until('\n', input), "pattern");
  const std::string_view replacement = take_until('\n', input);
  std::string result;
  if (Replacement("$0", *regex, "with").apply(*regex, input, result) == Regex::Outcome::match &&
      result != input) {
    return false;
  }
  Replacement(replacement, *regex, "with").apply(*regex, input, result);
  return true;
} catch (const OptionError& error) {
  return *error.what() != '\0';
}

/// A pattern, and then a text. A zone moves a time by under a day.
bool date_pattern(std::string_view input) try {
  const auto dialect = static_cast<DatePattern::Dialect>(input.size() % 2);
  const DatePattern pattern(take_until('\n', input), dialect);
  const auto in_utc = pattern.parse(input, absl::UTCTimeZone());
  const auto further_east = pattern.parse(input, absl::FixedTimeZone(3600));
  if (!in_utc || !further_east) return in_utc == further_east;
  return *in_utc == *further_east || *in_utc - *further_east == 3'600'000;
} catch (const OptionError& error) {
  return *error.what() != '\0';
}

/// A pattern, and then the text of its headers. No expansion climbs out of the root.
bool path_pattern(std::string_view input) try {
  PathPattern pattern(take_until('\n', input), absl::UTCTimeZone(), "directory");
  Headers headers;
  for (const char* const name : {"h", "timestamp"}) headers.add(name, input);
  std::string path;
  pattern.expand(headers, path);
  return ('/' + path).find("/../") == std::string::npos;
} catch (const OptionError& error) {
  return *error.what() != '\0';
}

/// A store gives up its key only when asked, and then with no fewer certificates.
bool key_store(std::string_view input) try {
  if (!net::is_java_key_store(input)) return true;
  const net::KeyMaterial trusted = read_key_store(input, std::nullopt, false);
  if (!trusted.private_key.empty()) return false;
  const net::KeyMaterial own = net::read_java_key_store(input, std::nullopt, true, "secret");
  return own.chain.size() + own.others.size() >= trusted.others.size();
} catch (const net::KeyStoreError& error) {
  return *error.what() != '\0';
}

/// Flume's files, with 0xfe between them. Counting is repeatable, and with no log it finds nothing.
bool flume_log(std::string_view input) {
  static const topo::test::Scratch kScratch;
  for (const char* const name :
       {"checkpoint.meta", "inflightputs", "inflighttakes", "data/log-1.meta"}) {
    kScratch.write(name, take_until('\xfe', input));
  }
  kScratch.write("data/log-1", input);
  topo::flume::ChannelStore store{"c", {}, kScratch.root(), {kScratch.path("data")}};
  const std::optional<uint64_t> count = agent::count_undelivered(store);
  if (count != agent::count_undelivered(store)) return false;
  store.data_dirs = {kScratch.root()};
  return agent::count_undelivered(store) == 0U;
}

/// A value for each variable that stands for a config filter's answer: the one that `check` uses.
std::vector<std::string> secrets_of(const topo::Draft& draft) {
  std::vector<std::string> assignments;
  for (const topo::DraftComponent& component : draft.components) {
    for (const topo::DraftEntry& entry : component.block.entries) {
      std::string_view rest = entry.variable;
      take_until(topo::DraftEntry::kReference, rest);
      while (!rest.empty()) {
        const std::string_view reference = take_until(topo::DraftEntry::kReference, rest);
        assignments.push_back(std::string(reference.substr(1, reference.find('}') - 1)) + "=1");
      }
    }
  }
  std::erase_if(assignments, [](const std::string& text) { return text.starts_with("env:"); });
  return assignments;
}

/// A file is refused with an error, or else its YAML makes as many components.
bool flume_file(std::string_view input) {
  topo::flume::Agent agent;
  const Loaded loaded = load_text(input, "a.conf", &agent);
  if (!loaded.graph) return !loaded.messages.empty();
  if (agent.parts.empty()) return true;
  const Loaded again =
      load_text(topo::write_yaml(agent.draft), "a.yaml", nullptr, secrets_of(agent.draft));
  return again.graph && again.graph->components.size() == loaded.graph->components.size();
}

/// The options of every built-in type, each of which may have a small language of its own.
bool topology(std::string_view input) {
  if (input.find("includes") != std::string_view::npos) return true;  // Flux would read any file.
  const Loaded loaded = load_text(input, "t.yaml");
  return loaded.graph ? !loaded.graph->components.empty() : !loaded.messages.empty();
}

}  // namespace

const Options& Loaded::options(std::string_view name) const {
  if (!graph) throw std::invalid_argument(messages);
  return topo::test::named(*graph, name).options;
}

Loaded load_text(std::string_view text, const std::string& file, topo::flume::Agent* agent,
                 std::vector<std::string> assignments) {
  static const runtime::Registry kRegistry = cli::built_in_registry();
  topo::Diagnostics diagnostics;
  const cli::Source source{.file = file,
                           .assignments = std::move(assignments),
                           .text = std::string(text),
                           .agent = agent};
  std::optional<topo::Graph> graph = cli::load(source, kRegistry.catalog(), diagnostics);
  std::ostringstream messages;
  cli::print(diagnostics, messages);
  return {std::move(graph), messages.str()};
}

Options source_options(const std::string& yaml) {
  return load_text("spouts: {it: {" + yaml + "}}\nbolts: {out: {type: discard, from: it}}",
                   "t.yaml")
      .options("it");
}

const std::map<std::string, Model>& models() {
  static const std::map<std::string, Model> kModels = [] {
    std::map<std::string, Model> all = connector_models();
    all.merge(spool_models());
    all.insert({{"avro_file", avro_file},
                {"avro_rpc", avro_rpc},
                {"date_pattern", date_pattern},
                {"flume_file", flume_file},
                {"flume_log", flume_log},
                {"http", http},
                {"java_regex", java_regex},
                {"key_store", key_store},
                {"netcat", netcat},
                {"path_pattern", path_pattern},
                {"syslog", syslog},
                {"topology", topology}});
    return all;
  }();
  return kModels;
}

}  // namespace millrace::flume::test
