// The shapes of MatMul and the BatchMatMul ops.
#pragma once

#include <string_view>

#include "base/attrs.h"
#include "base/shape.h"

namespace runnel {

struct MatrixProductSpec {
  enum class Batch { kNone, kEqual, kBroadcast };

  MatrixProductSpec(std::string_view op, const Attrs& attrs);

  // Fails with INVALID_ARGUMENT if the factors do not fit.
  PartialShape result_shape(const PartialShape& a, const PartialShape& b) const;

  Batch batch;
  bool transpose_a;  // with a batch, a transposed factor is also conjugated
  bool transpose_b;
};

}  // namespace runnel
