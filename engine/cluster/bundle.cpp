#include "engine/cluster/bundle.h"

#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "engine/base/files.h"
#include "engine/cluster/fleet.h"
#include "engine/cluster/records.h"
#include "engine/components/stored.h"
#include "topo/text.h"

namespace millrace::cluster {
namespace {

namespace fs = std::filesystem;
using components::put;

constexpr std::string_view kMagic = "MRBN";
constexpr uint8_t kVersion = 1;
constexpr size_t kMaxPathBytes = 1024;
constexpr auto kTimeToBeNamed = std::chrono::minutes(10);
constexpr size_t kMaxPartsInEtcd = 1024 * kMiB / Etcd::kMaxValueBytes;

void require_inside(const std::string& path) {
  const auto is_plain = [](const std::string& name) {
    return !name.empty() && name != "." && name != "..";
  };
  if (path.size() <= kMaxPathBytes && path.find('\0') == std::string::npos &&
      std::ranges::all_of(topo::split(path, '/'), is_plain))
    return;
  throw std::runtime_error(fmt::format(
      "the bundle's file {} would be outside its folder, or has a name of over 1,024 bytes",
      in_quotes(path)));
}

void require_fit(size_t bytes, size_t files) {
  if (bytes > Bundle::kMaxBytes || files > Bundle::kMaxFiles)
    throw std::runtime_error("a bundle may have 128 MiB in 10,000 files");
}

void put_text(std::string& to, std::string_view text) {
  put(to, static_cast<uint32_t>(text.size()));
  to += text;
}

std::string key_of(const std::string& digest, size_t part) {
  return fmt::format("{}{}/{:04}", kBundleKeys, digest, part);
}

/// Sources know a file by its time too, so that depends on its bytes alone.
timespec time_for(std::string_view bytes) {
  constexpr time_t kYear2000 = 946'684'800;
  return {kYear2000 + std::stol(digest_of(bytes).substr(0, 7), nullptr, 16), 0};
}

/// Once etcd is full it takes no checkpoint, and no kill. A bundle's last part is not counted.
void require_room(Etcd& etcd, const std::string& digest, size_t bytes) {
  size_t parts = bytes / Etcd::kMaxValueBytes;
  if (parts == 0) return;
  const Answer stored = etcd.commit(Transaction().list_under(kBundleKeys));
  for (const Entry& entry : stored.entries) {
    if (!entry.key.ends_with("/0000") && entry.key.find(digest) == std::string::npos) ++parts;
  }
  if (parts > kMaxPartsInEtcd)
    throw Refusal(
        "the plug-ins and resources of all topologies would be over 1 GiB; kill one, or keep large "
        "files on the hosts");
}

/// With no sync, since whatever is read is checked first.
void put_in_place(const fs::path& path, std::string_view bytes, bool is_executable) {
  fs::create_directories(path.parent_path());
  const std::string draft = path.parent_path() / ('.' + random_secret());
  const FileDescriptor file(
      open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_executable ? 0700 : 0600));
  if (!file.is_open()) throw_file_error("create", draft);
  write_at(file, draft, 0, bytes);
  const timespec time = time_for(bytes);
  const std::array<timespec, 2> times{time, time};
  futimens(file.get(), times.data());
  fs::rename(draft, path);
}

}  // namespace

Bundle Bundle::decode(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) throw std::runtime_error("it is no bundle");
  components::Stored in(bytes.substr(kMagic.size()));
  in.take_version(kVersion);
  Bundle bundle{std::string(in.take_text())};
  while (!in.is_at_end()) {
    require_fit(bytes.size(), bundle.files.size() + 1);
    bundle.files.push_back(
        {std::string(in.take_text()), std::string(in.take_text()), in.take_flag()});
    require_inside(bundle.files.back().path);
  }
  return bundle;
}

std::string Bundle::encode() const {
  std::string bytes(kMagic);
  put(bytes, kVersion);
  put_text(bytes, application);
  for (const File& file : files) {
    require_inside(file.path);
    put_text(bytes, file.path);
    put_text(bytes, file.bytes);
    put(bytes, static_cast<uint8_t>(file.is_executable ? 1 : 0));
  }
  require_fit(bytes.size(), files.size());
  return bytes;
}

std::string digest_of(std::string_view bytes) {
  std::string sum(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(sum.data()));
  return absl::BytesToHexString(sum);
}

void upload_bundle(Etcd& etcd, std::string_view bytes) {
  const std::string digest = digest_of(bytes);
  require_room(etcd, digest, bytes.size());
  for (size_t part = 0; part * Etcd::kMaxValueBytes < bytes.size(); ++part) {
    const std::string piece(bytes.substr(part * Etcd::kMaxValueBytes, Etcd::kMaxValueBytes));
    if (etcd.get(key_of(digest, part)) != piece)
      etcd.commit(Transaction().put(key_of(digest, part), piece));
  }
}

std::optional<std::string> BundleCache::read(const std::string& digest) const {
  if (!is_cluster_name(digest)) throw std::runtime_error("a bundle has no valid digest");
  std::optional<std::string> bytes =
      read_whole_file(fmt::format("{}/{}/bundle", root_, digest), Bundle::kMaxBytes);
  return bytes && digest_of(*bytes) == digest ? std::move(bytes) : std::nullopt;
}

std::string BundleCache::add(std::string_view bytes) const {
  std::string digest = digest_of(bytes);
  put_in_place(fs::path(root_) / digest / "bundle", bytes, false);
  return digest;
}

void BundleCache::fetch(const std::string& digest, Etcd& etcd) const {
  if (read(digest)) return;
  std::string bytes;
  for (size_t part = 0;
       bytes.size() == part * Etcd::kMaxValueBytes && bytes.size() < Bundle::kMaxBytes; ++part)
    bytes += etcd.get(key_of(digest, part)).value_or("");
  if (digest_of(bytes) != digest)
    throw std::runtime_error(
        "etcd's copy of the topology's files does not match its hash; submit it again, with "
        "--replace");
  add(bytes);
}

BundleCache::Unpacked BundleCache::unpack(const std::string& digest) const {
  const std::optional<std::string> bytes = read(digest);
  if (!bytes)
    throw std::runtime_error("this host's copy of the topology's files does not match its hash");
  Bundle bundle = Bundle::decode(*bytes);
  const fs::path directory = fs::path(root_) / digest / "files";
  fs::create_directories(directory);
  for (const Bundle::File& file : bundle.files) {
    if (read_whole_file(directory / file.path, Bundle::kMaxBytes) != file.bytes)
      put_in_place(directory / file.path, file.bytes, file.is_executable);
  }
  return {std::move(bundle.application), directory.lexically_normal()};
}

void BundleCache::keep_only(const std::set<std::string>& digests) const {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(root_, ignored)) {
    if (!digests.contains(entry.path().filename()) &&
        fs::file_time_type::clock::now() - entry.last_write_time(ignored) > kTimeToBeNamed)
      fs::remove_all(entry.path(), ignored);
  }
}

}  // namespace millrace::cluster
