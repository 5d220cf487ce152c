// Searching sorted rows, and finding the largest elements of a row. The inputs' shapes have been checked.
#pragma once

#include "backend/kernel_context.h"

namespace runnel {

namespace device {

// Makes output 0 the `sorted_position` of each value of input 1 in its row of input 0.
void search_sorted(KernelContext& context, bool passes_ties);

// Fills each row of `values` with the best Candidates of input 0's, in order, and makes output 1 their columns.
void find_largest(KernelContext& context, const MutableTensorView& values);

// Whether each target of input 1 is among the k best predictions in its row of input 0.
// A target that ties for the last place is in. One that is out of range, or in a row that is not finite, is out.
void rank_targets(KernelContext& context, int64_t k, bool* is_in);

}  // namespace device

}  // namespace runnel
