// Any records of a dead-letter channel give letters that fit their fields, or a refusal.
#include <algorithm>
#include <cstdlib>

#include "engine/cli/channel_verbs.h"
#include "engine/cli/letters.h"
#include "topo/dead_letters.h"

// Each payload follows its size, in one byte.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  using namespace millrace;
  cli::LetterReader reader;
  for (Bytes rest = std::as_bytes(std::span(data, size)); !rest.empty();) {
    const Bytes payload = rest.subspan(1, std::min(static_cast<size_t>(rest[0]), rest.size() - 1));
    rest = rest.subspan(1 + payload.size());
    if (validate_payload(payload) != topo::kDeadLetterFields.size()) continue;
    const channel::StoredRecord record{1, payload};
    const std::optional<cli::Letter> letter = reader.read(record, "dead");
    if (!letter) continue;
    if (letter->source != cli::source_of(record) ||
        validate_payload(as_bytes(letter->payload)) != letter->fields.size()) {
      std::abort();
    }
  }
  return 0;
} catch (const millrace::cli::Refusal&) {
  return 0;
}
