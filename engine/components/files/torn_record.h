#pragma once

#include <functional>

#include "engine/components/files/record_format.h"

namespace millrace::components {

/// Fills `into` from `offset` of a file.
using ReadAt = std::function<void(uint64_t offset, std::span<char> into)>;

/// The length of a file without the record that a crash tore, if it has one. Reads only the tail,
/// except for csv, where only the start tells whether a line feed is within quotes.
uint64_t whole_records_bytes(Format format, uint64_t file_bytes, const ReadAt& read_at,
                             size_t block_bytes = 256 * kKiB);

}  // namespace millrace::components
