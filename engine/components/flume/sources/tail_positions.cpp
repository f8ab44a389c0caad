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

TailPosition position_in(const Json& entry) {
  TailPosition position{
      inode_in(entry.at("inode")), entry.at("file"), {unsigned_in(entry.at("pos"))}};
  if (entry.contains("hash")) position.mark.hash = unsigned_in(entry.at("hash"));
  return position;
}

/// An entry that makes no sense is left out, and `damage` says why.
std::vector<TailPosition> positions_in(const Json& list, std::string& damage) {
  std::vector<TailPosition> positions;
  for (const Json& entry : list.get_ref<const Json::array_t&>()) {
    try {
      positions.push_back(position_in(entry));
    } catch (const Json::exception& error) {
      damage = error.what();
    }
  }
  return positions;
}

/// Nothing if it is no list at all.
std::optional<std::vector<TailPosition>> flumes_positions(const std::string& text,
                                                          std::string& damage) try {
  // Flume leaves it empty if it dies while it writes, and so does an operator who starts afresh.
  if (!topo::trimmed(text).empty()) return positions_in(Json::parse(text), damage);
  damage = "the file is empty";
  return std::vector<TailPosition>();
} catch (const Json::exception& error) {
  damage = error.what();
  return std::nullopt;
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

/// Ours stand if Flume's file is unreadable, or one that they were written with. Otherwise Flume or
/// the operator has changed it, and it keeps only the hashes of places that are still the same.
std::vector<TailPosition> reconcile(std::optional<std::vector<TailPosition>> flumes,
                                    uint64_t text_hash, const Json& own, std::string& damage) {
  if (own.at("version") != kVersion) throw std::runtime_error("a later Millrace wrote its hashes");
  std::vector<TailPosition> ours = positions_in(own.at("files"), damage);
  if (!flumes || own.at("before") == text_hash || own.at("after") == text_hash) return ours;
  std::map<std::pair<uint64_t, uint64_t>, std::optional<uint64_t>> hashes;
  for (const TailPosition& position : ours)
    hashes[{position.inode, position.mark.offset}] = position.mark.hash;
  for (TailPosition& position : *flumes)
    position.mark.hash = hashes[{position.inode, position.mark.offset}];
  return std::move(*flumes);
}

}  // namespace

std::vector<TailPosition> TailPositions::load(std::vector<std::string>& problems) {
  const std::optional<std::string> text = read_whole_file(path_, kMaxFileBytes);
  if (!text) {
    earlier_groups_.emplace();
    return {};
  }
  if (struct stat status{}; stat(path_.c_str(), &status) == 0) written_at_ = modified_at(status);
  text_hash_ = hash_value(*text);
  const std::optional<std::string> own =
      read_whole_file(path_ + std::string(kOwnSuffix), kMaxFileBytes);
  std::string damage;
  std::optional<std::vector<TailPosition>> positions = flumes_positions(*text, damage);
  try {
    if (own) {
      const Json json = Json::parse(*own);
      positions = reconcile(positions, text_hash_, json, damage);
      if (damage.empty() && json.contains("groups"))
        earlier_groups_ = json.at("groups").get<std::set<std::string>>();
    }
  } catch (const Json::exception& error) {
    damage = error.what();
  }
  if (!damage.empty()) {
    problems.push_back(
        fmt::format("the positions in {} are damaged, so files may be read again: {}",
                    topo::in_quotes(path_), damage));
  }
  return std::move(positions).value_or(std::vector<TailPosition>());
}

void TailPositions::save(std::vector<TailPosition> positions,
                         const std::vector<std::string>& groups) {
  if (positions == saved_) return;
  const std::string text = as_text(as_json(positions, false));
  const uint64_t hash = hash_value(text);
  replace_file(path_ + std::string(kOwnSuffix), as_text({{"version", kVersion},
                                                         {"before", text_hash_},
                                                         {"after", hash},
                                                         {"groups", groups},
                                                         {"files", as_json(positions, true)}}));
  replace_file(path_, text);
  text_hash_ = hash;
  saved_ = std::move(positions);
}

}  // namespace millrace::flume
