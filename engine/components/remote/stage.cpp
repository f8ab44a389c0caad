#include "engine/components/remote/stage.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <isa-l/crc.h>

#include "engine/api/error.h"
#include "engine/base/files.h"
#include "engine/components/stored.h"

namespace millrace::remote {
namespace {

using components::put;
using components::Stored;

constexpr uint8_t kVersion = 1;
constexpr size_t kBlockHeaderBytes = 2 * sizeof(uint32_t);

uint32_t checksum_of(std::string_view bytes) {
  return crc32_gzip_refl(0, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

}  // namespace

void append_record(Bytes payload, std::string& to) {
  put(to, static_cast<uint32_t>(payload.size()));
  to += as_text(payload);
}

bool split_records(std::string_view records, std::vector<Bytes>& payloads) try {
  payloads.clear();
  for (Stored in(records); !in.is_at_end();) {
    payloads.push_back(as_bytes(in.take_text()));
    if (!validate_payload(payloads.back())) return false;
  }
  return true;
} catch (const std::runtime_error&) {
  return false;
}

Stage Stage::in_note(std::string_view note) {
  Stored in(note);
  in.take_version(kVersion);
  Stage stage{in.take<int64_t>(), in.take<int64_t>(), in.take<uint64_t>()};
  if (!in.is_at_end()) stage.layout = in.take<uint64_t>();
  in.end();
  return stage;
}

std::string Stage::note() const {
  std::string text;
  put(text, kVersion);
  put(text, writer);
  put(text, bytes == 0 ? 0 : token);  // So that an idle topology's checkpoints do not differ.
  put(text, bytes);
  if (layout != 0) put(text, layout);
  return text;
}

std::string Stage::prefix_of(std::string_view component, uint32_t task) {
  return fmt::format("{}@{}@", component, task);
}

std::string Stage::file_name(std::string_view component, uint32_t task) const {
  return fmt::format("{}{:016x}.stage", prefix_of(component, task), token);
}

std::pair<std::string, uint64_t> Stage::file_in_note(std::string_view component, uint32_t task,
                                                     std::string_view note) {
  const Stage stage = in_note(note);
  return {stage.file_name(component, task), stage.bytes};
}

std::string Stage::block_of(std::string_view records) {
  std::string block;
  put(block, static_cast<uint32_t>(records.size()));
  put(block, checksum_of(records));
  return block.append(records);
}

void Stage::read(const std::function<void(std::span<const Bytes>)>& visit) const {
  const auto require = [&](bool is_sound) {
    if (!is_sound)
      throw FatalError({path}, "it is damaged", "restore it, or add --fresh to start over");
  };
  const FileDescriptor file = open_file(path, O_RDONLY);
  std::string block;
  std::vector<Bytes> payloads;
  for (uint64_t at = 0; at < bytes; at += kBlockHeaderBytes + block.size()) {
    read_at(file, path, at, kBlockHeaderBytes, block);
    require(block.size() == kBlockHeaderBytes);
    Stored header(block);
    const auto size = header.take<uint32_t>();
    const auto checksum = header.take<uint32_t>();
    require(at + kBlockHeaderBytes + size <= bytes);
    read_at(file, path, at + kBlockHeaderBytes, size, block);
    require(block.size() == size && checksum_of(block) == checksum &&
            split_records(block, payloads));
    visit(payloads);
  }
}

}  // namespace millrace::remote
