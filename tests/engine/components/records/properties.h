// What must hold for any input. The fuzzers and the seeded tests share these.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/components/records/csv_decoder.h"

namespace millrace::components::test {

/// Each record as a JSON list or as `LINE: error`, and then any FatalError. The seed sets the
/// sizes of the reads.
std::vector<std::string> decode_csv(std::string_view file, const CsvSettings& settings,
                                    uint32_t seed);

bool csv_ignores_read_sizes(std::string_view file);
/// A number that is accepted equals strtod's reading of it, once its marks are made plain.
bool number_matches_strtod(std::string_view text);
/// What is accepted makes a valid tuple, which equals what a used extractor gives.
bool json_survives_round_trip(std::string_view json);

}  // namespace millrace::components::test
