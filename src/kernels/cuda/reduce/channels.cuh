// The channels of a tensor in either data format, and maps with coefficients for each.
#pragma once

#include "geometry/reduction.h"
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/storage.cuh"

namespace runnel::cuda {

// A tensor seen as [outer, channels, inner].
struct Channels {
  Channels(const TensorView& x, int axis) : count(x.dim(axis)) {
    if (x.size() == 0) return;
    const AxisSplit split = split_around(x.shape(), axis, axis + 1);
    outer = split.outer;
    inner = Divisor<uint64_t>(split.inner);
  }

  // The elements of one channel, and those of one outer index.
  __host__ __device__ int64_t rows() const { return outer * static_cast<int64_t>(inner.value()); }
  __host__ __device__ int64_t slab() const { return count * static_cast<int64_t>(inner.value()); }
  __device__ __forceinline__ int64_t element(uint64_t row, int64_t channel) const {
    const uint64_t position = inner.split(row);
    return (row * count + channel) * inner.value() + position;
  }

  int64_t outer = 0;
  int64_t count;
  Divisor<uint64_t> inner;
};

// A thread takes the same pack of this many slabs, which share their coefficients.
inline constexpr int kSlabsPerThread = 4;

template <class T, int kPack, class Map>
__global__ void __launch_bounds__(kBlockThreads)
    map_slabs(const Channels channels, const Map map, const Divisor<uint64_t> packs_per_slab, const T* x,
              const T* other, T* output) {
  follow_earlier_kernels();
  auto group = static_cast<uint64_t>(first_item());
  const int64_t position = packs_per_slab.split(group) * kPack;
  const int64_t slabs = channels.outer - static_cast<int64_t>(group) * kSlabsPerThread;
  if (slabs <= 0) return;
  if (first_item() == 0) map.once();
  const int64_t first = group * kSlabsPerThread * channels.slab() + position;
  Pack<T, kPack> values[kSlabsPerThread] = {};
  Pack<T, kPack> others[kSlabsPerThread] = {};
#pragma unroll
  for (int k = 0; k < kSlabsPerThread; ++k) {
    if (k < slabs) values[k] = load_pack<kPack>(x + first + k * channels.slab());
    if (k < slabs && Map::kTakesOther) others[k] = load_pack<kPack>(other + first + k * channels.slab());
  }
#pragma unroll
  for (int i = 0; i < kPack; ++i) {
    const auto formula = map.for_channel(channels.inner.quotient(position + i));
#pragma unroll
    for (int k = 0; k < kSlabsPerThread; ++k) {
      values[k][i] = to_storage<T>(formula(from_storage(values[k][i]), from_storage(others[k][i])));
    }
  }
#pragma unroll
  for (int k = 0; k < kSlabsPerThread; ++k) {
    if (k < slabs) store_pack(output + first + k * channels.slab(), values[k]);
  }
}

// output = map.for_channel(channel)(x, other). `other` is read only if Map::kTakesOther. Unless the tensor is
// empty, one thread also calls map.once().
template <class T, class Map>
void map_channels(KernelContext& context, const Channels& channels, const Map& map, const T* x, const T* other,
                  T* output) {
  constexpr int kPack = kPackSize<float>;
  const bool is_packed = channels.slab() % kPack == 0 && are_aligned(kPack * sizeof(T), x, other, output);
  const int64_t packs = is_packed ? channels.slab() / kPack : channels.slab();
  launch(context, is_packed ? map_slabs<T, kPack, Map> : map_slabs<T, 1, Map>,
         grid_for(packs * ceil_div(channels.outer, kSlabsPerThread)).early(), channels, map, Divisor<uint64_t>(packs),
         x, other, output);
}

}  // namespace runnel::cuda
