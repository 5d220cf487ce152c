// Bands of diagonals, packed as rows from the highest to the lowest. Sizes may be kUnknownDim; bad requests fail with
// INVALID_ARGUMENT.
#pragma once

#include "base/shape.h"

namespace runnel {

// Diagonal 0 is the main one, and those above it are positive.
struct DiagonalBand {
  // From the input `k`: one diagonal, or the lowest and the highest.
  explicit DiagonalBand(const Dims& k);

  int64_t count() const { return upper - lower + 1; }
  // A single diagonal is packed as a vector.
  int packed_rank() const { return lower == upper ? 1 : 2; }
  int64_t longest(int64_t rows, int64_t columns) const;

  Dims packed_shape(Dims matrices) const;
  // `rows` and `columns` may be -1, for the least that holds the band.
  Dims matrices_shape(Dims packed, int64_t rows, int64_t columns) const;

  int64_t lower;
  int64_t upper;
};

// The shape that, repeated, makes `shape`.
Dims half_shape(const Dims& shape);

}  // namespace runnel
