// One factor's part of a tile in shared memory: `kLines` rows or columns, by `kDepth` terms.
#pragma once

#include "kernels/cuda/device/launch.cuh"

namespace runnel::cuda {

// Starts a copy into shared memory, of zeros if the source is absent. Cards before Ampere finish it at once.
template <int kCount, class T>
__device__ __forceinline__ void start_copy(T* target, const T* source, bool is_present) {
#if __CUDA_ARCH__ >= 800
  constexpr int kBytes = kCount * sizeof(T);
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(target));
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

// A panel keeps the direction in which its factor is contiguous, so that it can be filled 16 bytes at a time.
// Each reader takes `kOwn` lines, in groups of neighbours.
template <class T, int kLines, int kDepth, int kOwn, bool kAlongTerms>
struct alignas(kPackBytes) Panel {
  static constexpr int kPack = kPackSize<T>;
  static constexpr int kGroup = kOwn < kPack ? kOwn : kPack;
  static constexpr int kReaders = kLines / kOwn;

  static __device__ __forceinline__ int first_line(int reader, int group) {
    return (group * kReaders + reader) * kGroup;
  }

  // Calls copy.operator()<kWidth>(target, line, term) for this thread's share.
  template <int kThreads, int kWidth, class Copy>
  __device__ __forceinline__ void fill(const Copy& copy) {
    constexpr unsigned kAcross = (kAlongTerms ? kDepth : kLines) / kWidth;
    constexpr unsigned kItems = kLines * kDepth / kWidth;
    static_assert(kThreads % kAcross == 0);
    constexpr int kUnrolled = kWidth > 1 ? 16 : 4;
    const unsigned minor = threadIdx.x % kAcross * kWidth;
#pragma unroll kUnrolled
    for (unsigned first = 0; first < kItems; first += kThreads) {
      if (kItems % kThreads != 0 && first + threadIdx.x >= kItems) break;
      const unsigned major = first / kAcross + threadIdx.x / kAcross;
      if constexpr (kAlongTerms) {
        copy.template operator()<kWidth>(values + major * kPitch + minor, major % kGroups * kGroup + major / kGroups,
                                         minor);
      } else {
        copy.template operator()<kWidth>(values + major * kPitch + minor, minor, major);
      }
    }
  }

  // Reads `kPack` terms of a reader's lines.
  __device__ __forceinline__ void read(int reader, int first_term, T (&own)[kOwn][kPack]) const {
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      if constexpr (kAlongTerms) {
        const int slot = i % kGroup * kGroups + i / kGroup * kReaders + reader;
        const auto terms = load_pack<kPack>(values + slot * kPitch + first_term);
#pragma unroll
        for (int term = 0; term < kPack; ++term) own[i][term] = terms[term];
      } else if (i % kGroup == 0) {
#pragma unroll
        for (int term = 0; term < kPack; ++term) {
          const auto lines = load_pack<kGroup>(values + (first_term + term) * kPitch + first_line(reader, i / kGroup));
#pragma unroll
          for (int line = 0; line < kGroup; ++line) own[i + line][term] = lines[line];
        }
      }
    }
  }

  // Along the terms, the lines are padded, and stored with each group's first line first, then each group's second
  // and so on. Neighbouring readers then use different banks.
  static constexpr int kGroups = kLines / kGroup;
  static constexpr int kPitch = kAlongTerms ? kDepth + kPack : kLines;
  T values[kPitch * (kAlongTerms ? kLines : kDepth)];
};

}  // namespace runnel::cuda
