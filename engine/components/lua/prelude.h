#pragma once

#include <string_view>

namespace millrace::components::lua {

/// Lua that cuts the globals down to what scripts may use. Its arguments are the set of what is
/// allowed, Budget::enforce, and a function that prints one line.
std::string_view prelude();

}  // namespace millrace::components::lua
