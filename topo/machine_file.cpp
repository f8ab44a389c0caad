#include "topo/machine_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <hwloc.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <stdexcept>
#include <system_error>

#include "topo/diagnostics.h"
#include "topo/paths.h"
#include "topo/source_text.h"
#include "topo/text.h"

namespace millrace::topo {
namespace {

constexpr size_t kMaxXmlBytes = 16 << 20;
constexpr unsigned kMostLoadSeconds = 30;
constexpr std::string_view kWriteAnew = "write one on that host with 'lstopo --whole-io FILE.xml'";

[[noreturn]] void refuse(const std::string& path, std::string_view problem,
                         std::string_view remedy = kWriteAnew) {
  throw std::runtime_error(fmt::format("machine file {} {}; {}", in_quotes(path), problem, remedy));
}

std::string read_bytes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 1 << 16> chunk{};
  while (file && bytes.size() <= kMaxXmlBytes) {
    file.read(chunk.data(), chunk.size());
    bytes.append(chunk.data(), static_cast<size_t>(file.gcount()));
  }
  if (bytes.size() > kMaxXmlBytes) {
    refuse(path, fmt::format("is larger than {} MiB", kMaxXmlBytes >> 20));
  }
  if (file.eof()) return bytes;
  const int error = errno;
  if (error == ENOENT) refuse(path, "does not exist", suggest_path(path));
  refuse(path, "cannot be read: " + std::generic_category().message(error));
}

/// The root element without comments. Unless its libxml2 plug-in is installed, hwloc reads only XML
/// that is laid out as it writes it.
std::string root_element(const std::string& path, std::string_view text) {
  std::string bare;
  for (size_t start = 0; (start = text.find("<!--")) != std::string_view::npos;) {
    bare += text.substr(0, start);
    const size_t end = text.find("-->", start);
    text = end == std::string_view::npos ? "" : text.substr(end + 3);
  }
  bare += text;
  if (trimmed(bare).empty()) refuse(path, "is empty");
  const size_t start = bare.find("<topology");
  if (start == std::string::npos) refuse(path, "is not hwloc's XML, as it has no <topology>");
  if (bare.find("</topology>", start) == std::string::npos) {
    refuse(path, "is cut short, as it has no </topology>", "copy all of what lstopo wrote");
  }
  return bare.substr(start);
}

bool load(const std::string& xml, hwloc_topology* topology) {
  return hwloc_topology_set_xmlbuffer(topology, xml.c_str(), static_cast<int>(xml.size() + 1)) ==
             0 &&
         hwloc_topology_load(topology) == 0;
}

/// hwloc trusts its files, and one that lacks an attribute can crash it. So a child tries first.
bool loads_in_a_child(const std::string& xml, hwloc_topology* topology) {
  const auto earlier = std::signal(SIGCHLD, SIG_DFL);  // Ignored, it would hide the status.
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);
    // A crash here is an answer, and nothing for a handler to report.
    std::signal(SIGSEGV, SIG_DFL);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    alarm(kMostLoadSeconds);
    _exit(load(xml, topology) ? 0 : 1);
  }
  int status = 0;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  std::signal(SIGCHLD, earlier);
  return status == 0;
}

}  // namespace

void load_machine_file(const std::string& path, hwloc_topology* topology) {
  Diagnostics diagnostics;
  const std::optional<std::string> text = decode_text(read_bytes(path), path, diagnostics);
  if (!text) {
    const Diagnostic fault = diagnostics.all().front();
    refuse(path, fmt::format("is not text: line {}: {}", fault.where.line, fault.problem),
           fmt::format("unpack it if it is compressed, or {}", kWriteAnew));
  }
  const std::string xml = root_element(path, *text);
  if (loads_in_a_child(xml, topology) && load(xml, topology)) return;
  if (xml.starts_with("<topology version=\"3")) {
    refuse(path, "is from hwloc 3", "write one with 'lstopo --export-xml-flags v2 FILE.xml'");
  }
  refuse(path, "is damaged, or was rewritten in a form that hwloc does not read");
}

}  // namespace millrace::topo
