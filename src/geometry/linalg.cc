#include "geometry/linalg.h"

#include "base/error.h"
#include "geometry/broadcast.h"

namespace runnel {

MatrixBatch MatrixBatch::of(const Dims& shape) {
  require(shape.size() >= 2, "a matrix must have rank 2 or more, but has shape ", shape);
  return {shape.slice(0, shape.size() - 2), shape[shape.size() - 2], shape.back()};
}

MatrixBatch MatrixBatch::square(const Dims& shape) {
  MatrixBatch matrices = of(shape);
  require(matrices.rows < 0 || matrices.columns < 0 || matrices.rows == matrices.columns,
          "the matrix must be square, but has shape ", shape);
  matrices.rows = matrices.columns = merge_dims(matrices.rows, matrices.columns);
  return matrices;
}

MatrixBatch solution_batch(const Dims& matrix, const Dims& rhs, bool broadcasts) {
  const MatrixBatch left = MatrixBatch::square(matrix);
  const MatrixBatch right = MatrixBatch::of(rhs);
  require(left.rows < 0 || right.rows < 0 || left.rows == right.rows, "a matrix of shape ", matrix,
          " and a right-hand side of shape ", rhs, " must have the same number of rows");
  const Dims batch =
      broadcasts ? broadcast_dims(left.batch, right.batch) : PartialShape(left.batch).merged_with(right.batch).dims();
  return {batch, merge_dims(left.rows, right.rows), right.columns};
}

}  // namespace runnel
