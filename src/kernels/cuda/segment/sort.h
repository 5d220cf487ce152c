// The one use of CUB, which is slow to compile.
#pragma once

#include "backend/kernel_context.h"

namespace runnel::cuda {

struct Pairs {
  const uint32_t* keys;
  const uint32_t* values;
};

// A stable sort into scratch memory. The time grows with the number of bits in `highest_key`.
Pairs sort_pairs(KernelContext& context, Pairs pairs, int64_t size, int64_t highest_key);

}  // namespace runnel::cuda
