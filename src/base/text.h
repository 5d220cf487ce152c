// Building strings from mixed values, without iostreams or the locale.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace runnel {

// Overload `append_text` beside a type to make it printable by `cat`, `fail` and `require`.
void append_text(std::string& out, std::string_view text);
inline void append_text(std::string& out, const std::string& text) { out += text; }
inline void append_text(std::string& out, const char* text) { out += text; }
void append_signed(std::string& out, int64_t value);
void append_unsigned(std::string& out, uint64_t value);
void append_real(std::string& out, double value, bool single_precision);

template <class T>
requires std::is_arithmetic_v<T>
void append_text(std::string& out, T value) {
  if constexpr (std::is_same_v<T, bool>) {
    append_text(out, std::string_view(value ? "true" : "false"));
  } else if constexpr (std::is_same_v<T, char>) {
    out += value;
  } else if constexpr (std::is_floating_point_v<T>) {
    append_real(out, static_cast<double>(value), std::is_same_v<T, float>);
  } else if constexpr (std::is_signed_v<T>) {
    append_signed(out, value);
  } else {
    append_unsigned(out, value);
  }
}

// A borrowed printable value. Erasing the type keeps each call site to a few stores.
class TextPiece {
 public:
  TextPiece(const char* text);
  template <class T>
  requires(!std::is_array_v<T>) TextPiece(const T& value)
      : value_(&value),
        append_([](std::string& out, const void* erased) { append_text(out, *static_cast<const T*>(erased)); }) {}

  void append_to(std::string& out) const { append_(out, value_); }

 private:
  const void* value_;
  void (*append_)(std::string&, const void*);
};

std::string concatenate(std::initializer_list<TextPiece> pieces);

template <class... Parts>
std::string cat(const Parts&... parts) {
  return concatenate({TextPiece(parts)...});
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string out;
  bool first = true;
  for (const auto& item : items) {
    if (!first) out += separator;
    first = false;
    append_text(out, item);
  }
  return out;
}

}  // namespace runnel
