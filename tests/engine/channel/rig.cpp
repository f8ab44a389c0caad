#include "tests/engine/channel/rig.h"
#include "net/reactor.h"

#include <cstdlib>

namespace millrace::testing {

channel::Setup setup_for(Texts readers) {
  return {.name = "journal",
          .options = Options({"job.yaml", 7}),
          .fields = {"text"},
          .readers = std::move(readers),
          .numa_node = {}};
}

std::unique_ptr<channel::Channel> open_built_in(std::string_view type, channel::Setup setup,
                                                const std::filesystem::path& dir) {
  if (!setup.options.has("capacity")) setup.options.set("capacity", int64_t{1024 * kMiB});
  if (!setup.options.has("segment_size")) setup.options.set("segment_size", int64_t{kMiB});
  setup.options.set("dir", dir.string());
  for (const channel::ChannelType& known : channel::built_in_channels()) {
    if (known.spec.type == type) return known.open(setup);
  }
  throw std::out_of_range("no such channel");
}

Texts numbered(size_t count, size_t bytes, size_t first) {
  Texts texts;
  for (size_t i = first; i < first + count; ++i) {
    texts.push_back(std::to_string(i) + std::string(bytes, static_cast<char>('a' + i % 26)));
  }
  return texts;
}

channel::Disks disks_on(SimulatedDisk& disk, size_t directories, std::string_view secret) {
  channel::Disks disks{"journal"};
  for (size_t i = 0; i < directories; ++i) disks.data.push_back(disk.directory(i));
  if (!secret.empty()) disks.keys.add_active(secret);
  return disks;
}

std::string fatal_error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const FatalError& error) {
    return error.what();
  }
  return "no error";
}

TemporaryDirectory::TemporaryDirectory() {
  std::string pattern = std::filesystem::temp_directory_path() / "millrace-channel-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path = pattern;
}

Rig::Rig(std::unique_ptr<channel::Channel> opened, bool tracked) : channel(std::move(opened)) {
  start(tracked);
}

Rig::Rig(net::Reactor& io, std::unique_ptr<channel::Channel> opened, bool tracked)
    : context(io), channel(std::move(opened)) {
  start(tracked);
}

Rig::Rig(SimulatedDisk& disk, const channel::Setup& setup, const channel::LogLimits& limits,
         bool tracked)
    : Rig(disk, channel::open_file_channel(setup, disk.directory(), limits), tracked) {}

Rig::Rig(SimulatedDisk& disk, channel::Disks disks, const channel::Setup& setup,
         const channel::LogLimits& limits, bool tracked)
    : Rig(disk, channel::open_file_channel(setup, std::move(disks), limits), tracked) {}

void Rig::start(bool tracked) {
  context.tracked = tracked;
  context.add_input({"text"});
  writer = channel->make_writer();
  // The writer starts after one reader and before the others, as it may in any order.
  const size_t count = channel->history().consumed.size();
  for (size_t i = 0; i < count; ++i) readers.push_back(channel->make_reader(i));
  if (count > 1) readers.front()->open(context);
  writer->prepare(context, out);
  for (size_t i = count > 1 ? 1 : 0; i < count; ++i) readers[i]->open(context);
}

void Rig::put(std::string_view text) {
  writer->execute(FakeTuple(context.streams.front(), {Value(text)}, puts++), out);
}

void Rig::put_all(const Texts& texts, size_t per_turn) {
  for (size_t i = 0; i < texts.size(); ++i) {
    wait([&] { return !context.paused; });
    put(texts[i]);
    if ((i + 1) % per_turn != 0 && i + 1 != texts.size()) continue;
    flush();
    wait([&] { return out.acked.size() == puts; });
  }
}

std::vector<Emitted> Rig::take(size_t reader, size_t at_most) {
  RecordingSpoutCollector collector;
  collector.capacity = at_most;
  last_next = readers[reader]->next(collector);
  return std::move(collector.emitted);
}

size_t Rig::consume_some(size_t reader, size_t at_most, Texts& into) {
  const std::vector<Emitted> taken = take(reader, at_most);
  for (const Emitted& tuple : taken) {
    into.push_back(tuple.text());
    if (context.tracked) readers[reader]->ack(tuple.message.id.value());
  }
  return taken.size();
}

Texts Rig::consume(size_t count, size_t reader) {
  Texts texts;
  wait([&] {
    count -= consume_some(reader, count, texts);
    return count == 0;
  });
  return texts;
}

Texts Rig::drain(size_t reader) {
  finish();
  Texts texts;
  wait([&] {
    consume_some(reader, SIZE_MAX, texts);
    return last_next == Next::exhausted;
  });
  return texts;
}

void Rig::wait(const std::function<bool()>& done) {
  if (!context.run_until(done)) throw std::runtime_error("the channel is stuck");
}

void Rig::settle() {
  context.advance(std::chrono::seconds(1));
  while (context.io().poll() != 0) {
  }
}

channel::Rewind Rig::checkpoint(CheckpointId id) {
  channel::Rewind notes;
  for (const auto& reader : readers)
    reader->prepare_commit(id, notes.readers.emplace_back().emplace());
  wait([&] { return writer->prepare_commit(id, notes.writer.emplace(), out) == Progress::done; });
  wait([&] { return writer->is_prepared(); });
  for (const auto& reader : readers) reader->commit(id);
  return notes;
}

void Rig::finish() {
  wait([&] { return writer->finish(Ending::end_of_input, out) == Progress::done; });
}

double Rig::metric(const std::string& name) {
  for (const MetricPoint& point : context.metrics().collect()) metrics_[point.name] += point.value;
  return metrics_.at(name);
}

void Rig::close(bool finished) {
  finish();
  context.io().shut_down();
  writer.reset();
  readers.clear();
  channel->close(finished);
}

}  // namespace millrace::testing
