#include "engine/cluster/error_book.h"

#include <filesystem>
#include <utility>

#include "engine/base/files.h"
#include "engine/cluster/json.h"
#include "engine/cluster/process.h"

namespace millrace::cluster {
namespace {

constexpr size_t kMaxErrorBytes = 2000;

Json components_in(const std::string& path, const std::string& id) try {
  const Json all = parse_json(read_whole_file(path, 16 * kMiB).value_or(""));
  return all.value("id", "") == id ? all.at("components") : Json::object();
} catch (const std::exception&) {
  return Json::object();
}

}  // namespace

void ErrorBook::add(const std::string& component, const std::string& error) {
  const std::scoped_lock lock(mutex_);
  news_[component] = {seconds_since_1970(), error.substr(0, kMaxErrorBytes)};
}

void ErrorBook::write_if_due() {
  if (Clock::now() >= write_at_) write();
}

void ErrorBook::write() try {
  std::unique_lock lock(mutex_);
  const auto news = std::exchange(news_, {});
  lock.unlock();
  if (news.empty()) return;
  write_at_ = Clock::now() + std::chrono::milliseconds(500);
  Json components = components_in(path_, id_);
  for (const auto& [component, last] : news)
    components[component] = {{"time", last.first}, {"error", last.second}};
  const std::string draft = path_ + ".new";
  std::filesystem::remove(draft);
  write_at(open_log(draft), draft, 0, text_of({{"id", id_}, {"components", components}}));
  std::filesystem::rename(draft, path_);
} catch (const std::system_error& error) {
  logging::warn_once("error book", error.what());
}

}  // namespace millrace::cluster
