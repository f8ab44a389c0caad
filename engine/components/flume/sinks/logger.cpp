#include <fmt/format.h>

#include "engine/components/flume/sinks/destination.h"
#include "engine/components/flume/sinks/serializer.h"
#include "engine/components/flume/sinks/sinks.h"

namespace millrace::flume {
namespace {

constexpr size_t kBytesPerRow = 16;
constexpr size_t kEventsPerBatch = 100;

/// The bytes in hexadecimal, padded to a row, and then those that can be printed.
void append_dump(std::string_view body, std::string& to) {
  if (body.empty()) return;
  for (const char byte : body)
    fmt::format_to(std::back_inserter(to), " {:02X}", static_cast<uint8_t>(byte));
  to.append(3 * (kBytesPerRow - std::min(body.size(), kBytesPerRow)) + 1, ' ');
  for (const char byte : body) to += byte >= ' ' && byte < 0x7f ? byte : '.';
}

class Logger final : public Destination {
 public:
  explicit Logger(size_t max_bytes) : max_bytes_(max_bytes) {}

  size_t deliver(std::span<const EventBatch> batches) override {
    batches.front().for_each([this](const Event& event) {
      std::string line = "Event: { headers:";
      append_java_map(event.headers, line);
      std::ranges::replace_if(
          line, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, '.');
      line += " body:";
      append_dump(event.body.substr(0, max_bytes_), line);
      logging::info(line + " }");
    });
    return 1;
  }

 private:
  size_t max_bytes_;
};

TaskFactory configure(const Options& options) {
  return {.make_bolt = [max_bytes = amount(options, "max_bytes")] {
    return make_sink(std::make_unique<Logger>(max_bytes), kEventsPerBatch);
  }};
}

}  // namespace

ComponentType logger_sink() {
  ComponentSpec spec =
      sink_spec("logger", "Logs each event's headers and the start of its body, as Flume does.",
                {count_option("max_bytes", "Of the body.", "16", 0, kMiB)});
  spec.acts_outside = false;
  return {spec, configure};
}

}  // namespace millrace::flume
