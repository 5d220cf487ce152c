// The lanes of numerics/reduction_order.h as the threads of a warp.
#pragma once

#include "kernels/cuda/device/launch.cuh"
#include "numerics/reduction_order.h"

namespace runnel::cuda {

static_assert(kReductionLanes == kWarpSize);
inline constexpr unsigned kWholeWarp = ~0U;
// Loads that a thread starts before it uses the first: enough to keep the memory busy.
inline constexpr int kLoadBatch = 8;

// Applies a warp shuffle to each word of a value.
template <class T, class Shuffle>
__device__ __forceinline__ T shuffle_words(T value, Shuffle shuffle) {
  auto words = bits_as<Pack<uint32_t, sizeof(T) / 4>>(value);
#pragma unroll
  for (unsigned i = 0; i < sizeof(T) / 4; ++i) words[i] = shuffle(words[i]);
  return bits_as<T>(words);
}

template <class T>
__device__ __forceinline__ T from_thread_ahead(T value, int distance) {
  return shuffle_words(value, [=](uint32_t word) { return __shfl_down_sync(kWholeWarp, word, distance); });
}

template <class T>
__device__ __forceinline__ T from_lane(T value, int lane) {
  return shuffle_words(value, [=](uint32_t word) { return __shfl_sync(kWholeWarp, word, lane); });
}

// Calls use(k, fetch(k)) for each k in turn that is below both `count` and kLoadBatch, with all the fetches first.
template <class Fetch, class Use>
__device__ __forceinline__ void visit_batch(int count, Fetch fetch, Use use) {
  decltype(fetch(0)) fetched[kLoadBatch];
#pragma unroll
  for (int k = 0; k < kLoadBatch; ++k) {
    if (k < count) fetched[k] = fetch(k);
  }
#pragma unroll
  for (int k = 0; k < kLoadBatch; ++k) {
    if (k < count) use(k, fetched[k]);
  }
}

// Calls use(i, fetch(i)) for each of a block's `count` elements that belongs to `lane`, in ascending order.
template <class Fetch, class Use>
__device__ __forceinline__ void visit_lane(int lane, int count, Fetch fetch, Use use) {
#pragma unroll 1
  for (int first = lane; first < count; first += kLoadBatch * kReductionLanes) {
    visit_batch((count - first + kReductionLanes - 1) / kReductionLanes,
                [&](int k) { return fetch(first + k * kReductionLanes); },
                [&](int k, const auto& value) { use(first + k * kReductionLanes, value); });
  }
}

// The length of the block that starts `left` elements before the end of its run.
__device__ __forceinline__ int block_length(int64_t left) {
  return static_cast<int>(minimum<int64_t>(left, kReductionBlock));
}

}  // namespace runnel::cuda
