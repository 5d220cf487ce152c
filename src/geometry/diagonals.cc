#include "geometry/diagonals.h"

#include <algorithm>

#include "base/error.h"

namespace runnel {

DiagonalBand::DiagonalBand(const Dims& k) {
  require(k.size() == 1 || k.size() == 2, "k must have one or two elements, but is ", k);
  lower = k[0];
  upper = k.back();
  require(lower <= upper, "k must be in ascending order, but is ", k);
}

int64_t DiagonalBand::longest(int64_t rows, int64_t columns) const {
  return std::min(rows + std::min<int64_t>(upper, 0), columns - std::max<int64_t>(lower, 0));
}

Dims DiagonalBand::packed_shape(Dims matrices) const {
  require(matrices.size() >= 2, "the input must have rank 2 or more, but has shape ", matrices);
  const int64_t rows = matrices[matrices.size() - 2];
  const int64_t columns = matrices.back();
  const bool is_known = rows >= 0 && columns >= 0;
  for (const int64_t k : {lower, upper}) {
    require(!is_known || k == 0 || (k > -rows && k < columns), "a ", rows, " by ", columns, " matrix has no diagonal ",
            k);
  }
  matrices.pop_back();
  matrices.back() = count();
  if (lower == upper) matrices.pop_back();
  matrices.push_back(is_known ? longest(rows, columns) : kUnknownDim);
  return matrices;
}

Dims DiagonalBand::matrices_shape(Dims packed, int64_t rows, int64_t columns) const {
  require(packed.size() >= packed_rank(), "diagonal must have rank ", packed_rank(), " or more, but has shape ",
          packed);
  require(lower == upper || packed[packed.size() - 2] < 0 || packed[packed.size() - 2] == count(), "k names ", count(),
          " diagonals, but diagonal has shape ", packed);
  require(rows >= -1 && columns >= -1, "a matrix cannot be ", rows, " by ", columns);
  if (packed.back() >= 0) {
    const int64_t least_rows = checked_add(packed.back(), -std::min<int64_t>(upper, 0));
    const int64_t least_columns = checked_add(packed.back(), std::max<int64_t>(lower, 0));
    if (rows < 0 && columns < 0) rows = columns = std::max(least_rows, least_columns);
    if (rows < 0) rows = least_rows;
    if (columns < 0) columns = least_columns;
    require(longest(rows, columns) == packed.back(), "diagonals ", lower, " to ", upper, " of a ", rows, " by ",
            columns, " matrix do not have length ", packed.back());
  }
  return packed.slice(0, packed.size() - packed_rank()).append({rows, columns});
}

Dims half_shape(const Dims& shape) {
  const int half = shape.size() / 2;
  require(half > 0 && shape.size() == 2 * half, "the input must have a positive, even rank, but has shape ", shape);
  return PartialShape(shape.slice(0, half)).merged_with(shape.slice(half)).dims();
}

}  // namespace runnel
