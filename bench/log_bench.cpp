// The file channel's log: sealing and checking commits in memory, and synced commits on the disk
// that holds TMPDIR.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <filesystem>

#include "engine/channel/file_channel.h"
#include "engine/channel/record.h"
#include "tests/engine/counting_collector.h"
#include "tests/engine/fake_task.h"

namespace millrace::channel {
namespace {

std::string line_payload() { return testing::FakeTuple::encode({Value(std::string(100, 'x'))}); }

void report(benchmark::State& state, size_t payload_bytes) {
  const int64_t tuples = state.iterations() * state.range(0);
  state.SetItemsProcessed(tuples);
  state.SetBytesProcessed(tuples * static_cast<int64_t>(payload_bytes));
}

struct CommitInMemory {
  Bytes build(int64_t records) {
    std::byte* const start = buffer.bytes().data();
    std::byte* end = start + kCommitHeaderBytes;
    for (int64_t i = 0; i < records; ++i) end = write_record(end, as_bytes(payload));
    CommitHeader header{.record_count = static_cast<uint32_t>(records),
                        .records_bytes = static_cast<uint32_t>(end - start - kCommitHeaderBytes)};
    return seal_commit(start, header, stored);
  }

  std::string payload = line_payload();
  Pages buffer{kChunkBytes, std::nullopt};
  State stored{.floor = {}, .fields = {"line"}, .readers = {{"words", {}}}, .notes = {{"at", "0"}}};
};

void encode_commit(benchmark::State& state) {
  CommitInMemory commit;
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(commit.build(state.range(0)));
  report(state, commit.payload.size());
}

void parse_commit(benchmark::State& state) {
  CommitInMemory commit;
  const Bytes bytes = commit.build(state.range(0));
  for ([[maybe_unused]] auto _ : state) {
    const auto header = parse_header(bytes, 0, 0);
    if (!header || !has_intact_body(*header, bytes) || !has_valid_records(*header, bytes, 1)) {
      state.SkipWithError("the commit does not read back");
      break;
    }
  }
  report(state, commit.payload.size());
}

/// Each iteration puts a batch, waits until it is acked, and consumes it.
void put_and_take(benchmark::State& state, Channel& channel) {
  testing::FakeContext context;
  context.add_input({"line"});
  testing::RecordingCollector out;
  testing::CountingCollector taken;
  const auto writer = channel.make_writer();
  const auto reader = channel.make_reader(0);
  writer->prepare(context, out);
  reader->open(context);
  const std::string payload = line_payload();
  const uint64_t root = 1;
  const Lineage lineage{.roots = reinterpret_cast<const std::byte*>(&root), .root_count = 1};
  uint64_t puts = 0;
  for ([[maybe_unused]] auto _ : state) {
    for (int64_t i = 0; i < state.range(0); ++i, ++puts) {
      writer->execute(Tuple(context.streams[0], 1, as_bytes(payload), lineage, 1), out);
    }
    writer->flush(out);
    for (uint64_t acked = taken.count; acked < puts;) {
      // Spinning could keep the kernel's I/O worker off this CPU.
      if (context.io().poll() == 0) context.io().sleep(std::chrono::milliseconds(1));
      reader->next(taken);
      while (acked < taken.count) reader->ack(acked++);
    }
    out.acked.clear();
  }
  context.io().shut_down();
  report(state, payload.size());
}

void synced_commit(benchmark::State& state) {
  const std::filesystem::path dir =
      std::filesystem::temp_directory_path() / ("millrace-log-bench-" + std::to_string(getpid()));
  const Setup setup{.name = "bench",
                    .options = Options(),
                    .fields = {"line"},
                    .readers = {"words"},
                    .numa_node = {}};
  put_and_take(state,
               *open_file_channel(setup, open_directory(dir, setup.name, {}),
                                  {.segment_bytes = 64 * kMiB, .capacity_bytes = 1024 * kMiB}));
  std::filesystem::remove_all(dir);
}

BENCHMARK(encode_commit)->Arg(1)->Arg(100)->Arg(1000);
BENCHMARK(parse_commit)->Arg(1)->Arg(100)->Arg(1000);
BENCHMARK(synced_commit)->Arg(1)->Arg(100)->Arg(1000)->UseRealTime()->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace millrace::channel
