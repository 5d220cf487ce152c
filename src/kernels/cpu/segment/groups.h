// Gathering entries into segments, in their original order.
#pragma once

#include "backend/kernel_context.h"
#include "geometry/segments.h"

namespace runnel::cpu {

inline IndexArray indices_of(const TensorView& tensor) { return {tensor.raw(), tensor.dtype(), tensor.size()}; }

// Group g has the entries from offsets[g] up to offsets[g + 1]. The arrays are scratch, or a kernel's input.
struct Groups {
  int64_t count = 0;
  const int64_t* offsets = nullptr;
  const int64_t* rows = nullptr;     // the row that each entry stands for; null if entry i is row i
  const int64_t* targets = nullptr;  // each group's row of the output; null if that is g

  int64_t entry_count() const { return offsets[count]; }
  int64_t size(int64_t group) const { return offsets[group + 1] - offsets[group]; }
  int64_t target(int64_t group) const { return targets ? targets[group] : group; }
};

// Fails, naming the first, unless every value is in [lowest, limit).
void require_in_range(KernelContext& context, const char* role, IndexArray values, int64_t lowest, int64_t limit);
void require_sorted(KernelContext& context, IndexArray ids, int64_t segment_count);

// The values themselves if they are int64.
const int64_t* widened(KernelContext& context, IndexArray values);

// These trust that every key is below `key_count`, and drop the entries whose key is negative.

// A group for every key, of keys that are sorted and not negative.
Groups group_sorted(KernelContext& context, IndexArray keys, int64_t key_count);
// A group for every key. Entry i stands for row i, or for `rows[i]` if those are given.
Groups group_by_key(KernelContext& context, IndexArray keys, int64_t key_count, const IndexArray* rows = nullptr);
// The same, but it moves the entries' rows, of 4 or 8 bytes, into `moved` instead of listing them.
Groups move_by_key(KernelContext& context, IndexArray keys, int64_t key_count, const void* rows, int64_t row_bytes,
                   void* moved);
// A group for every key that occurs, in ascending order. The time does not grow with `key_count`.
Groups group_occurring_keys(KernelContext& context, IndexArray keys, int64_t key_count);

}  // namespace runnel::cpu
