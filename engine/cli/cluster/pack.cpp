#include "engine/cli/cluster/pack.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "engine/base/files.h"
#include "engine/cli/cluster/unfold.h"
#include "engine/cli/program.h"
#include "engine/cluster/bundle.h"
#include "engine/components/flume/base/child.h"
#include "engine/components/shell/components.h"
#include "engine/runtime/plugin_loader.h"
#include "engine/runtime/rollback.h"

namespace millrace::cli {
namespace {

namespace fs = std::filesystem;
using cluster::Bundle;

/// Its functions throw std::runtime_error.
class Packer {
 public:
  /// Returns its path in the bundle.
  std::string add_plugin(const fs::path& file) {
    std::string path = fmt::format("plugins/{}/{}", bundle.files.size(), file.filename().native());
    add_file(file, path);
    return path;
  }

  /// A file keeps its name, and a directory its name and its tree.
  void add_resource(const fs::path& given) {
    if (!fs::exists(given))
      throw std::runtime_error(
          fmt::format("the resource {} does not exist", in_quotes(given.native())));
    const fs::path whole = (fs::absolute(given) / "").lexically_normal().parent_path();
    fs::is_directory(whole) ? add_tree(whole, fs::path(kResourcesFolder) / whole.filename())
                            : add_file(whole, fs::path(kResourcesFolder) / whole.filename());
  }
  void add_tree(const fs::path& directory, const fs::path& inside) {
    trees_.emplace(fs::canonical(directory), inside);
    std::set<fs::path> files;
    size_t entries = 0;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(
             directory, fs::directory_options::follow_directory_symlink)) {
      if (!entry.is_directory()) files.insert(entry.path());
      if (++entries > Bundle::kMaxFiles)
        throw std::runtime_error(in_quotes(directory.native()) + " has over 10,000 files");
    }
    for (const fs::path& file : files) add_file(file, inside / file.lexically_relative(directory));
  }

  /// A directory that is no resource yet keeps its tree, under a name of its own.
  std::string add_directory(const fs::path& directory) {
    const fs::path whole = fs::canonical(directory);
    if (const auto known = trees_.find(whole); known != trees_.end()) return known->second;
    if (std::optional<std::string> inside = pattern_inside(whole)) return *inside;
    const std::string inside = fmt::format("children/{}", trees_.size());
    add_tree(directory, inside);
    return inside;
  }

  bool has(const fs::path& inside) const { return names_.contains(inside.lexically_normal()); }

  /// Nothing unless the text names a file that it has.
  std::optional<std::string> path_inside(const std::string& text) const {
    std::error_code is_no_path;
    const auto found = inside_.find(fs::canonical(text, is_no_path));
    return found == inside_.end() ? std::nullopt : std::optional(found->second);
  }

  /// Nothing unless the pattern starts in a directory that it has.
  std::optional<std::string> pattern_inside(const std::string& pattern) const {
    std::error_code is_no_path;
    const fs::path whole = fs::weakly_canonical(fs::absolute(pattern, is_no_path), is_no_path);
    for (const auto& [tree, inside] : trees_) {
      if (whole.native().starts_with(tree.native() + '/'))
        return inside / whole.lexically_relative(tree);
    }
    return std::nullopt;
  }

  Bundle bundle;

 private:
  void add_file(const fs::path& file, const std::string& inside) {
    if (!fs::is_regular_file(file))
      throw std::runtime_error(in_quotes(file.native()) + " is no plain file");
    if (inside_.emplace(fs::canonical(file), inside).first->second == inside &&
        names_.contains(inside))
      return;
    if (!names_.insert(inside).second)
      throw std::runtime_error("two resources would both be " + in_quotes(inside));
    bytes_ += fs::file_size(file);
    if (bytes_ > Bundle::kMaxBytes)
      throw std::runtime_error("its plug-ins and resources are over 128 MiB");
    bundle.files.push_back({inside, read_whole_file(file, Bundle::kMaxBytes).value_or(""),
                            access(file.c_str(), X_OK) == 0});
  }

