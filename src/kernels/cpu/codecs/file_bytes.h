// Reading and writing the little-endian fields of sound and image files.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace runnel::cpu {

// Fails with INVALID_ARGUMENT, naming the format, on any read past the end.
class FieldReader {
 public:
  FieldReader(std::string_view bytes, const char* format) : rest_(bytes), format_(format) {}

  size_t remaining() const { return rest_.size(); }

  std::string_view bytes(size_t count) {
    require(count <= rest_.size(), "the ", format_, " data ends too early");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint32_t number(int byte_count) {
    const std::string_view field = bytes(byte_count);
    uint32_t value = 0;
    for (int i = 0; i < byte_count; ++i) value |= uint32_t{static_cast<uint8_t>(field[i])} << (8 * i);
    return value;
  }

 private:
  std::string_view rest_;
  const char* format_;
};

inline void append_field(std::string& file, int64_t value, int byte_count) {
  for (int i = 0; i < byte_count; ++i) file += static_cast<char>(value >> (8 * i));
}

}  // namespace runnel::cpu
