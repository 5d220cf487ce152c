// Reading RnKernelRow::host_inputs.
#pragma once

#include <cstddef>
#include <cstdint>

namespace runnel {

// As a row's only host input, this position stands for the last one, such as an axis that follows a list of tensors.
inline constexpr int kLastInput = 62;

constexpr bool is_host_input(uint64_t mask, size_t position, size_t input_count) {
  if (mask == uint64_t{1} << kLastInput) return position + 1 == input_count;
  return ((mask >> (position < 63 ? position : 63)) & 1U) != 0;
}

}  // namespace runnel
