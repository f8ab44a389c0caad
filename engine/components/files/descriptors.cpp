#include "engine/components/files/descriptors.h"

#include <unistd.h>

#include <charconv>
#include <system_error>

#include "engine/api/component.h"

namespace millrace::components {

std::optional<int> inherited_descriptor(std::string_view path, int dash) {
  if (path == "-") return dash;
  if (path == "/dev/stdin") return STDIN_FILENO;
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view directory : {"/dev/fd/", "/proc/self/fd/"}) {
    if (!path.starts_with(directory)) continue;
    const char* const end = path.data() + path.size();
    int fd = 0;
    const auto parsed = std::from_chars(path.data() + directory.size(), end, fd);
    if (parsed.ec == std::errc() && parsed.ptr == end) return fd;
  }
  return std::nullopt;
}

std::string describe_path(std::string_view path, std::string_view dash) {
  return path == "-" ? std::string(dash) : in_quotes(path);
}

std::string describe_errno(int error) { return std::generic_category().message(error); }

}  // namespace millrace::components
