// What must hold of the packet components' parsers for any input, for property tests and fuzzers.
#pragma once

#include <string_view>

namespace millrace::components::test {

/// The first byte chooses the settings, and each four after it are a datagram's feed, delay, number
/// and count. None is output twice, numbers skip only at a gap or a restart, and memory is bounded.
bool arbiter_keeps_its_promises(std::string_view input);
/// The frames and the verdict do not depend on how reads cut the file, and payloads lie in frames.
bool capture_reads_alike_in_any_pieces(std::string_view file);
/// Lines give `length_prefix`, one field of the header and the fields; an empty one, then a
/// datagram. The layout is refused with a remedy, or else what it reads can be written back.
bool layout_is_sound(std::string_view input);

}  // namespace millrace::components::test
