// Sums over each channel of a tensor, in either data format.
#pragma once

#include "geometry/contraction.h"
#include "kernels/cuda/products/chain_feed.cuh"
#include "kernels/cuda/reduce/channels.cuh"

namespace runnel::cuda {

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
    constexpr int kAtOnce = 32;
    for (int64_t first = 1; first < chains; first += kAtOnce) {
      Moments next[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) next[i] = data[minimum(first + i, chains - 1) * channels + channel];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (first + i < chains) sums = {sums.first + next[i].first, sums.product + next[i].product};
      }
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

inline constexpr int kStageElements = 4096;
inline constexpr int kStreamedStages = 4;
inline constexpr int kStreamingThreads = 128;

// The same where the channels come last, in whole tiles. The rows are copied as they are, several tiles ahead.
template <class T, int kChannels, bool kHasWeights>
__global__ void __launch_bounds__(kStreamingThreads + kWarpSize, 3)
    sum_streamed_chains(const Channels channels, const T* x, const float* centres, const T* weights,
                        const ChainSums sums, const Divisor<uint64_t> tiles_per_row) {
  constexpr int kPack = kPackSize<T>;
  constexpr int kRowPacks = kChannels / kPack;
  constexpr int kRows = kStageElements / kChannels / (kHasWeights ? 2 : 1);
  constexpr int kAtOnce = 4;
  using Stage = T[kHasWeights ? 2 : 1][kRows][kChannels];
  extern __shared__ __align__(16) char stage_memory[];
  const auto stage_of = [](int start) -> Stage& {
    return reinterpret_cast<Stage*>(stage_memory)[start / kRows % kStreamedStages];
  };
  uint64_t chain = blockIdx.x;
  const int64_t first_channel = tiles_per_row.split(chain) * kChannels;
  const int64_t first = chain * kChainLength * channels.count + first_channel;
  const auto length = static_cast<int>(minimum<int64_t>(channels.outer - chain * kChainLength, kChainLength));
  const bool adds = threadIdx.x >= kStreamingThreads;
  const int column = threadIdx.x % kChannels;
  follow_earlier_kernels();

  const float centre = adds && centres ? centres[first_channel + column] : 0;
  Moments own{};
  const auto add_row = [&](T element, T stored_weight) {
    const float centred = from_storage(element) - centre;
    const float weight = kHasWeights ? from_storage(stored_weight) : centred;
    own = {own.first + weight, mul_add(weight, centred, own.product)};
  };
  const auto load_rows = [&](const T(*rows)[kChannels]) {
    if constexpr (std::is_same_v<T, float>) {
      return load_column<kChannels>(rows[0]);
    } else {
      return Pack<T, kAtOnce>{rows[0][column], rows[1][column], rows[2][column], rows[3][column]};
    }
  };
  struct Rows {
    Pack<T, kAtOnce> elements;
    Pack<T, kAtOnce> weights;
  };
#pragma unroll 1
  for (int start = (1 - kStreamedStages) * kRows; start < length; start += kRows) {
    wait_for_copy_groups<kStreamedStages - 2>();
    __syncthreads();
    if (!adds) {
      const int ahead = start + (kStreamedStages - 1) * kRows;
#pragma unroll
      for (int pack = 0; pack < kRows * kRowPacks; pack += kStreamingThreads) {
        const int row = (pack + threadIdx.x) / kRowPacks;
        const int channel = threadIdx.x % kRowPacks * kPack;
        const int64_t element = first + (ahead + row) * channels.count + channel;
        start_copy_if<kPack>(ahead + row < length, &stage_of(ahead)[0][row][channel], x + element);
        if (kHasWeights)
          start_copy_if<kPack>(ahead + row < length, &stage_of(ahead)[kHasWeights][row][channel], weights + element);
      }
      close_copy_group();
    } else if (start >= 0) {
      const int rows = min(length - start, kRows);
      const Stage& stage = stage_of(start);
      feed_chain<4, 32>(
          rows / kAtOnce,
          [&](int i) {
            const auto elements = load_rows(stage[0] + i * kAtOnce);
            return Rows{elements, kHasWeights ? load_rows(stage[kHasWeights] + i * kAtOnce) : elements};
          },
          [&](const Rows& some) {
#pragma unroll
            for (int i = 0; i < kAtOnce; ++i) add_row(some.elements[i], some.weights[i]);
          });
      for (int row = rows / kAtOnce * kAtOnce; row < rows; ++row)
        add_row(stage[0][row][column], stage[kHasWeights][row][column]);
    }
  }
  if (threadIdx.x - column == kStreamingThreads) sums.data[chain * channels.count + first_channel + column] = own;
}

// The sums of w and of w * (x - centre). Null `centres` are zeros, and null `weights` are x - centre too.
template <class T>
ChainSums sum_channels(KernelContext& context, const Channels& channels, const T* x, const float* centres,
                       const T* weights) {
  constexpr int kThreads = kBlockThreads + kWarpSize;
  const int64_t chains = ceil_div(channels.rows(), kChainLength);
  const int64_t tiles = ceil_div(channels.count, kTileChannels);
  const ChainSums sums{context.scratch<Moments>(chains * channels.count), chains, channels.count};
  if (channels.inner.value() == 1 && channels.count % kTileChannels == 0 && are_aligned(kPackBytes, x, weights)) {
    const auto stream = [&]<int kChannels>() {
      const int64_t across = channels.count / kChannels;
      const Grid grid{static_cast<unsigned>(chains * across), kStreamingThreads + kWarpSize,
                      sizeof(T) * kStreamedStages * kStageElements, Start::kEarly};
      launch(context, weights ? sum_streamed_chains<T, kChannels, true> : sum_streamed_chains<T, kChannels, false>,
             grid, channels, x, centres, weights, sums, Divisor<uint64_t>(across));
    };
    // Blocks that share a multiprocessor slow each other's chains.
    const bool is_wide =
        channels.count % (2 * kTileChannels) == 0 && chains * tiles > card_of(context).multiprocessors();
    is_wide ? stream.template operator()<2 * kTileChannels>() : stream.template operator()<kTileChannels>();
    return sums;
  }
  launch(context, sum_chains<T>, grid_for(chains * tiles * kThreads, kThreads), channels, x, centres, weights, sums,
         Divisor<uint64_t>(tiles));
  return sums;
}

}  // namespace runnel::cuda
