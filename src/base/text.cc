#include "base/text.h"

#include <charconv>

namespace runnel {
namespace {

template <class T>
void append_number(std::string& out, T value) {
  char digits[32];
  out.append(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
}

}  // namespace

void append_text(std::string& out, std::string_view text) { out += text; }
void append_signed(std::string& out, int64_t value) { append_number(out, value); }
void append_unsigned(std::string& out, uint64_t value) { append_number(out, value); }

void append_real(std::string& out, double value, bool single_precision) {
  if (single_precision) {
    append_number(out, static_cast<float>(value));
  } else {
    append_number(out, value);
  }
}

TextPiece::TextPiece(const char* text)
    : value_(text), append_([](std::string& out, const void* erased) { out += static_cast<const char*>(erased); }) {}

std::string concatenate(std::initializer_list<TextPiece> pieces) {
  std::string out;
  for (const TextPiece& piece : pieces) piece.append_to(out);
  return out;
}

}  // namespace runnel
