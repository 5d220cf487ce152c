#include "fixes/segment/reference.h"

#include <cmath>
#include <cstring>

namespace runnel::test {
namespace {

template <class T>
T combined(Reduction reduction, T a, T b) {
  if constexpr (!kIsComplex<T>) {
    if (reduction == Reduction::kMinimum) return minimum(a, b);
    if (reduction == Reduction::kMaximum) return maximum(a, b);
  }
  return reduction == Reduction::kSum ? add(a, b) : multiply(a, b);
}

template <class T>
T total_of(Reduction reduction, const std::vector<T>& values) {
  std::vector<T> totals;
  for (size_t i = 0; i < values.size(); ++i) {
    if (i % 128 == 0) {
      totals.push_back(reduction == Reduction::kSum ? T{} : reduction == Reduction::kProduct ? T{1} : values[i]);
    }
    totals.back() = combined(reduction, totals.back(), values[i]);
  }
  return totals.size() == 1 ? totals[0] : total_of(reduction, totals);
}

template <class T>
T divided(Finish finish, T total, size_t size) {
  if constexpr (kIsComplex<T>) {
    return {divided(finish, total.re, size), divided(finish, total.im, size)};
  } else {
    return static_cast<T>(total / static_cast<T>(finish == Finish::kMean ? size : std::sqrt(size)));
  }
}

}  // namespace

std::vector<DType> dtypes_for(Reduction reduction) {
  std::vector<DType> dtypes = kRealDTypes;
  if (reduction == Reduction::kSum || reduction == Reduction::kProduct) {
    dtypes.insert(dtypes.end(), {DType::kComplex64, DType::kComplex128});
  }
  return dtypes;
}

Tensor reference_reduce(Reduction reduction, Finish finish, const Tensor& data, const Dims& ids, const Tensor& start) {
  std::vector<std::vector<int64_t>> members(start.dim(0));
  for (int row = 0; row < ids.size(); ++row) {
    if (ids[row] >= 0) members.at(ids[row]).push_back(row);
  }
  const Tensor result = start.clone();
  const int64_t width = data.dim(1);
  dispatch(NumericTypes{}, data.dtype(), [&]<class T>() {
    for (int64_t i = 0; i < result.size(); ++i) {
      std::vector<Wide<T>> column;
      for (const int64_t row : members[i / width]) column.push_back(widen(data.data<T>()[row * width + i % width]));
      if (column.empty()) continue;
      Wide<T> total = total_of(reduction, column);
      T& element = result.data<T>()[i];
      if (finish == Finish::kMean || finish == Finish::kSqrtN) total = divided(finish, total, column.size());
      if (finish == Finish::kCombine) total = combined(reduction, widen(element), total);
      if (finish == Finish::kSubtract) total = subtract(widen(element), total);
      element = narrow<T>(total);
    }
  });
  return result;
}

Tensor filled(DType dtype, const Dims& shape, double value) {
  const Tensor element = Tensor::from_number(value, dtype).reshaped({1, 1});
  return rows_at(element, Dims::filled(element_count(shape), 0)).reshaped(shape);
}

Tensor rows_at(const Tensor& matrix, const Dims& indices) {
  const Tensor result(matrix.dtype(), {indices.size(), matrix.dim(1)});
  const size_t row_bytes = matrix.dim(1) * element_size(matrix.dtype());
  for (int i = 0; i < indices.size(); ++i) {
    std::memcpy(result.data<char>() + i * row_bytes, matrix.data<char>() + indices[i] * row_bytes, row_bytes);
  }
  return result;
}

Tensor values_for(Reduction reduction, Random& random, DType dtype, const Dims& shape) {
  if (is_integer(dtype)) return random.tensor(dtype, shape, 1, 100);
  if (reduction != Reduction::kProduct) return random.tensor(dtype, shape);
  const double unit = is_complex(dtype) ? std::sqrt(0.5) : 1;
  return random.tensor(dtype, shape, 0.98 * unit, 1.02 * unit);
}

Dims sorted_ids(const Dims& sizes) {
  Dims ids;
  for (int segment = 0; segment < sizes.size(); ++segment) ids.append(Dims::filled(sizes[segment], segment));
  return ids;
}

Dims shuffled(Random& random, Dims ids) {
  for (int i = ids.size() - 1; i > 0; --i) std::swap(ids[i], ids[random.between(0, i)]);
  return ids;
}

Dims skewed_ids(Random& random, int64_t size, int64_t count) {
  Dims ids = Dims::filled(size, 0);
  for (int64_t& id : ids) id = static_cast<int64_t>(std::pow(count, random.uniform(0, 1))) - 1;
  return ids;
}

}  // namespace runnel::test
