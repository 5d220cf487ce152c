// The copies between matrices and bands of their diagonals.
#pragma once

#include "kernels/common/movement.h"

namespace runnel {

// Diagonals `upper` down to `lower` of some matrices, each packed into a row of `longest` elements.
struct PackedBand {
  // Where a diagonal starts in its matrix and in its packed row. It does not exist unless `length` is positive.
  struct Diagonal {
    int64_t start;
    int64_t gap;
    int64_t length;
  };

  RUNNEL_INLINE Diagonal diagonal(int64_t k) const {
    const int64_t row = k > 0 ? 0 : -k;
    const int64_t column = k > 0 ? k : 0;
    const int64_t length = rows - row < columns - column ? rows - row : columns - column;
    return {row * columns + column, (k > 0 ? upper_on_left : lower_on_left) ? 0 : longest - length, length};
  }

  int64_t matrices;
  int64_t rows;
  int64_t columns;
  int64_t lower;
  int64_t upper;
  int64_t longest;
  bool upper_on_left;
  bool lower_on_left;
};

namespace device {

// Joins packed diagonals into matrices, or splits them off, and leaves the rest of the target. Neither side is empty.
void move_diagonals(KernelContext& context, MoveKind kind, const PackedBand& band, const TensorView& source,
                    const MutableTensorView& target);

// Copies the main diagonal with so many below and above it, and writes zeros elsewhere. The input is not empty.
void keep_band(KernelContext& context, int64_t below, int64_t above, const TensorView& input,
               const MutableTensorView& output);

}  // namespace device

}  // namespace runnel
