// A topology in C++:
//
//   TopologyBuilder builder;
//   builder.set_spout<SentenceSpout>("sentences");
//   builder.set_bolt<SplitBolt>("split").parallelism(2).shuffle_grouping("sentences");
//   builder.set_bolt("counts", "count").option("by", {"word"}).fields_grouping("split", {"word"});
//   const Topology topology = builder.build("word-count");
//
// Mistakes are reported together when the topology is run, each with the FILE:LINE of its call.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "engine/api/component.h"
#include "engine/api/grouping.h"
#include "topo/draft.h"

namespace millrace {

using topo::Guarantee;
using topo::IdlePolicy;
using topo::Transport;

/// For LocalCluster or millrace::run.
struct Topology {
  topo::Draft draft;
  std::vector<std::pair<std::string, Location>> plugins;
  std::vector<ComponentType> types;
  std::map<std::string, GroupingFactory> groupings;
  std::map<std::string, MetricsConsumerFactory> metrics_consumers;
  SerializerList serializers;
  std::map<std::string, SerializerList> component_serializers;
};

/// An argument, and the place where it was written. Pass a plain value.
template <typename T>
struct Located {
  template <typename From>
    requires std::constructible_from<T, From>
  Located(From&& from, std::source_location at = std::source_location::current())
      : value(static_cast<T>(std::forward<From>(from))),
        where{at.file_name(), static_cast<int>(at.line())} {}

  T value;
  Location where;
};
using LocatedText = Located<std::string>;

/// A further DPDK device of a node, for feeds. As in a file, what is left empty takes its default.
struct PortOptions {
  std::string name{};
  std::string address{};  // "10.1.0.1".
  std::string device{};
  std::string gateway{};
  std::string netmask{};  // "255.255.255.0" or "24".
  std::optional<int64_t> vlan{};
  std::optional<int64_t> mtu{};
};

struct NodeOptions {
  std::string address{};  // "10.0.0.1:7400".
  Transport transport = Transport::dpdk;
  std::string device{};  // DPDK nodes without one are joined on this machine.
  std::string gateway{};
  std::string netmask{};
  std::optional<int64_t> vlan{};
  std::optional<int64_t> mtu{};
  std::vector<PortOptions> ports{};
  IdlePolicy idle = IdlePolicy::adaptive;
  std::vector<unsigned> cores{};
};

/// What every component takes. A later call replaces an earlier one. It refers to its builder.
template <typename Self>
class ComponentDeclarer {
 public:
  /// Executors: groups of tasks, each on one core.
  Self parallelism(const Located<int64_t>& count);
  /// Instances. By default, one for each executor.
  Self tasks(const Located<int64_t>& count);
  Self node(const LocatedText& name);
  Self cores(const std::vector<unsigned>& cpus,
             std::source_location at = std::source_location::current());
  /// Overlays the topology's config, the class's default_config and earlier calls.
  Self config(const Located<Config>& config);

  /// An option of a type that was given by name: text, a bool, a number or a duration.
  template <typename Scalar>
  Self option(const LocatedText& key, const Scalar& value) {
    return set_text(key, Config().set(key.value, value).entries().at(key.value));
  }
  /// A list: `{"a", "b"}`.
  Self option(const LocatedText& key, std::initializer_list<LocatedText> items);
  Self option(const LocatedText& key, const std::vector<std::string>& items);
  /// A mapping: `{{"a", "x"}, {"b", "y"}}`.
  Self option(const LocatedText& key,
              std::initializer_list<std::pair<std::string, std::string>> pairs);
  Self option(const LocatedText& key, const Options::Pairs& pairs);

 private:
  friend Self;

  ComponentDeclarer(Topology& topology, size_t position)
      : topology_(&topology), position_(position) {}

  topo::DraftComponent& draft() const { return topology_->draft.components[position_]; }
  Self set(topo::DraftEntry entry);
  Self set_text(const LocatedText& key, std::string_view text);

  Topology* topology_;
  size_t position_;
};

class SpoutDeclarer : public ComponentDeclarer<SpoutDeclarer> {
 public:
  SpoutDeclarer(Topology& topology, size_t position) : ComponentDeclarer(topology, position) {}
};

/// For a bolt or a channel. Each grouping subscribes it to one stream of the component `from`.
class BoltDeclarer : public ComponentDeclarer<BoltDeclarer> {
 public:
  using Stream = std::string_view;
  static constexpr Stream kDefault = topo::kDefaultStream;

  BoltDeclarer(Topology& topology, size_t position) : ComponentDeclarer(topology, position) {}

