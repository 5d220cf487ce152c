// The order of numerics/segment_order.h written out plainly, and inputs on which any other order shows.
#pragma once

#include "numerics/segment_order.h"
#include "support/op_test.h"

namespace runnel::test {

inline const std::vector<DType> kRealDTypes = {DType::kFloat,    DType::kDouble, DType::kHalf,
                                               DType::kBfloat16, DType::kInt32,  DType::kInt64};
inline const std::vector<DType> kFloatDTypes = {DType::kFloat, DType::kDouble, DType::kHalf, DType::kBfloat16};

// The dtypes that every device has for a reduction.
std::vector<DType> dtypes_for(Reduction reduction);

// Reduces the rows of the matrix `data` into `start`, whose rows are the segments. A segment without rows stays.
Tensor reference_reduce(Reduction reduction, Finish finish, const Tensor& data, const Dims& ids, const Tensor& start);

Tensor filled(DType dtype, const Dims& shape, double value);
Tensor rows_at(const Tensor& matrix, const Dims& indices);

// Values whose sum or product stays in range, and rounds at nearly every step.
Tensor values_for(Reduction reduction, Random& random, DType dtype, const Dims& shape);

// Segment s occurs sizes[s] times.
Dims sorted_ids(const Dims& sizes);
Dims shuffled(Random& random, Dims ids);
// Roughly Zipf's law: the chance of an id is inversely proportional to its rank.
Dims skewed_ids(Random& random, int64_t size, int64_t count);

inline Tensor scalar_int(int64_t value) { return Tensor::from_ints({value}).reshaped({}); }

}  // namespace runnel::test
