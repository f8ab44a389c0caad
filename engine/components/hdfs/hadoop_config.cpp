#include "engine/components/hdfs/hadoop_config.h"

#include <expat.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "alloc/bytes.h"
#include "engine/base/files.h"
#include "engine/components/remote/shared_library.h"
#include "topo/text.h"

namespace millrace::hdfs {
namespace {

constexpr size_t kMaxFileBytes = 4 * kMiB;
constexpr int kMaxIncludeDepth = 8;
constexpr size_t kMaxFiles = 64;
constexpr int kMaxReplacements = 20;  // Hadoop's own.

struct Expat {
  remote::SharedLibrary library{"libexpat.so.1", "libexpat1"};
  MILLRACE_FUNCTION(XML_, ParserCreate);
  MILLRACE_FUNCTION(XML_, ParserFree);
  MILLRACE_FUNCTION(XML_, SetUserData);
  MILLRACE_FUNCTION(XML_, SetElementHandler);
  MILLRACE_FUNCTION(XML_, SetCharacterDataHandler);
  MILLRACE_FUNCTION(XML_, Parse);
  MILLRACE_FUNCTION(XML_, GetErrorCode);
  MILLRACE_FUNCTION(XML_, ErrorString);
// Debian 12's Expat lacks the function that replaces it.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  MILLRACE_FUNCTION(XML_, GetCurrentLineNumber);
#pragma GCC diagnostic pop
};

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

class HadoopConfig::Parser {
 public:
  /// A property's parts by name, or else the `href` of an include.
  using Item = std::map<std::string, std::string, std::less<>>;

  static std::vector<Item> read(std::string_view xml, const std::string& path) {
    static const Expat kExpat;
    const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> expat(
        kExpat.ParserCreate(nullptr), kExpat.ParserFree);
    Parser parser;
    kExpat.SetUserData(expat.get(), &parser);
    kExpat.SetElementHandler(expat.get(), on_start, on_end);
    kExpat.SetCharacterDataHandler(expat.get(), [](void* self, const char* text, int size) {
      static_cast<Parser*>(self)->text_.append(text, static_cast<size_t>(size));
    });
    if (kExpat.Parse(expat.get(), xml.data(), static_cast<int>(xml.size()), 1) != XML_STATUS_OK) {
      throw std::runtime_error(fmt::format("{}:{}: {}", path,
                                           kExpat.GetCurrentLineNumber(expat.get()),
                                           kExpat.ErrorString(kExpat.GetErrorCode(expat.get()))));
    }
    return std::move(parser.items_);
  }

 private:
  static void on_start(void* self, const char* element, const char** attributes) {
    Parser& parser = *static_cast<Parser*>(self);
    const std::string_view name = element;
    parser.text_.clear();
    if (name.ends_with(":fallback") && !parser.items_.empty()) {
      parser.items_.back()["optional"];
      ++parser.fallback_depth_;
    }
    if (name != "property" && !name.ends_with(":include")) return;
    Item& item = parser.items_.emplace_back();
    if (parser.fallback_depth_ > 0) item["fallback"];
    for (; *attributes != nullptr; attributes += 2) item[attributes[0]] = attributes[1];
  }
  static void on_end(void* self, const char* element) {
    Parser& parser = *static_cast<Parser*>(self);
    const std::string_view name = element;
    if (name.ends_with(":fallback") && parser.fallback_depth_ > 0) --parser.fallback_depth_;
    if ((name == "name" || name == "value" || name == "final") && !parser.items_.empty())
      parser.items_.back()[element] = topo::trimmed(parser.text_);
    parser.text_.clear();
  }

  std::vector<Item> items_;
  std::string text_;
  int fallback_depth_ = 0;
};

std::string HadoopConfig::usual_directory() {
  if (!variable("HADOOP_CONF_DIR").empty()) return variable("HADOOP_CONF_DIR");
  if (!variable("HADOOP_HOME").empty()) return variable("HADOOP_HOME") + "/etc/hadoop";
  std::error_code ignored;
  return std::filesystem::is_directory("/etc/hadoop/conf", ignored) ? "/etc/hadoop/conf" : "";
}

HadoopConfig HadoopConfig::in_directory(const std::string& directory) {
  HadoopConfig config;
  for (const char* const name : {"/core-site.xml", "/hdfs-site.xml", "/ssl-client.xml"}) {
    const std::string path = directory + name;
    if (const auto xml = read_whole_file(path, kMaxFileBytes)) config.add(*xml, path);
  }
  return config;
}

void HadoopConfig::add(std::string_view xml, const std::string& path, int depth) {
  if (depth > kMaxIncludeDepth || ++files_ > kMaxFiles)
    throw std::runtime_error(path + ": includes go over 8 deep, or to over 64 files");
  bool was_found = false;  // The last include, whose fallback then counts for nothing.
  for (Parser::Item& item : Parser::read(xml, path)) {
    if (was_found && item.contains("fallback")) continue;
    if (item.contains("href") && !path.empty()) {
      const std::string& href = item["href"];
      const std::string other = std::filesystem::path(path).parent_path() /
                                href.substr(href.starts_with("file:") ? 5 : 0);
      const std::optional<std::string> text = read_whole_file(other, kMaxFileBytes);
      if (!text && !item.contains("optional"))
        throw std::runtime_error(
            fmt::format("{}: it includes '{}', which is missing", path, other));
      was_found = text.has_value();
      if (text) add(*text, other, depth + 1);
    } else if (const std::string& name = item["name"]; !final_names_.contains(name)) {
      values_[name] = item["value"];
      if (item["final"] == "true") final_names_.insert(name);
    }
  }
}

std::optional<std::string> HadoopConfig::find(const std::string& name) const {
  const auto found = values_.find(name);
  std::string text = found == values_.end() ? "" : found->second;
  for (int round = 0; round < kMaxReplacements; ++round) {
    const size_t start = text.find("${");
    const size_t end = text.find('}', start);
    if (end == std::string::npos) break;
    const std::string other = text.substr(start + 2, end - start - 2);
    std::string value;
    if (other.starts_with("env.")) {
      const size_t dash = other.find('-');
      value = variable(other.substr(4, std::min(other.find(':'), dash) - 4).c_str());
      if (value.empty() && dash != std::string::npos) value = other.substr(dash + 1);
    } else if (values_.contains(other)) {
      value = values_.at(other);
    } else {
      break;
    }
    text.replace(start, end + 1 - start, value);
  }
  return text.empty() ? std::nullopt : std::optional(text);
}

}  // namespace millrace::hdfs