  std::map<fs::path, std::string> inside_;
  std::map<fs::path, fs::path> trees_;
  std::set<std::string> names_;
  uint64_t bytes_ = 0;
};

void point_at_resources(const topo::Graph& graph, const Packer& packer,
                        cluster::Application& application, Diagnostics& diagnostics) {
  for (topo::DraftComponent& draft : application.draft.components) {
    const topo::Component& component =
        *std::ranges::find(graph.components, draft.name, &topo::Component::name);
    const auto& specs = component.spec->options;
    const auto written = component.spec->host_paths ? component.spec->host_paths(component.options)
                                                    : std::vector<std::string>();
    for_each_text(draft.block, [&](const std::string& key, std::string& text) {
      const auto spec = std::ranges::find(specs, key.substr(0, key.find('/')), &OptionSpec::name);
      if (spec == specs.end() || std::ranges::count(written, text) > 0) return;
      if (component.spec->runs_children) return;  // Its paths are from its own directory.
      const bool is_input = spec->type == OptionType::input_path;
      // A bare word, such as a topic, is no path just because a file has its name.
      const bool may_be_path = (spec->type == OptionType::text || key != spec->name) &&
                               text.find_first_of("./") != std::string::npos;
      std::optional<std::string> inside =
          is_input || may_be_path ? packer.path_inside(text) : std::nullopt;
      if (!inside && is_input) inside = packer.pattern_inside(text);
      if (!inside) return;
      if (!is_input)
        diagnostics.note(component.options.where(spec->name),
                         in_quotes(text) + " is taken to mean the resource of that name");
      text = *inside;
      application.resources.emplace_back(draft.name, key);
    });
  }
}

/// A child's `dir` travels unless it is absolute, or a bare dot. Without one, the child
/// runs among the resources.
void send_children(const topo::Graph& graph, Packer& packer, cluster::Application& application,
                   Diagnostics& diagnostics) {
  for (topo::DraftComponent& draft : application.draft.components) {
    const topo::Component& component =
        *std::ranges::find(graph.components, draft.name, &topo::Component::name);
    if (!component.spec->runs_children) continue;
    const Options& options = component.options;
    const fs::path directory = shell::directory_of(options);
    if (options.has("dir") && directory.is_relative() && directory.native() != ".") {
      set_entry(draft.block, "dir", packer.add_directory(directory));
      application.resources.emplace_back(draft.name, "dir");
    }
    if (options.has("dir")) continue;
    for (const std::string& word : options.list("command")) {
      std::error_code is_no_path;
      if (word.starts_with('/') || !fs::is_regular_file(directory / word, is_no_path) ||
          packer.has(fs::path(kResourcesFolder) / word))
        continue;
      diagnostics.error(options.where("command"),
                        in_quotes(word) + " would not travel with the topology",
                        "put the child's files in a directory 'resources' beside this file, or "
                        "name each with --resource");
    }
  }
}

/// Reports what has no meaning in a cluster.
void check_for_cluster(const topo::Graph& graph, const Source& source, Diagnostics& diagnostics) {
  for (const topo::Component& component : graph.components) {
    for (const OptionSpec& option : component.spec->options) {
      if (option.type != OptionType::input_path || !component.options.has(option.name)) continue;
      const std::string& path = component.options.text(option.name);
      if (path == "-" || path.starts_with("/dev/std") || path.starts_with("/dev/fd/"))
        diagnostics.error(component.options.where(option.name), "a worker has no standard input",
                          "name a file of its host");
    }
  }
  for (const topo::Node& node : graph.nodes) {
    if (node.address || !node.device.empty())
      diagnostics.warning(node.where,
                          "a cluster gives each worker its link, so this one's is not used",
                          "remove it; a node that is named as a host runs there");
  }
  if (!graph.key_file.empty())
    diagnostics.warning(graph.key_where,
                        "a cluster makes each topology a key, so this one is not used",
                        "remove it");
  for (const char* const name : {"flume.monitoring.type", "user.timezone"}) {
    if (source.flume.system_properties.contains(name))
      diagnostics.warning({graph.file},
                          fmt::format("-D{} does not reach a cluster's workers", name),
                          "leave it out");
  }
}

/// Makes `source` note the plug-ins that it loads.
void record_plugins(Source& source, runtime::Registry& registry, std::vector<std::string>& files,
                    cluster::Application& application) {
  source.load_plugins = [&](const runtime::PluginList& plugins, Diagnostics& found) {
    std::ranges::copy(runtime::load_plugins(plugins, registry, found), std::back_inserter(files));
  };
  source.load_program = [&](const std::string& file, const topo::Variables& arguments,
                            Diagnostics& found) {
    application.program = file;
    application.arguments = {arguments.begin(), arguments.end()};
    return load_program(file, arguments, registry, source.load_plugins, found);
  };
}

}  // namespace

std::optional<Packed> pack(const ClusterRequest& request, Source source,
                           runtime::Registry& registry, Diagnostics& diagnostics) try {
  cluster::Application application{.directory = fs::current_path()};
  std::vector<std::string> plugins;
  record_plugins(source, registry, plugins, application);
  source.kept_draft = &application.draft;
  source.flume.run_command = flume::output_of;
  std::optional<topo::Graph> graph = load(source, registry.catalog(), diagnostics);
  if (!graph) return std::nullopt;
  check_for_cluster(*graph, source, diagnostics);

  if (!request.name.empty()) graph->name = request.name;
  set_entry(application.draft.top, "name", graph->name);
  if (graph->state) {
    graph->state->dir = (fs::absolute(graph->state->dir) / "").lexically_normal();
    set_entry(application.draft.state.value(), "dir", graph->state->dir);
  }
  Packer packer;
  if (!application.program.empty()) application.program = packer.add_plugin(application.program);
  for (const std::string& plugin : plugins)
    application.plugins.push_back(packer.add_plugin(plugin));
  if (const fs::path beside = fs::path(source.file).parent_path() / kResourcesFolder;
      fs::is_directory(beside))
    packer.add_tree(beside, kResourcesFolder);
  for (const std::string& resource : request.resources) packer.add_resource(resource);
  point_at_resources(*graph, packer, application, diagnostics);
  send_children(*graph, packer, application, diagnostics);
  packer.bundle.application = application.encode();
  if (diagnostics.has_errors()) return std::nullopt;
  return Packed{graph->name, state_directory_of(*graph), packer.bundle.encode()};
} catch (const std::runtime_error& error) {
  diagnostics.error({source.file}, error.what(), "correct what is to travel with it");
  return std::nullopt;
}

}  // namespace millrace::cli
