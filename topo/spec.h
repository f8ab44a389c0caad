// The plain-data part of a component's declaration. It drives validation, placement,
// `millrace components` and the reference page.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "topo/diagnostics.h"
#include "topo/options.h"

namespace millrace::topo {

enum class Role : uint8_t { spout, channel, bolt };

inline constexpr std::string_view kDefaultStream = "default";

struct StreamSpec {
  std::string name{kDefaultStream};
  std::vector<std::string> fields{};
  bool direct = false;  // Its emitter names the task, so subscribers use the direct grouping.
};

struct ComponentSpec {
  std::string type;
  Role role = Role::bolt;
  std::string help{};
  std::string emits_help{};
  std::vector<OptionSpec> options{};
  /// Null if it emits nothing. A channel has none: it passes on the fields of its inputs.
  std::function<std::vector<StreamSpec>(const Options&)> outputs{};
  /// Rules that span options or inputs. Called only if each option is valid by itself.
  std::function<void(const Options&, std::span<const StreamSpec> inputs, Diagnostics&)> check{};
  /// The field_list option by which it keeps state: several tasks need a grouping on those fields.
  std::string keyed_by{};
  bool stateful = false;     // What it has acked lives on in its memory alone.
  bool durable = false;      // A channel that survives the process.
  bool single_task = false;  // It cannot be parallel.
  double load = 1;           // Rough share of a core that it needs, for placement.
};

using Catalog = std::vector<std::shared_ptr<const ComponentSpec>>;

}  // namespace millrace::topo
