// How JSON carries strings that are not text.
#pragma once

#include <string>
#include <string_view>

namespace runnel::cli {

std::string encode_base64(std::string_view bytes);
// Also takes the URL-safe alphabet, line breaks and missing padding. Throws std::runtime_error.
std::string decode_base64(std::string_view text);

}  // namespace runnel::cli
