#include "engine/components/kafka/settings.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "engine/base/files.h"
#include "engine/components/flume/wire/key_store.h"
#include "engine/components/kafka/jaas.h"
#include "engine/components/kafka/library.h"
#include "engine/components/remote/text.h"
#include "topo/text.h"

namespace millrace::kafka {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;
using topo::Severity;

constexpr size_t kMaxJaasBytes = kMiB;

// Java's defaults, where they matter and librdkafka has others, but `acks`, which loses nothing.
constexpr auto kProducerDefaults = std::to_array<Pair>({{"acks", "all"},
                                                        {"partitioner", "murmur2_random"},
                                                        {"message.max.bytes", "1048576"},
                                                        {"delivery.timeout.ms", "30000"}});
constexpr auto kConsumerDefaults = std::to_array<Pair>({{"session.timeout.ms", "10000"},
                                                        {"allow.auto.create.topics", "true"},
                                                        {"check.crcs", "true"},
                                                        {"queued.min.messages", "300000"},
                                                        {"enable.auto.commit", "false"},
                                                        {"enable.auto.offset.store", "false"}});

constexpr auto kRenamed = std::to_array<Pair>({
    {"max.request.size", "message.max.bytes"},
    {"send.buffer.bytes", "socket.send.buffer.bytes"},
    {"receive.buffer.bytes", "socket.receive.buffer.bytes"},
    {"fetch.max.wait.ms", "fetch.wait.max.ms"},
    {"metadata.max.age.ms", "topic.metadata.refresh.interval.ms"},
    {"max.in.flight.requests.per.connection", "max.in.flight"},
    {"ssl.truststore.certificates", "ssl.ca.pem"},
    {"ssl.keystore.certificate.chain", "ssl.certificate.pem"},
    {"ssl.keystore.key", "ssl.key.pem"},
});

/// The start of a name, and why it has no effect.
constexpr auto kMoot = std::to_array<Pair>({
    {"key.serializer", "keys are bytes"},
    {"key.deserializer", "keys are bytes"},
    {"value.serializer", "values are bytes"},
    {"value.deserializer", "values are bytes"},
    {"buffer.memory", "at most 8 MiB are on their way"},
    {"max.block.ms", "'delivery.timeout.ms' covers the whole wait"},
    {"max.poll.records", "'batch_size' takes its place"},
    {"enable.auto.", "offsets are committed only when their records are safe"},
    {"auto.commit.", "offsets are committed only when their records are safe"},
    {"metric", "there is no JMX"},
    {"ssl.truststore.type", "a store's type is told by its content"},
    {"ssl.keystore.type", "a store's type is told by its content"},
});

constexpr auto kAssignors =
    std::to_array<Pair>({{"RangeAssignor", "range"},
                         {"RoundRobinAssignor", "roundrobin"},
                         {"CooperativeStickyAssignor", "cooperative-sticky"}});

/// Java takes PEM on one line, as a properties file joins it.
std::string in_lines(std::string_view pem) {
  if (pem.find('\n') != std::string_view::npos) return std::string(pem);
  std::string lines;
  const std::vector<std::string> parts = absl::StrSplit(std::string(pem), "-----");
  for (const std::string& part : parts) {
    if (part.starts_with("BEGIN ") || part.starts_with("END ")) {
      lines += fmt::format("-----{}-----\n", part);
      continue;
    }
    const std::string digits = fmt::to_string(fmt::join(topo::words_of(part), ""));
    for (size_t at = 0; at < digits.size(); at += 64) lines += digits.substr(at, 64) + '\n';
  }
  return lines;
}

class Translator {
 public:
  Translator(Settings& settings, Side side, Diagnostics& found, Severity missing)
      : settings_(settings), side_(side), found_(found), missing_(missing) {}

  void add(const Options& options, const std::string& mapping) {
    for (const auto& [name, text] : flume::pairs_or_empty(options, mapping)) {
      const std::string key = fmt::format("{}.{}", mapping, name);
      given_[name] = {text, options.where(options.has(key) ? key : mapping)};
    }
  }

  void translate(const Options& options) {
    read_stores();
    read_login(options);
    for (const auto& [name, property] : given_) translate(name, property);
    side_ == Side::producer ? complete_producer() : complete_consumer();
  }

 private:
  struct Property {
    std::string text;
    Location where;
  };

  std::optional<Property> take(const std::string& name) {
    auto node = given_.extract(name);
    return node ? std::optional(std::move(node.mapped())) : std::nullopt;
  }
  std::optional<std::string> take_text(const std::string& name) {
    const std::optional<Property> property = take(name);
    return property ? std::optional(property->text) : std::nullopt;
  }

