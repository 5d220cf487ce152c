// Where the operands of an element-wise kernel lie, relative to its dense result.
#pragma once

#include <span>

#include "base/shape.h"

namespace runnel::cuda {

inline constexpr int kMaxOperands = 3;  // of one op
inline constexpr int kMaxLayoutOperands = 16;
inline constexpr int kMaxMapAxes = 8;

// Neighbouring axes that every operand crosses alike are merged, so equal shapes and scalars need one axis.
struct MapLayout {
  // The operands' shapes broadcast to `result`, which is not empty.
  MapLayout(const Dims& result, std::span<const Dims> operands);

  int rank = 0;  // at least 1
  // Innermost first. Along that axis, a stride is 0 or 1.
  int64_t sizes[kMaxMapAxes] = {};
  int64_t strides[kMaxMapAxes][kMaxLayoutOperands] = {};
};

}  // namespace runnel::cuda
