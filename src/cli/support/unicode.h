#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace runnel::cli {

void append_utf8(std::string& text, uint32_t code_point);

// The length of the character that `bytes` starts with, or 0 if that is not UTF-8.
size_t character_length(std::string_view bytes);
bool is_utf8(std::string_view bytes);

// A text file's contents without a byte order mark, converted from UTF-16 if need be, and with '\n' ending its lines.
// Throws std::runtime_error for a binary file.
std::string decode_text(std::string_view contents);

}  // namespace runnel::cli
