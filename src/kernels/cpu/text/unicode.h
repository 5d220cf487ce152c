// UTF-8 and letter case. The tables are our own, so results do not vary with the C library or the locale.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace runnel::cpu {

enum class LetterCase : uint8_t { kLower, kUpper };

inline bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

std::string ascii_in_case(std::string_view text, LetterCase target);
// Unicode's full case mappings. A byte that is not UTF-8 becomes U+FFFD.
std::string utf8_in_case(std::string_view text, LetterCase target);

}  // namespace runnel::cpu
