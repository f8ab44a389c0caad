// Messages for the operator, on standard error. Never called on the steady data path.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace millrace::logging {

enum class Level : uint8_t { debug, info, warning, error };

void debug(std::string_view message);
void info(std::string_view message);
void warn(std::string_view message);
/// Why a run has failed, and how else it has ended. Unless the log is JSON, these have no prefix.
void error(std::string_view message);
void tell(std::string_view message);

/// From now on each line starts with the time, in UTC.
void stamp_times();
/// Each line is then an object, with `time`, `level`, `pid` and `message`.
void use_json(bool is_wanted);
/// Lines are appended to this file too.
void copy_to(int fd);

/// In any letter case, and by Log4j's names too.
std::optional<Level> level_named(std::string_view name);
std::string_view name_of(Level level);
Level level();
void set_level(Level level);
/// Nothing goes back to the level that was set.
void override_level(std::optional<Level> level);

/// Warns only the first time that this process meets `topic`.
void warn_once(std::string_view topic, std::string_view message);

/// Hands what warn_once would print to `relay`, so that the nodes of one run warn once between
/// them.
void relay_warnings(std::function<void(std::string_view topic, std::string_view message)> relay);

}  // namespace millrace::logging
