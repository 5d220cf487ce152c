// The operands that the planner's fused gather and segment sum take. Its kernels decline any others.
//
// The inputs are GatherV2's three, whose axis is 0, and UnsortedSegmentSum's last two. The masked form adds the
// condition and the other operand of a SelectV2 on the gathered rows.
#pragma once

#include "base/dtype.h"

namespace runnel {

template <class Context>
bool gathers_a_row_per_id(const Context& context) {
  const auto indices = context.input(1);
  return context.input(0).rank() > 0 && indices.rank() == 1 && context.input(3).shape() == indices.shape() &&
         IndexTypes::kSet.contains(indices.dtype());
}

template <class Context>
bool masks_whole_rows(const Context& context) {
  const auto mask = context.input(5);
  return mask.rank() > 0 && mask.rank() == context.input(0).rank() && mask.size() > 0 && mask.dim(0) == mask.size() &&
         mask.size() == context.input(1).size() && context.input(6).rank() == 0;
}

}  // namespace runnel
