#include "base/tstring.h"

#include <bit>
#include <cstdlib>
#include <cstring>
#include <new>

#include "base/scalar_types.h"

// Layouts, with the form in the lowest two bits and the size above them:
//   small   size (1 byte), up to 22 characters and a terminator
//   large   size, capacity, pointer (8 bytes each)
//   offset  size, distance from this string to its text (4 bytes each)
//   view    size, pointer (8 bytes each)
static_assert(std::endian::native == std::endian::little && sizeof(void*) == 8,
              "Runnel needs a 64-bit little-endian CPU");

namespace runnel {
namespace {

constexpr size_t kSmallCapacity = 22;

}  // namespace

std::string_view TString::view() const {
  const char* self = reinterpret_cast<const char*>(words_);
  switch (form()) {
    case Form::kSmall:
      return {self + 1, (words_[0] & 0xffU) >> 2};
    case Form::kLarge:
      return {bits_as<const char*>(words_[2]), words_[0] >> 2};
    case Form::kOffset:
      return {self + (words_[0] >> 32), (words_[0] & 0xffffffffU) >> 2};
    case Form::kView:
      break;
  }
  return {bits_as<const char*>(words_[1]), words_[0] >> 2};
}

size_t TString::capacity() const {
  if (form() == Form::kSmall) return kSmallCapacity;
  return form() == Form::kLarge ? words_[1] : 0;
}

void TString::assign(std::string_view text) {
  uint64_t words[3] = {text.size() << 2, 0, 0};  // built apart, because `text` may point into this string
  char* target = reinterpret_cast<char*>(words) + 1;
  if (text.size() > kSmallCapacity) {
    const size_t capacity = text.size() | 15U;
    target = static_cast<char*>(std::malloc(capacity + 1));
    if (!target) throw std::bad_alloc();
    target[text.size()] = '\0';
    words[0] |= static_cast<uint64_t>(Form::kLarge);
    words[1] = capacity;
    words[2] = bits_as<uint64_t>(target);
  }
  text.copy(target, text.size());
  clear();
  std::memcpy(words_, words, sizeof words);
}

void TString::assign_view(std::string_view text) {
  clear();
  words_[0] = text.size() << 2 | static_cast<uint64_t>(Form::kView);
  words_[1] = bits_as<uint64_t>(text.data());
}

void TString::clear() {
  if (form() == Form::kLarge) std::free(bits_as<void*>(words_[2]));
  std::memset(words_, 0, sizeof words_);
}

}  // namespace runnel
