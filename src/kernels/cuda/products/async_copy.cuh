// Copies into shared memory that run behind the arithmetic.
#pragma once

#include "kernels/cuda/device/launch.cuh"

namespace runnel::cuda {

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Starts a copy into shared memory, of zeros if the source is absent. Cards before Ampere finish it at once.
template <int kCount, class T>
__device__ __forceinline__ void start_copy(T* target, const T* source, bool is_present) {
#if __CUDA_ARCH__ >= 800
  constexpr int kBytes = kCount * sizeof(T);
  const uint32_t address = shared_address(target);
  const int read = is_present ? kBytes : 0;
  if constexpr (kBytes == kPackBytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(source), "r"(read));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(source), "n"(kBytes), "r"(read));
  }
#else
  store_pack(target, is_present ? load_pack<kCount>(source) : Pack<T, kCount>{});
#endif
}

// The same, but an absent source leaves the target as it is.
template <int kCount, class T>
__device__ __forceinline__ void start_copy_if(bool is_present, T* target, const T* source) {
#if __CUDA_ARCH__ >= 800
  if constexpr (kCount * sizeof(T) == kPackBytes) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16; }" ::"r"(
                     shared_address(target)),
                 "l"(source), "r"(static_cast<int>(is_present)));
  } else if (is_present) {
    start_copy<kCount>(target, source, true);
  }
#else
  if (is_present) start_copy<kCount>(target, source, true);
#endif
}

// Starts bringing whole packs of this memory into the card's cache, from Hopper on. The cache is always coherent, so
// this may run ahead of the kernels that write the memory.
__device__ __forceinline__ void start_caching(const void* memory, int bytes) {
#if __CUDA_ARCH__ >= 900
  const int skipped = -static_cast<int>(reinterpret_cast<uintptr_t>(memory) % kPackBytes) & (kPackBytes - 1);
  if (const int whole = (bytes - skipped) & -kPackBytes; whole > 0) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(static_cast<const char*>(memory) + skipped),
                 "r"(whole));
  }
#endif
}

__device__ __forceinline__ void close_copy_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;");
#endif
}

// Waits for all of this thread's groups but the latest `kPending`.
template <int kPending>
__device__ __forceinline__ void wait_for_copy_groups() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

}  // namespace runnel::cuda
