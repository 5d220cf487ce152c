// Numbers to and from text, whatever locale the host program has set.
#pragma once

#include <clocale>
#include <string_view>

#include "base/dtype.h"

namespace runnel {

// Puts this thread in the "C" locale, for printf and strtod.
class ScopedCLocale {
 public:
  ScopedCLocale();
  ScopedCLocale(const ScopedCLocale&) = delete;
  ScopedCLocale& operator=(const ScopedCLocale&) = delete;
  ~ScopedCLocale() { uselocale(previous_); }

 private:
  locale_t previous_;
};

using ParsedTypes = Types<float, double, int32_t, int64_t, uint32_t, uint64_t>;

inline constexpr std::string_view kWhitespace = " \t\n\v\f\r";

std::string_view strip_whitespace(std::string_view text);

// Writes one element of one of those dtypes. White space may surround the number; anything else fails.
void parse_number(std::string_view text, DType dtype, void* element);

}  // namespace runnel
