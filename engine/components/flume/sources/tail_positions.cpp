#include "engine/components/flume/sources/tail_positions.h"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "engine/api/basics.h"
#include "topo/diagnostics.h"
#include "topo/text.h"

namespace millrace::flume {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;
constexpr size_t kMaxFileBytes = 256 * kMiB;
constexpr std::string_view kOwnSuffix = ".millrace";

/// Throws for any other number, which the library would cast.
uint64_t unsigned_in(const Json& number) {
  return number.get_ref<const Json::number_unsigned_t&>();
}

/// Java writes one with the top bit set as a negative number.
uint64_t inode_in(const Json& number) {
  return number.is_number_integer() ? number.get<uint64_t>() : unsigned_in(number);
}

std::vector<TailPosition> positions_in(const Json& list) {
  std::vector<TailPosition> positions;
  for (const Json& entry : list.get_ref<const Json::array_t&>()) {
    positions.push_back(
        {inode_in(entry.at("inode")), entry.at("file"), {unsigned_in(entry.at("pos"))}});
    if (entry.contains("hash")) positions.back().mark.hash = unsigned_in(entry.at("hash"));
  }
  return positions;
}

Json as_json(const std::vector<TailPosition>& positions, bool with_hashes) {
  Json list = Json::array();
  for (const auto& [inode, path, mark] : positions) {
    list.push_back({{"inode", inode}, {"pos", mark.offset}, {"file", path}});
    if (with_hashes && mark.hash) list.back()["hash"] = *mark.hash;
  }
  return list;
}

std::string as_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Ours are whole if Flume's file is one that they were written with. Otherwise Flume or the
/// operator has changed it, and it keeps only the hashes of places that are still the same.
std::vector<TailPosition> reconcile(std::vector<TailPosition> flumes, uint64_t text_hash,
                                    const Json& own) {
  if (own.at("version") != kVersion) throw std::runtime_error("a later Millrace wrote its hashes");
  std::vector<TailPosition> ours = positions_in(own.at("files"));
  if (own.at("before") == text_hash || own.at("after") == text_hash) return ours;
  std::map<std::pair<uint64_t, uint64_t>, std::optional<uint64_t>> hashes;
  for (const TailPosition& position : ours)
    hashes[{position.inode, position.mark.offset}] = position.mark.hash;
  for (TailPosition& position : flumes)
    position.mark.hash = hashes[{position.inode, position.mark.offset}];
  return flumes;
}

}  // namespace

std::vector<TailPosition> TailPositions::load(std::vector<std::string>& problems) {
  const std::optional<std::string> text = read_whole_file(path_, kMaxFileBytes);
  if (!text) return {};
  if (struct stat status{}; stat(path_.c_str(), &status) == 0) written_at_ = modified_at(status);
  text_hash_ = hash_value(*text);
  const std::optional<std::string> own =
      read_whole_file(path_ + std::string(kOwnSuffix), kMaxFileBytes);
  std::vector<TailPosition> positions;
  try {
    if (!topo::trimmed(*text).empty()) positions = positions_in(Json::parse(*text));
    if (own) positions = reconcile(positions, text_hash_, Json::parse(*own));
  } catch (const Json::exception& error) {
    problems.push_back(
        fmt::format("the positions in {} are damaged, so files may be read again: {}",
                    topo::in_quotes(path_), error.what()));
  }
  return positions;
}

void TailPositions::save(std::vector<TailPosition> positions) {
  if (positions == saved_) return;
  const std::string text = as_text(as_json(positions, false));
  const uint64_t hash = hash_value(text);
  replace_file(path_ + std::string(kOwnSuffix), as_text({{"version", kVersion},
                                                         {"before", text_hash_},
                                                         {"after", hash},
                                                         {"files", as_json(positions, true)}}));
  replace_file(path_, text);
  text_hash_ = hash;
  saved_ = std::move(positions);
}

}  // namespace millrace::flume
