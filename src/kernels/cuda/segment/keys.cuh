// Turns ids and indices into checked 32-bit keys.
#pragma once

#include "geometry/segments.h"
#include "kernels/cuda/device/errors.h"
#include "kernels/cuda/device/launch.cuh"

namespace runnel::cuda {

inline IndexArray indices_of(const TensorView& tensor) { return {tensor.raw(), tensor.dtype(), tensor.size()}; }

// An entry that is dropped has the key `count`, so that it sorts last.
struct Keys {
  const uint32_t* data;
  const uint32_t* numbers;  // 0, 1, 2 and so on, if they were asked for
  int64_t size;
  int64_t count;
};

enum class Numbers { kWithout, kWith };
enum class Negatives { kReported, kDropped };

// Fails with UNIMPLEMENTED if positions or keys would not fit in 31 bits.
void require_small_keys(int64_t size, int64_t key_count);

// Ids as their own keys. Those outside [0, count) are reported and dropped.
Keys checked_keys(KernelContext& context, const char* role, IndexArray ids, int64_t count, Negatives negatives,
                  Numbers numbers);

// How often each key occurs.
const uint32_t* count_keys(KernelContext& context, const Keys& keys);

inline constexpr int kKeysPerThread = 4;

template <class KeyOf>
__global__ void write_keys(const __grid_constant__ KeyOf key_of, int64_t size, uint32_t count, uint32_t* keys,
                           uint32_t* numbers) {
  const int64_t first = int64_t{blockIdx.x} * kBlockThreads * kKeysPerThread + threadIdx.x;
  int64_t own[kKeysPerThread];
#pragma unroll
  for (int k = 0; k < kKeysPerThread; ++k) {
    if (const int64_t i = first + k * kBlockThreads; i < size) own[k] = key_of(i);
  }
#pragma unroll
  for (int k = 0; k < kKeysPerThread; ++k) {
    const int64_t i = first + k * kBlockThreads;
    if (i >= size) return;
    keys[i] = own[k] < 0 ? count : static_cast<uint32_t>(own[k]);
    if (numbers) numbers[i] = static_cast<uint32_t>(i);
  }
}

// `key_of(i)` runs on the card, and gives a key below `count`, or a negative number to drop the entry.
template <class KeyOf>
Keys make_keys(KernelContext& context, KeyOf key_of, int64_t size, int64_t count, Numbers wanted) {
  require_small_keys(size, count);
  auto* keys = context.scratch<uint32_t>(size);
  auto* numbers = wanted == Numbers::kWith ? context.scratch<uint32_t>(size) : nullptr;
  launch(context, write_keys<KeyOf>, grid_for(ceil_div(size, kKeysPerThread)), key_of, size,
         static_cast<uint32_t>(count), keys, numbers);
  return {keys, numbers, size, count};
}

}  // namespace runnel::cuda
