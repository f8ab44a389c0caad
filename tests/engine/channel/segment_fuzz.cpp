// Recovers and reads a segment of arbitrary bytes: it opens, or it is refused with a FatalError.
#include <algorithm>

#include "engine/channel/file_channel.h"
#include "tests/engine/channel/simulated_disk.h"
#include "tests/engine/fake_task.h"

namespace millrace::channel {
namespace {

constexpr size_t kHeaderChecksumAt = 60;
constexpr size_t kSizesAt = 44;
constexpr size_t kBodyChecksumAt = 52;

/// Gets the input past the checksums, which a fuzzer cannot solve.
void repair_checksums(std::string& segment) {
  for (size_t offset = 0; offset < segment.size(); offset += kBlockBytes) {
    std::byte* const header = reinterpret_cast<std::byte*>(segment.data()) + offset;
    const size_t claimed = size_t{load<uint32_t>(header + kSizesAt)} +
                           load<uint32_t>(header + kSizesAt + sizeof(uint32_t));
    const size_t body_bytes = std::min(claimed, segment.size() - offset - kCommitHeaderBytes);
    store(header + kBodyChecksumAt, crc32c({header + kCommitHeaderBytes, body_bytes}));
    store(header + kHeaderChecksumAt, crc32c({header, kHeaderChecksumAt}));
  }
}

void read_everything(testing::SimulatedDisk& disk) {
  const Setup setup{.name = "journal",
                    .options = Options(),
                    .fields = {"text"},
                    .readers = {"ahead", "behind"},
                    .numa_node = {}};
  const std::unique_ptr<Channel> channel = open_file_channel(
      setup, disk.directory(),
      {.segment_bytes = 64 * kKiB, .capacity_bytes = kMiB, .chunk_bytes = 2 * kBlockBytes});
  testing::FakeContext context(disk);
  context.tracked = false;
  testing::RecordingSpoutCollector out;
  const std::unique_ptr<Spout> reader = channel->make_reader(1);
  reader->open(context);
  while (reader->next(out) == Next::more || disk.poll() != 0) {
  }
}

}  // namespace
}  // namespace millrace::channel

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace millrace;
  if (size < channel::kCommitHeaderBytes) return 0;
  std::string segment(reinterpret_cast<const char*>(data), size);
  segment.resize(round_up(size, channel::kBlockBytes));
  channel::repair_checksums(segment);
  const auto salt = load<uint64_t>(as_bytes(segment).data() + 8);
  testing::SimulatedDisk disk;
  disk.set_contents(channel::SegmentName({channel::kFirstSegment, salt}).c_str(), segment);
  try {
    channel::read_everything(disk);
  } catch (const FatalError&) {
    return 0;
  }
  return 0;
}
