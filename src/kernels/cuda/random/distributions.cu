// Fills a tensor with independent samples. Each thread makes one group, from the same blocks as the CPU.
#include "numerics/distributions.h"

#include "kernels/common/samplers.h"
#include "kernels/cuda/device/launch.cuh"

namespace runnel::cuda {
namespace {

using numerics::kGroupSize;

template <class T, Distribution kDistribution>
__device__ __forceinline__ void make_group(const Draw& draw, int64_t index, T* group) {
  if constexpr (kDistribution == Distribution::kUniform) {
    numerics::uniform_group(draw.stream.block(index), group);
  } else if constexpr (kDistribution == Distribution::kNormal) {
    numerics::normal_group(draw.stream.block(index), group);
  } else if constexpr (kDistribution == Distribution::kTruncatedNormal) {
    numerics::complete_truncated_group(draw.stream, index * numerics::kBlocksPerTruncatedGroup<T>, group, 0);
  } else {
    numerics::integer_group(draw.stream.block(index), static_cast<T>(draw.lowest), static_cast<T>(draw.range), group);
  }
}

// The output is newly allocated, and so aligned for packs.
template <class T, Distribution kDistribution>
__global__ void fill_groups(const Draw draw, int64_t size, T* output) {
  for (int64_t index = first_item(); index * kGroupSize<T> < size; index += item_step()) {
    Pack<T, kGroupSize<T>> group;
    make_group<T, kDistribution>(draw, index, group.items);
    const int64_t first = index * kGroupSize<T>;
    if (first + kGroupSize<T> <= size) {
      store_pack(output + first, group);
      continue;
    }
#pragma unroll
    for (int i = 0; i < kGroupSize<T>; ++i) {
      if (first + i < size) output[first + i] = group[i];
    }
  }
}

// Several groups for each thread of a large tensor spread the cost of starting it.
constexpr int64_t kMaxThreads = int64_t{1} << 22;

template <class T, Distribution kDistribution>
void fill(const KernelContext& context, const Draw& draw, const MutableTensorView& output) {
  launch(context, fill_groups<T, kDistribution>, grid_for(minimum(ceil_div(output.size(), kGroupSize<T>), kMaxThreads)),
         draw, output.size(), output.data<T>());
}

void fill_with_samples(KernelContext& context, const Draw& draw, const MutableTensorView& output) {
  if (draw.distribution == Distribution::kInteger) {
    if (element_size(output.dtype()) == sizeof(uint32_t))
      return fill<uint32_t, Distribution::kInteger>(context, draw, output);
    return fill<uint64_t, Distribution::kInteger>(context, draw, output);
  }
  dispatch(FloatTypes{}, output.dtype(), [&]<class T>() {
    if (draw.distribution == Distribution::kUniform) return fill<T, Distribution::kUniform>(context, draw, output);
    if (draw.distribution == Distribution::kNormal) return fill<T, Distribution::kNormal>(context, draw, output);
    fill<T, Distribution::kTruncatedNormal>(context, draw, output);
  });
}

}  // namespace

void register_distribution_kernels(KernelTable& table) { add_samplers(table, fill_with_samples); }

}  // namespace runnel::cuda
