// What `lines` and `write` share about paths and system errors.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace millrace::components {

/// The descriptor that `path` stands for: `dash` for -, 0 for /dev/stdin, N for /dev/fd/N, and so
/// on. It must be used as it is: opening it again loses its position, and may hang or be denied.
std::optional<int> inherited_descriptor(std::string_view path, int dash);

/// The path in quotes, or `dash` for -.
std::string describe_path(std::string_view path, std::string_view dash);

std::string describe_errno(int error);

}  // namespace millrace::components
