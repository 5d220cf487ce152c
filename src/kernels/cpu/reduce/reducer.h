// Reductions over any axes, for any dtype.
#pragma once

#include "backend/kernel_context.h"
#include "kernels/cpu/reduce/fold.h"
#include "numerics/statistics.h"

namespace runnel::cpu {

// What a reduction does to one dtype. Elements are loaded as accumulators, which are folded and then finished.
struct Reducer {
  Fold fold;
  // Bytes per value that `load` reads. A complex sum treats its parts as separate values.
  int64_t input_size;
  int64_t values_per_element = 1;
  // Null if the inputs are accumulators already.
  void (*load)(const void* input, int64_t count, void* accumulators) = nullptr;
  // Null if the accumulators are the results. Each stands for `reduced_count` elements. May run in place.
  void (*finish)(const void* accumulators, int64_t count, int64_t reduced_count, void* output) = nullptr;
  // The accumulator of no elements.
  alignas(8) char empty[kMaxFoldElementSize] = {};
};

// Maximum and minimum take the real types and bool; the others take the numeric types.
Reducer make_reducer(Statistic statistic, DType dtype);

// Reduces the axes that `mask` marks. `output` has the input's dtype.
void reduce(KernelContext& context, const Reducer& reducer, const void* input, const Dims& shape, const Dims& mask,
            void* output);

}  // namespace runnel::cpu
