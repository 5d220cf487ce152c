// The element of a string tensor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace runnel {

// Has TF_TString's 24-byte layout, which clients compile into themselves, so large strings live in malloc memory.
// All zero bytes is the empty string. A copy always owns its text.
class TString {
 public:
  enum class Form : uint8_t { kSmall = 0, kLarge = 1, kOffset = 2, kView = 3 };

  TString() = default;
  TString(const TString& other) { assign(other.view()); }
  TString& operator=(const TString& other) {
    if (this != &other) assign(other.view());
    return *this;
  }
  TString& operator=(std::string_view text) {
    assign(text);
    return *this;
  }
  ~TString() { clear(); }

  Form form() const { return static_cast<Form>(words_[0] & 3U); }
  std::string_view view() const;
  size_t capacity() const;

  void assign(std::string_view text);
  // Borrows `text`, which must outlive this string.
  void assign_view(std::string_view text);
  void clear();

 private:
  uint64_t words_[3] = {};
};

}  // namespace runnel