  BoltDeclarer shuffle_grouping(const LocatedText& from, Stream stream = kDefault);
  BoltDeclarer all_grouping(const LocatedText& from, Stream stream = kDefault);
  BoltDeclarer global_grouping(const LocatedText& from, Stream stream = kDefault);
  BoltDeclarer none_grouping(const LocatedText& from, Stream stream = kDefault);
  BoltDeclarer direct_grouping(const LocatedText& from, Stream stream = kDefault);
  BoltDeclarer local_or_shuffle_grouping(const LocatedText& from, Stream stream = kDefault);
  BoltDeclarer load_aware_grouping(const LocatedText& from, Stream stream = kDefault);
  BoltDeclarer forward_grouping(const LocatedText& from, Stream stream = kDefault);

  BoltDeclarer fields_grouping(const LocatedText& from, Fields fields);
  BoltDeclarer fields_grouping(const LocatedText& from, Stream stream, Fields fields);
  BoltDeclarer partial_key_grouping(const LocatedText& from, Fields fields);
  BoltDeclarer partial_key_grouping(const LocatedText& from, Stream stream, Fields fields);

  /// `grouping` is a GroupingFactory, or a CustomGrouping that is copied to each sender.
  template <typename Custom>
  BoltDeclarer custom_grouping(const LocatedText& from, Custom grouping) {
    return custom_grouping(from, kDefault, std::move(grouping));
  }
  template <std::derived_from<CustomGrouping> Custom>
  BoltDeclarer custom_grouping(const LocatedText& from, Stream stream, Custom grouping) {
    return custom_grouping(from, stream, [grouping = std::move(grouping)] {
      return std::make_unique<Custom>(grouping);
    });
  }
  BoltDeclarer custom_grouping(const LocatedText& from, Stream stream, GroupingFactory make);
  /// A custom grouping that a plug-in provides.
  BoltDeclarer named_grouping(const LocatedText& from, std::string_view name,
                              Stream stream = kDefault);

 private:
  BoltDeclarer subscribe(const LocatedText& from, Stream stream, Grouping grouping,
                         std::optional<topo::DraftEntry> detail = {});
};

class TopologyBuilder {
 public:
  /// Each task is a `Class(arguments...)`. One more is made at once, to ask for its outputs, so
  /// leave files and connections to `open` and `prepare`.
  template <std::derived_from<Spout> Class, typename... Arguments>
  SpoutDeclarer set_spout(const LocatedText& name, Arguments... arguments) {
    return set_spout(name, factory_of<Class>(std::move(arguments)...));
  }
  template <std::derived_from<Bolt> Class, typename... Arguments>
  BoltDeclarer set_bolt(const LocatedText& name, Arguments... arguments) {
    return set_bolt(name, factory_of<Class>(std::move(arguments)...));
  }

  /// `make` is called in the same way, and by several threads at once.
  SpoutDeclarer set_spout(const LocatedText& name, std::function<std::unique_ptr<Spout>()> make);
  BoltDeclarer set_bolt(const LocatedText& name, std::function<std::unique_ptr<Bolt>()> make);

  /// A built-in type, such as "lines", "count" or "file".
  SpoutDeclarer set_spout(const LocatedText& name, std::string_view type);
  BoltDeclarer set_bolt(const LocatedText& name, std::string_view type);
  BoltDeclarer set_channel(const LocatedText& name, std::string_view type);

  TopologyBuilder& add_node(const LocatedText& name, const NodeOptions& options = {});
  /// In place of add_node: divides the topology among nodes named worker-1, worker-2 and so on.
  TopologyBuilder& workers(const Located<int64_t>& count);
  /// The file whose secret encrypts the links between nodes.
  TopologyBuilder& key(const LocatedText& file);
  TopologyBuilder& guarantee(const Located<Guarantee>& guarantee);
  /// Takes a checkpoint each `interval`, and keeps it in `dir`.
  TopologyBuilder& state(const LocatedText& dir, Duration interval = std::chrono::seconds(1));
  /// Makes a plug-in's types and groupings known by name. The program must export the API, with
  /// millrace_export_api in CMake.
  TopologyBuilder& add_plugin(const LocatedText& file);

  /// Each node has an instance, besides those that the config's `metrics_consumers` names.
  template <std::derived_from<MetricsConsumer> Class, typename... Arguments>
  TopologyBuilder& add_metrics_consumer(Arguments... arguments) {
    return add_metrics_consumer(factory_of<Class>(std::move(arguments)...));
  }
  TopologyBuilder& add_metrics_consumer(MetricsConsumerFactory make);

  [[nodiscard]] Topology build(const LocatedText& name, const Config& config = {}) const;

 private:
  template <typename Class, typename... Arguments>
  static auto factory_of(Arguments... arguments) {
    static_assert(std::constructible_from<Class, const Arguments&...>,
                  "the arguments go to the constructor; set executors with .parallelism(n)");
    return [... copies = std::move(arguments)] { return std::make_unique<Class>(copies...); };
  }

  std::string type_name_for(const LocatedText& component) const;
  size_t add_component(const LocatedText& name, Role role, std::string_view type);

  Topology topology_;
};

}  // namespace millrace
