// The copy behind concatenating, stacking and their inverses.
#pragma once

#include "kernels/common/movement.h"

namespace runnel {

// A piece, as columns [begin, end) of the whole.
struct Band {
  char* data;
  int64_t begin;
  int64_t end;
};

namespace device {

// The bands lie side by side and cover the whole, which is not empty.
void move_bands(KernelContext& context, MoveKind kind, const TensorView& whole, std::span<const Band> bands);

}  // namespace device

}  // namespace runnel
