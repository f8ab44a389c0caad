#pragma once

#include <cstddef>
#include <cstdint>

namespace millrace::net {

/// ISA-L's crc32_iscsi: CRC-32C, with both inversions left to the caller. Its header gives the
/// length as an int, but its assembly reads the whole register, whose upper half may hold anything.
uint32_t isal_crc32c(const std::byte* data, uint64_t bytes, uint64_t seed) asm("crc32_iscsi");

}  // namespace millrace::net
