// Entries sorted into segments, in their original order.
#pragma once

#include "kernels/cuda/segment/keys.cuh"

namespace runnel::cuda {

struct alignas(8) Span {
  uint32_t first;
  uint32_t last;
};

// The first position in [low, high) whose key is not below `key`.
__device__ inline uint32_t lower_bound(const uint32_t* keys, uint32_t low, uint32_t high, uint32_t key) {
  while (low < high) {
    const uint32_t middle = low + (high - low) / 2;
    if (keys[middle] < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// It means nothing once the run has failed, so ask a RunGuard before reading it.
struct Groups {
  const uint32_t* keys;  // ascending; an entry whose key is `key_count` is dropped
  int key_stride;        // in words: the keys may be the low halves of int64 ids
  uint32_t size;
  uint32_t key_count;
  const uint32_t* rows;  // the row that each entry stands for; null if entry i is row i
  const Span* spans;     // each key's entries; null if they are to be searched for, and then the stride is 1

  __device__ uint32_t key_at(uint32_t entry) const { return keys[size_t{entry} * key_stride]; }
  __device__ bool starts_group(uint32_t entry) const { return entry == 0 || key_at(entry - 1) != key_at(entry); }
  __device__ bool ends_group(uint32_t entry) const { return entry + 1 == size || starts_group(entry + 1); }

  // The entries of the key that `entry` has.
  __device__ Span span_around(uint32_t entry, uint32_t key) const {
    if (spans) return spans[key];
    return {starts_group(entry) ? entry : lower_bound(keys, 0, entry, key),
            ends_group(entry) ? entry + 1 : lower_bound(keys, entry, size, key + 1)};
  }
};

// Reports ids that are unsorted or outside [0, count). The ids are int32 or int64.
Groups group_sorted(KernelContext& context, IndexArray ids, int64_t count);

// Without spans. `rows` has a word for each key, which moves with it.
Groups sort_by_key(KernelContext& context, const Keys& keys, const uint32_t* rows);

// Takes time in proportion to the number of possible keys.
void add_spans(KernelContext& context, Groups& groups);

// Replaces each key by its rank among those that occur, and returns those in ascending order. Waits for the card.
const uint32_t* rank_keys(KernelContext& context, Groups& groups);

}  // namespace runnel::cuda
