// What must hold of the parsers of `generate`, `tcp` and `udp`, for property tests and fuzzers.
#pragma once

#include <string_view>

namespace millrace::components::test {

/// It is refused with a remedy, or else its values repeat and stay within their bounds.
bool expression_is_sound(std::string_view text);
/// The first two bytes choose the longest line and the size of reads.
bool splitter_matches_model(std::string_view input);
/// It is refused with a remedy, or else reads back as it prints.
bool address_round_trips(std::string_view text);

}  // namespace millrace::components::test
