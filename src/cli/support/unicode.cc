#include "cli/support/unicode.h"

#include <stdexcept>

namespace runnel::cli {
namespace {

bool is_surrogate(uint32_t unit) { return unit >= 0xd800 && unit <= 0xdfff; }

std::string utf8_from_utf16(std::string_view bytes, bool is_big_endian) {
  const auto take = [&]() -> uint32_t {
    if (bytes.size() < 2) throw std::runtime_error("its UTF-16 text ends inside a character");
    const auto high = static_cast<unsigned char>(bytes[is_big_endian ? 0 : 1]);
    const auto low = static_cast<unsigned char>(bytes[is_big_endian ? 1 : 0]);
    bytes.remove_prefix(2);
    return high << 8 | low;
  };
  std::string text;
  while (!bytes.empty()) {
    const uint32_t unit = take();
    append_utf8(text, is_surrogate(unit) ? 0x10000 + ((unit & 0x3ff) << 10 | (take() & 0x3ff)) : unit);
  }
  return text;
}

std::string without_byte_order_mark(std::string_view contents) {
  if (contents.starts_with("\xff\xfe")) return utf8_from_utf16(contents.substr(2), false);
  if (contents.starts_with("\xfe\xff")) return utf8_from_utf16(contents.substr(2), true);
  return std::string(contents.substr(contents.starts_with("\xef\xbb\xbf") ? 3 : 0));
}

}  // namespace

void append_utf8(std::string& text, uint32_t code_point) {
  constexpr uint32_t kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  const int followers = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
  text += static_cast<char>(kLeads[followers] | code_point >> 6 * followers);
  for (int i = followers; i-- > 0;) text += static_cast<char>(0x80 | (code_point >> 6 * i & 0x3f));
}

size_t character_length(std::string_view bytes) {
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(bytes.front());
  if (lead < 0x80) return 1;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead > 0xf4 || bytes.size() < length) return 0;
  uint32_t point = lead & 0x7f >> length;
  for (const char follower : bytes.substr(1, length - 1)) {
    if ((follower & 0xc0) != 0x80) return 0;
    point = point << 6 | (follower & 0x3f);
  }
  return point >= kLeast[length] && point <= 0x10ffff && !is_surrogate(point) ? length : 0;
}

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t length = character_length(bytes);
    if (length == 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

std::string decode_text(std::string_view contents) {
  std::string text;
  char previous = 0;
  for (const char c : without_byte_order_mark(contents)) {
    if (c == '\0') throw std::runtime_error("it is neither text nor a .npy file; save the array with numpy.save");
    if (c != '\n' || previous != '\r') text += c == '\r' ? '\n' : c;
    previous = c;
  }
  return text;
}

}  // namespace runnel::cli
