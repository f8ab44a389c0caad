// Each parser against a plain model of it, for the property tests and the fuzzers alike. The first
// bytes of `input` choose sizes and modes, and the rest is the text.
#pragma once

#include <string_view>

namespace millrace::components::test {

/// Any sharing among tasks, and any sizes of reads, give the lines that a plain loop does.
bool scanner_matches_model(std::string_view input);

/// Both vector widths give the words that a plain loop does.
bool words_match_model(std::string_view input);

/// Wherever a file of records is torn, the cut falls at the end of the last whole one.
bool cut_matches_model(std::string_view input);

}  // namespace millrace::components::test
