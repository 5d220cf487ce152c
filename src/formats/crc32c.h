// The Castagnoli checksum.
#pragma once

#include <cstdint>
#include <string_view>

namespace runnel {

// Continues from `crc`, the checksum of whatever came before `bytes`.
uint32_t crc32c(std::string_view bytes, uint32_t crc = 0);
// The same without the processor's CRC instruction.
uint32_t portable_crc32c(std::string_view bytes, uint32_t crc = 0);

// Files store checksums scrambled, because data that holds its own plain checksum checks poorly.
constexpr uint32_t masked_crc(uint32_t crc) { return ((crc >> 15) | (crc << 17)) + 0xa282ead8U; }

}  // namespace runnel
