#include "cli/support/base64.h"

#include <cstdint>
#include <stdexcept>

#include "cli/support/text.h"

namespace runnel::cli {
namespace {

constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

}  // namespace

std::string encode_base64(std::string_view bytes) {
  std::string text;
  uint32_t bits = 0;
  int count = 0;
  for (const unsigned char byte : bytes) {
    bits = bits << 8 | byte;
    for (count += 8; count >= 6; count -= 6) text += kDigits[bits >> (count - 6) & 63];
  }
  if (count > 0) text += kDigits[bits << (6 - count) & 63];
  return text.append((4 - text.size() % 4) % 4, '=');
}

std::string decode_base64(std::string_view text) {
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char c : text) {
    if (c == '=' || c == '\n' || c == '\r') continue;
    const size_t digit = kDigits.find(c == '-' ? '+' : c == '_' ? '/' : c);
    if (digit == std::string_view::npos) throw std::runtime_error(excerpt(text) + " is not base64");
    bits = bits << 6 | static_cast<uint32_t>(digit);
    for (count += 6; count >= 8; count -= 8) bytes += static_cast<char>(bits >> (count - 8));
  }
  return bytes;
}

}  // namespace runnel::cli
