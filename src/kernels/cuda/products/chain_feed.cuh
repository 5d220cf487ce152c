// A chain of additions takes a term every four cycles, but only if each is in a register by then.
#pragma once

#include "kernels/cuda/products/async_copy.cuh"

namespace runnel::cuda {

// For a whole warp, from four rows of floats in shared memory: each lane gets column `lane % kColumns` of them all,
// in one instruction.
template <int kColumns>
__device__ __forceinline__ Pack<float, 4> load_column(const float* rows) {
  const unsigned lane = threadIdx.x % kWarpSize;
  Pack<float, 4> column;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=f"(column[0]), "=f"(column[1]), "=f"(column[2]), "=f"(column[3])
               : "r"(shared_address(rows + lane / 8 * kColumns + lane % (kColumns / 4) * 4))
               : "memory");
  return column;
}

// Calls add(load(i)) for each i below `count`. Left alone, the compiler would load each just before it is needed. It
// waits for all of a loop's loads at the top of the loop, so `kRun` turns are unrolled.
template <int kAhead, int kRun, class Load, class Add>
__device__ __forceinline__ void feed_chain(int count, Load load, Add add) {
  int first = 0;
#pragma unroll 1
  for (; first + kRun <= count; first += kRun) {
    decltype(load(0)) loaded[kAhead];
#pragma unroll
    for (int i = -kAhead; i < kRun; ++i) {
      if (i >= 0) add(loaded[i % kAhead]);
      if (i + kAhead < kRun) loaded[(i + kAhead) % kAhead] = load(first + i + kAhead);
    }
  }
  if constexpr (kRun > 1) {
    constexpr int kShorter = kRun / 8 > 1 ? kRun / 8 : 1;
    feed_chain<(kAhead < kShorter ? kAhead : kShorter), kShorter>(
        count - first, [&](int i) { return load(first + i); }, add);
  }
}

}  // namespace runnel::cuda
