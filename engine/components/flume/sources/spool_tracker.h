// Flume's record of how far one spooled file is stored: an Avro file, whose last record counts.
#pragma once

#include <optional>
#include <string>

#include "engine/components/flume/sources/mark.h"

namespace millrace::flume {

inline constexpr std::string_view kTrackerName = ".flumespool-main.meta";

struct SpoolPosition {
  std::string path;
  Mark mark;

  bool operator==(const SpoolPosition&) const = default;
};

std::string encode_tracker(const SpoolPosition& position);
/// Nothing if even its header is damaged. A torn last record is passed over.
std::optional<SpoolPosition> decode_tracker(std::string_view bytes);

}  // namespace millrace::flume