  void translate(std::string name, Property property) {
    const auto is_moot = [&](const Pair& moot) { return name.starts_with(moot.first); };
    if (const auto* const moot = std::ranges::find_if(kMoot, is_moot); moot != kMoot.end())
      return found_.note(property.where,
                         fmt::format("'{}' has no effect here, as {}", name, moot->second));
    const std::string written = name;
    if (const auto* const pair = std::ranges::find(kRenamed, name, &Pair::first);
        pair != kRenamed.end())
      name = pair->second;
    std::string& text = property.text;
    if (name == "request.timeout.ms" && side_ == Side::consumer) name = "socket.timeout.ms";
    if (name.ends_with(".buffer.bytes") && text == "-1") text = "0";
    if (name == "batch.size" && text == "0") text = "1";
    if (name.ends_with(".pem")) text = in_lines(text);
    if (name == "auto.offset.reset" && text == "none") text = "error";
    if (name == "ssl.endpoint.identification.algorithm" && text.empty()) text = "none";
    if (name == "partition.assignment.strategy") text = assignors_in(text);
    if (name == "partitioner.class" && text.ends_with(".DefaultPartitioner")) return;
    if (name == "ssl.disableTLSHostnameVerification") {
      name = "ssl.endpoint.identification.algorithm";
      text = topo::lowered(text) == "true" ? "none" : "https";
    }
    set(name, property, written);
  }

  static std::string assignors_in(const std::string& classes) {
    std::vector<std::string> names;
    for (const std::string& item : topo::split(classes, ',')) {
      const std::string name(topo::trimmed(item.substr(item.rfind('.') + 1)));
      const auto* const known = std::ranges::find(kAssignors, name, &Pair::first);
      names.emplace_back(known == kAssignors.end() ? name : known->second);
    }
    // Java may list one that is cooperative after others, to move over to it; librdkafka may not.
    if (names.size() > 1) std::erase(names, "cooperative-sticky");
    return fmt::to_string(fmt::join(names, ","));
  }

  void set(const std::string& name, const Property& property, const std::string& written) {
    const Owned<rd_kafka_conf_t> trial(rd().conf_new(), rd().conf_destroy);
    std::array<char, 512> error{};
    const rd_kafka_conf_res_t result =
        rd().conf_set(trial.get(), name.c_str(), property.text.c_str(), error.data(), error.size());
    if (result == RD_KAFKA_CONF_UNKNOWN || name == "ssl.cipher.suites") {
      const bool is_vital = name.starts_with("sasl.") && name.ends_with(".class");
      return found_.add({is_vital ? Severity::error : Severity::warning, property.where,
                         fmt::format("the Kafka property {} has no equivalent in librdkafka{}",
                                     in_quotes(written), is_vital ? "" : ", and is ignored"),
                         "correct its name, or remove it"});
    }
    if (result != RD_KAFKA_CONF_OK)
      return found_.error(property.where, error.data(), "correct " + in_quotes(written));
    if (name == "acks" && property.text == "0")
      found_.warning(property.where, "with 'acks' of 0, records can be lost unnoticed",
                     "write all");
    settings_.native[name] = property.text;
  }

  /// librdkafka refuses defaults of its own that exceed what Java users may set.
  void complete_consumer() {
    std::map<std::string, std::string>& native = settings_.native;
    const auto number = [&](const char* name, int64_t otherwise) {
      return native.contains(name) ? std::strtol(native[name].c_str(), nullptr, 10) : otherwise;
    };
    if (number("fetch.max.bytes", INT64_MAX) < number("message.max.bytes", 1'000'000))
      native["message.max.bytes"] =
          fmt::to_string(std::max<int64_t>(number("fetch.max.bytes", 0), 1000));
    if (number("max.poll.interval.ms", INT64_MAX) < number("session.timeout.ms", 0))
      native["max.poll.interval.ms"] = native["session.timeout.ms"];
  }

