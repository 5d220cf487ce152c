// Reduces groups of rows in the order of numerics/segment_order.h.
#pragma once

#include "kernels/cuda/segment/groups.cuh"
#include "numerics/segment_order.h"

namespace runnel::cuda {

using SegmentReals = Join<FloatTypes, IndexTypes>;
using SegmentTypes = Join<SegmentReals, ComplexTypes>;

// Those of an op's dtypes that have kernels here.
constexpr DTypeSet among(DTypeSet wanted, DTypeSet built) { return DTypeSet(wanted.bits & built.bits); }

// Rows of `width` elements. The dtype is the output's or, for a sum, the one in which that is computed.
struct Rows {
  DType dtype;
  const void* data;
  int64_t width;
  bool is_repeated = false;  // every row is the first
};

// Once the run has failed, every group counts as empty. Groups without spans need a rule that keeps empty rows.
void reduce_groups(KernelContext& context, SegmentRule rule, Rows source, const Groups& groups,
                   const MutableTensorView& output);

// What `reduce_by_key` needs of its keys. A row of one word is sorted itself, and is then read in sequence.
Numbers numbers_for(const Rows& source);

// Row i goes to the output's row keys[i].
void reduce_by_key(KernelContext& context, SegmentRule rule, Rows source, const Keys& keys,
                   const MutableTensorView& output);

}  // namespace runnel::cuda
