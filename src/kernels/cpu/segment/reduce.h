// Reduces groups of rows in the order of numerics/segment_order.h.
#pragma once

#include "kernels/cpu/segment/groups.h"
#include "numerics/segment_order.h"

namespace runnel::cpu {

// Rows of `width` elements. The dtype is the output's, or the one in which that is computed.
struct Rows {
  DType dtype;
  const void* data;
  int64_t width;
  bool is_repeated = false;  // every row is the first
};

void reduce_groups(KernelContext& context, SegmentRule rule, Rows source, const Groups& groups,
                   const MutableTensorView& output);

// Row i goes to the output's row keys[i], or nowhere if that is negative. The keys are trusted to be in range,
// and the source has the output's dtype.
void reduce_by_key(KernelContext& context, SegmentRule rule, Rows source, IndexArray keys,
                   const MutableTensorView& output);

}  // namespace runnel::cpu
