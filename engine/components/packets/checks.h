// Rules that several of the packet components have.
#pragma once

#include <fmt/core.h>

#include "engine/api/component.h"

namespace millrace::components::packets {

/// Reports an error if the component has several tasks. `cause` is what forbids them.
inline void check_one_task(const Options& options, std::string_view cause, Diagnostics& found) {
  for (const std::string_view key : {"parallelism", "tasks"}) {
    if (!options.has(key) || options.integer(key) == 1) continue;
    found.error(options.where(key), fmt::format("{} needs a single task", cause),
                fmt::format("remove {}", in_quotes(key)));
    return;
  }
}

/// Reports each of `keys` that the user wrote without the option `needed`.
inline void check_needs(const Options& options, std::initializer_list<std::string_view> keys,
                        std::string_view needed, Diagnostics& found) {
  for (const std::string_view key : keys) {
    if (options.has(needed) || !options.is_explicit(key)) continue;
    found.error(options.where(key), fmt::format("`{}` needs `{}`", key, needed),
                fmt::format("add `{}`, or remove `{}`", needed, key));
  }
}

}  // namespace millrace::components::packets
