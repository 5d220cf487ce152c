// The loops that combine elements in the order of numerics/reduction_order.h, with the element type erased.
#pragma once

#include <cstdint>

#include "base/dtype.h"
#include "numerics/reduction_order.h"

namespace runnel::cpu {

// The widest element, a Complex128.
inline constexpr int kMaxFoldElementSize = 16;

struct Fold {
  int64_t element_size;
  // Reduces each of `rows` consecutive rows of 1 to kReductionBlock elements.
  void (*short_rows)(const void* input, int64_t rows, int length, void* output);
  // output[i] = first[i], combined in turn with rest[k * stride + i] for each k below `depth`. `output` may be `first`.
  void (*across_rows)(const void* first, const void* rest, int depth, int64_t stride, int64_t width, void* output);

  // As `short_rows`, for any positive length, on the calling thread.
  void rows(const void* input, int64_t count, int64_t length, void* output) const;
};

// Vectorised, for float and double.
Fold real_fold(Combiner combiner, DType dtype);

template <Combiner kCombiner, class T>
Fold scalar_fold() {
  const auto short_rows = [](const void* input, int64_t rows, int length, void* output) {
    for (int64_t row = 0; row < rows; ++row) {
      static_cast<T*>(output)[row] = reduce_block<kCombiner>(static_cast<const T*>(input) + row * length, length);
    }
  };
  const auto across_rows = [](const void* first, const void* rest, int depth, int64_t stride, int64_t width,
                              void* output) {
    for (int64_t i = 0; i < width; ++i) {
      T value = static_cast<const T*>(first)[i];
      for (int k = 0; k < depth; ++k) value = combine<kCombiner>(value, static_cast<const T*>(rest)[k * stride + i]);
      static_cast<T*>(output)[i] = canonical(value);
    }
  };
  return {sizeof(T), short_rows, across_rows};
}

}  // namespace runnel::cpu
