// A function of one 16-bit element, as a table of all its results.
#pragma once

#include "kernels/cuda/device/card.h"

namespace runnel::cuda {

inline constexpr int kHalfTableEntries = 1 << 16;
inline constexpr size_t kHalfTableBytes = kHalfTableEntries * sizeof(uint16_t);

// In scratch memory.
uint16_t* identity_table(KernelContext& context);

// The table must fit the card's shared memory, and the tensors be aligned to 16 bytes. They may be the same one,
// and have fewer than 2^31 elements.
void look_up(const KernelContext& context, const uint16_t* table, const uint16_t* input, uint16_t* output,
             int64_t count);

}  // namespace runnel::cuda
