// Sums over each channel of a tensor, and maps with coefficients for each channel, in either data format.
#pragma once

#include "geometry/contraction.h"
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

// The sums of one factor, and of its products with another.
struct alignas(8) Moments {
  float first;
  float product;
};

// The results of the chains of geometry/contraction.h, as [chains, channels].
struct ChainSums {
  Moments* data;
  int64_t chains;
  int64_t channels;

  __device__ Moments total(int64_t channel) const {
    Moments sums = chains > 0 ? data[channel] : Moments{};
#pragma unroll 8
    for (int64_t chain = 1; chain < chains; ++chain) {
      const Moments next = data[chain * channels + channel];
      sums = {sums.first + next.first, sums.product + next.product};
    }
    return sums;
  }
};

// A block takes one chain of as many channels as fill a memory sector with floats.
inline constexpr int kTileChannels = 8;
inline constexpr int kTileRows = kBlockThreads;

// Nothing can shorten a chain, so the last warp does nothing but add, while the others fetch its next tile.
template <class T>
__global__ void __launch_bounds__(kBlockThreads + kWarpSize)
    sum_chains(const Channels channels, const T* x, const float* centres, const T* weights, const ChainSums sums,
               const Divisor<uint64_t> tiles_per_row) {
  __shared__ float2 tiles[2][kTileRows][kTileChannels + 1];
  uint64_t chain = blockIdx.x;
  const int64_t first_channel = tiles_per_row.split(chain) * kTileChannels;
  const auto width = static_cast<int>(minimum<int64_t>(channels.count - first_channel, kTileChannels));
  const int64_t first_row = chain * kChainLength;
  const auto length = static_cast<int>(minimum<int64_t>(channels.rows() - first_row, kChainLength));
  const int thread = threadIdx.x;
  const bool runs_along_rows = channels.inner.value() > 1;

  const auto fetch_tile = [&](int start) {
    float2 factors[kTileChannels] = {};
    const auto row_of = [&](int k) { return runs_along_rows ? thread : (k * kBlockThreads + thread) / kTileChannels; };
    const auto column_of = [&](int k) { return runs_along_rows ? k : thread % kTileChannels; };
#pragma unroll
    for (int k = 0; k < kTileChannels; ++k) {
      // Reading the edge again keeps the loads free of branches, so that they overlap.
      const int64_t channel = first_channel + min(column_of(k), width - 1);
      const int64_t element = channels.element(first_row + min(start + row_of(k), length - 1), channel);
      const float centred = from_storage(x[element]) - (centres ? centres[channel] : 0);
      factors[k] = {weights ? from_storage(weights[element]) : centred, centred};
    }
#pragma unroll
    for (int k = 0; k < kTileChannels; ++k) tiles[start / kTileRows % 2][row_of(k)][column_of(k)] = factors[k];
  };

  const int column = thread - kBlockThreads;
  Moments own{};
#pragma unroll 1
  for (int start = -kTileRows; start < length; start += kTileRows) {
    if (column < 0) {
      if (start + kTileRows < length) fetch_tile(start + kTileRows);
    } else if (start >= 0 && column < width) {
      const int rows = min(length - start, kTileRows);
#pragma unroll 16
      for (int row = 0; row < rows; ++row) {
        const float2 factors = tiles[start / kTileRows % 2][row][column];
        own = {own.first + factors.x, mul_add(factors.x, factors.y, own.product)};
      }
    }
    __syncthreads();
  }
  if (column >= 0 && column < width) sums.data[chain * channels.count + first_channel + column] = own;
}

// The sums of w and of w * (x - centre). Null `centres` are zeros, and null `weights` are x - centre too.
template <class T>
ChainSums sum_channels(KernelContext& context, const Channels& channels, const T* x, const float* centres,
                       const T* weights) {
  constexpr int kThreads = kBlockThreads + kWarpSize;
  const int64_t chains = ceil_div(channels.rows(), kChainLength);
  const int64_t tiles = ceil_div(channels.count, kTileChannels);
  const ChainSums sums{context.scratch<Moments>(chains * channels.count), chains, channels.count};
  launch(context, sum_chains<T>, grid_for(chains * tiles * kThreads, kThreads), channels, x, centres, weights, sums,
         Divisor<uint64_t>(tiles));
  return sums;
}

// A thread takes the same pack of this many slabs, which share their coefficients.
inline constexpr int kSlabsPerThread = 4;

template <class T, int kPack, class Map>
__global__ void __launch_bounds__(kBlockThreads)
    map_slabs(const Channels channels, const Map map, const Divisor<uint64_t> packs_per_slab, const T* x,
              const T* other, T* output) {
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
         grid_for(packs * ceil_div(channels.outer, kSlabsPerThread)), channels, map, Divisor<uint64_t>(packs), x, other,
         output);
}

}  // namespace runnel::cuda
