// The shapes of MatMul and the BatchMatMul ops.
#pragma once

#include <string_view>

#include "base/attrs.h"
#include "base/shape.h"
#include "geometry/contraction.h"

namespace runnel {

struct MatrixProductSpec {
  enum class Batch { kNone, kEqual, kBroadcast };

  MatrixProductSpec(std::string_view op, const Attrs& attrs);

  // Fails with INVALID_ARGUMENT if the factors do not fit.
  PartialShape result_shape(const PartialShape& a, const PartialShape& b) const;
  Contraction contraction(const Dims& a, const Dims& b, const Dims& result) const;

  bool conjugates_a() const { return transpose_a && batch != Batch::kNone; }
  bool conjugates_b() const { return transpose_b && batch != Batch::kNone; }

  Batch batch;
  bool transpose_a;
  bool transpose_b;
};

}  // namespace runnel
