// The checks of the softmax cross-entropies, for the kernels of both devices.
#pragma once

#include <string>

#include "base/shape.h"

namespace runnel {

// The matrix to which logits and dense labels broadcast.
Dims cross_entropy_shape(const Dims& logits, const Dims& labels);

// `logits` is a matrix.
void check_sparse_labels(const Dims& logits, int64_t label_count);

std::string describe_bad_label(int64_t label, int64_t classes);

}  // namespace runnel