  /// Idempotence keeps the order when a request is tried again.
  void complete_producer() {
    std::map<std::string, std::string>& native = settings_.native;
    if (native.contains("request.required.acks"))
      native["acks"] = native.extract("request.required.acks").mapped();
    const bool is_possible = (native["acks"] == "all" || native["acks"] == "-1") &&
                             !native.contains("max.in.flight") &&
                             (!native.contains("retries") || native["retries"] != "0");
    if (is_possible) native.try_emplace("enable.idempotence", "true");
    if (!native.contains("linger.ms")) return;
    const int64_t linger = std::strtol(native["linger.ms"].c_str(), nullptr, 10);
    if (linger >= std::strtol(native["delivery.timeout.ms"].c_str(), nullptr, 10))
      native["delivery.timeout.ms"] = fmt::to_string(linger + 30'000);
  }

  void read_stores() {
    const std::optional<std::string> trust_password = take_text("ssl.truststore.password");
    if (const std::optional<Property> store = take("ssl.truststore.location")) {
      reading(*store, [&] {
        settings_.native["ssl.ca.pem"] = remote::trusted_pem(store->text, trust_password);
      });
    }
    const std::optional<Property> store = take("ssl.keystore.location");
    if (!store) return;
    const std::optional<std::string> own_password = take_text("ssl.key.password");
    const std::optional<std::string> password = take_text("ssl.keystore.password");
    reading(*store, [&] {
      const std::string bytes = net::read_key_store_file(store->text);
      const net::KeyMaterial material =
          net::is_java_key_store(bytes)
              ? net::read_java_key_store(bytes, password, true, own_password)
              : flume::read_key_store(bytes, password ? password : own_password, true);
      if (material.private_key.empty()) throw std::runtime_error("it has no private key");
      settings_.native["ssl.key.pem"] = remote::key_as_pem(material.private_key);
      // From a text, librdkafka takes only the first certificate of a chain.
      auto file = std::make_shared<FileDescriptor>(memfd_create("certificates", MFD_CLOEXEC));
      write_at(*file, store->text, 0, remote::as_pem(material.chain, "CERTIFICATE"));
      settings_.native["ssl.certificate.location"] = fmt::format("/proc/self/fd/{}", file->get());
      settings_.certificates = std::move(file);
    });
  }

  void reading(const Property& file, auto read) try {
    read();
  } catch (const std::runtime_error& error) {
    found_.add({missing_, file.where,
                fmt::format("cannot use {}: {}", in_quotes(file.text), error.what()),
                "check the file, and any password"});
  }

  void read_login(const Options& options) {
    if (const std::optional<Property> entry = take("sasl.jaas.config")) {
      try {
        return adopt(read_jaas(entry->text));
      } catch (const std::runtime_error& error) {
        return found_.error(entry->where, error.what(), "correct 'sasl.jaas.config'");
      }
    }
    const auto protocol = given_.find("security.protocol");
    if (!options.has("jaas_file") || protocol == given_.end() ||
        !topo::lowered(protocol->second.text).starts_with("sasl"))
      return;
    const Property file{options.text("jaas_file"), options.where("jaas_file")};
    reading(file, [&] {
      const std::optional<std::string> text = read_whole_file(file.text, kMaxJaasBytes);
      if (!text) throw std::runtime_error("it does not exist");
      Login login = read_jaas(*text, "KafkaClient");
      for (const auto& [name, value] : login.options) {
        if (value.find("${") == std::string::npos) continue;
        throw std::runtime_error(fmt::format(
            "its {} names a Java property, which only 'sasl.jaas.config' can", in_quotes(name)));
      }
      adopt(std::move(login));
    });
  }

  void adopt(Login login) {
    const auto copy = [&](const char* from, const char* to) {
      if (login.options.contains(from)) settings_.native[to] = login.options[from];
    };
    if (login.module.ends_with(".PlainLoginModule") ||
        login.module.ends_with(".ScramLoginModule")) {
      copy("username", "sasl.username");
      return copy("password", "sasl.password");
    }
    if (!login.module.ends_with(".Krb5LoginModule")) {
      throw std::runtime_error(fmt::format("the login module {} has no equivalent in librdkafka",
                                           in_quotes(login.module)));
    }
    // librdkafka puts these two in a shell's command, between double quotes.
    for (const char* const name : {"keyTab", "principal"}) {
      if (login.options.contains(name) &&
          login.options[name].find_first_of("\"$`\\%") != std::string::npos)
        throw std::runtime_error(fmt::format("its {} has one of \" $ ` \\ and %", name));
    }
    copy("keyTab", "sasl.kerberos.keytab");
    copy("principal", "sasl.kerberos.principal");
    copy("serviceName", "sasl.kerberos.service.name");
    if (login.options.contains("keyTab")) {
      settings_.native["sasl.kerberos.kinit.cmd"] =
          R"(kinit -k -t "%{sasl.kerberos.keytab}" -- "%{sasl.kerberos.principal}")";
    } else {
      settings_.native["sasl.kerberos.min.time.before.relogin"] = "0";
    }
  }

  Settings& settings_;
  Side side_;
  Diagnostics& found_;
  Severity missing_;
  std::map<std::string, Property> given_;
};

}  // namespace

flume::OptionSpecs Settings::options() {
  return {flume::required(flume::list_option("servers", "Brokers to start from, as `HOST:PORT`.")),
          flume::mapping_option("properties", "The Java client's, or librdkafka's."),
          flume::text_option(
              "jaas_file",
              "Its `KafkaClient` is the SASL login, unless `sasl.jaas.config` gives one.")};
}

Settings::Settings(const Options& options, std::initializer_list<const char*> mappings, Side side,
                   Diagnostics& found, Severity missing)
    : where(options.where()) {
  for (const auto& [name, text] : side == Side::producer ? std::span<const Pair>(kProducerDefaults)
                                                         : std::span<const Pair>(kConsumerDefaults))
    native.emplace(name, text);
  native["client.id"] = "millrace";
  native["bootstrap.servers"] = fmt::to_string(fmt::join(options.list("servers"), ","));
  native["log.connection.close"] = "false";
  native["socket.nagle.disable"] = "true";
  Translator translator(*this, side, found, missing);
  for (const char* const mapping : mappings) translator.add(options, mapping);
  translator.translate(options);
}

Settings Settings::load(const Options& options, std::initializer_list<const char*> mappings,
                        Side side) {
  Diagnostics found;
  Settings settings(options, mappings, side, found, Severity::error);
  for (const topo::Diagnostic& problem : found.all()) {
    if (problem.severity == Severity::error)
      throw FatalError(problem.where, problem.problem, problem.remedy);
  }
  return settings;
}

}  // namespace millrace::kafka
