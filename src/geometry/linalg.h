// The shapes of batches of matrices in linear algebra. Sizes may be kUnknownDim; bad ones fail with INVALID_ARGUMENT.
#pragma once

#include "base/shape.h"

namespace runnel {

struct MatrixBatch {
  static MatrixBatch of(const Dims& shape);
  static MatrixBatch square(const Dims& shape);

  int64_t shorter_side() const { return rows < 0 || columns < 0 ? kUnknownDim : (rows < columns ? rows : columns); }
  // The batch's sizes, followed by these.
  Dims with(const Dims& sizes) const { return Dims(batch).append(sizes); }
  // A matrix of orthonormal columns of this length, in a QR or singular value decomposition.
  Dims basis(int64_t length, bool is_full) const { return with({length, is_full ? length : shorter_side()}); }

  Dims batch;
  int64_t rows;
  int64_t columns;
};

// The solution of matrix * x = rhs. The batch sizes must be equal, unless they may broadcast.
MatrixBatch solution_batch(const Dims& matrix, const Dims& rhs, bool broadcasts);

}  // namespace runnel
