#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/device/card.h"
#include "kernels/cuda/segment/sort.h"

namespace runnel::cuda {

Pairs sort_pairs(KernelContext& context, Pairs pairs, int64_t size, int64_t highest_key) {
  if (size <= 1 || highest_key == 0) return pairs;
  auto* keys = context.scratch<uint32_t>(size);
  auto* values = context.scratch<uint32_t>(size);
  const int bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(highest_key)));
  size_t workspace_bytes = 0;
  const auto sort = [&](void* workspace) {
    check(cub::DeviceRadixSort::SortPairs(workspace, workspace_bytes, pairs.keys, keys, pairs.values, values,
                                          static_cast<uint32_t>(size), 0, bits, card_of(context).stream()),
          "sorting");
  };
  sort(nullptr);  // only asks for the workspace's size
  sort(context.scratch_bytes(static_cast<int64_t>(workspace_bytes)));
  return {keys, values};
}

}  // namespace runnel::cuda
