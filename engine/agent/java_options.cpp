#include "engine/agent/java_options.h"

#include <fmt/format.h>
#include <unistd.h>

#include <charconv>

#include "engine/components/flume/base/child.h"
#include "engine/components/flume/text/date_pattern.h"
#include "topo/text.h"

namespace millrace::agent {
namespace {

std::optional<uint64_t> parse_heap(std::string_view text) {
  uint32_t small = 0;
  uint64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || number == 0 || end - stop > 1) return std::nullopt;
  if (stop == end) return number;
  const size_t unit = std::string_view("kmgt").find(topo::lowered({stop, end}));
  if (unit == std::string_view::npos ||
      std::from_chars(text.data(), end, small).ec != std::errc() || (unit == 3 && small > 1024))
    return std::nullopt;
  return number << (10 * (unit + 1));
}

void set_time_zone(std::string name, topo::Diagnostics& diagnostics) {
  const std::string written = name;
  for (int hours = -12; hours <= 14; ++hours) {
    for (const char* const form :
         {"GMT{:+}", "GMT{:+03}", "GMT{:+}:00", "GMT{:+03}:00", "GMT{:+03}00"}) {
      // The system's database has the opposite sign.
      if (written == fmt::format(fmt::runtime(form), hours))
        name = fmt::format("Etc/GMT{:+}", -hours);
    }
  }
  if (flume::find_time_zone(name)) {
    setenv("TZ", name.c_str(), 1);
  } else {
    diagnostics.error({}, "-Duser.timezone cannot be " + topo::in_quotes(written),
                      "write one such as Asia/Kolkata or GMT+8");
  }
}

bool is_read(std::string_view property) {
  return property.starts_with("flume.monitoring.") || property.starts_with("flume.ssl.") ||
         property.starts_with("javax.net.ssl.") || property == "propertiesImplementation" ||
         property == "user.home" || property == "user.timezone" || property == "HADOOP_USER_NAME" ||
         property == "java.security.auth.login.config";
}

}  // namespace

std::vector<std::string> source_environment(const std::string& directory) {
  const std::string script = directory + "/flume-env.sh";
  if (access(script.c_str(), F_OK) != 0) return {};
  std::string variables;
  try {
    variables = flume::output_of(
        {"bash", "-c", R"(source "$1" >&2; export JAVA_OPTS; exec env -0)", "bash", script});
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", script, error.what()));
  }
  for (const std::string& variable : topo::split(variables, '\0')) {
    const size_t equals = variable.find('=');
    if (equals != std::string::npos)
      setenv(variable.substr(0, equals).c_str(), &variable[equals + 1], 1);
  }
  const char* const options = std::getenv("JAVA_OPTS");
  return topo::words_of(options == nullptr ? "" : options);
}

void apply_java_options(const std::vector<std::string>& options, topo::flume::Settings& settings,
                        topo::Diagnostics& diagnostics) {
  std::vector<std::string> unused;
  std::vector<std::string> unread;
  for (const std::string& option : options) {
    if (option.starts_with("-D")) {
      const size_t equals = std::min(option.find('='), option.size());
      const std::string name = option.substr(2, equals - 2);
      const std::string& value = settings.system_properties[name] =
          option.substr(std::min(equals + 1, option.size()));
      if (name == "user.timezone") set_time_zone(value, diagnostics);
      if (!is_read(name)) unread.push_back(name);
    } else if (!option.starts_with("-Xmx")) {
      unused.push_back(option);
    } else if (const std::optional<uint64_t> bytes =
                   parse_heap(std::string_view(option).substr(4))) {
      settings.heap_bytes = *bytes;
    } else {
      diagnostics.error({}, topo::in_quotes(option) + " is no size", "write one such as -Xmx512m");
    }
  }
  if (!unused.empty())
    diagnostics.note(
        {}, fmt::format("there is no Java, so these have no effect: {}", fmt::join(unused, " ")));
  if (!unread.empty())
    diagnostics.note(
        {}, fmt::format("these only give ${{sys:NAME}} its value: {}", fmt::join(unread, " ")));
}

}  // namespace millrace::agent
