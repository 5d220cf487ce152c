// The threads that work on one row of a matrix together, for kernels that reduce a row and then go over it again.
//
// A term is a callable that takes a Place. Both kinds of row offer:
//   keep(term)          the same term, computed once if the row fits in registers
//   reduce<C>(term)     its total in the order of numerics/reduction_order.h, for every thread
//   for_each(visit)     calls visit(place) for this thread's places
#pragma once

#include "kernels/cuda/reduce/lanes.cuh"

namespace runnel::cuda {

struct Place {
  int64_t column;
  int slot;  // among a thread's registers
};

// The total of `width` neighbouring lanes, in the first of them.
template <Combiner kCombiner, class Real>
__device__ __forceinline__ Real fold_neighbours(Real total, int width) {
#pragma unroll
  for (int half = kReductionLanes / 2; half > 0; half /= 2) {
    if (half < width) total = combine<kCombiner>(total, __shfl_down_sync(kWholeWarp, total, half));
  }
  return total;
}

// A row of up to kSlots elements for each thread of a warp. Very short rows share a warp.
template <class Real, int kSlots>
class WarpRow {
 public:
  static constexpr int kMaxLength = kSlots * kWarpSize;

  struct Layout {
    Layout(KernelContext& /*context*/, int64_t rows, int64_t length) : rows(rows), length(static_cast<int>(length)) {
      while ((1 << width_bits) < length && (1 << width_bits) < kWarpSize) ++width_bits;
    }
    Grid grid() const { return grid_for(rows << width_bits, kBlockThreads / 2); }

    int64_t rows;
    int length;
    int width_bits = 0;
  };

  __device__ explicit WarpRow(const Layout& layout)
      : index_(first_item() >> layout.width_bits),
        width_(1 << layout.width_bits),
        lane_(threadIdx.x & (width_ - 1)),
        length_(index_ < layout.rows ? layout.length : 0) {}

  __device__ int64_t index() const { return index_; }

  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) {
      if (const int column = slot * kWarpSize + lane_; column < length_) visit(Place{column, slot});
    }
  }

  struct Kept {
    Real values[kSlots];

    __device__ __forceinline__ Real operator()(Place place) const { return values[place.slot]; }
  };
  template <class Term>
  __device__ __forceinline__ Kept keep(Term term) const {
    Kept kept{};
    for_each([&](Place place) { kept.values[place.slot] = term(place); });
    return kept;
  }

  template <Combiner kCombiner, class Term>
  __device__ __forceinline__ Real reduce(const Term& term) const {
    Real total = neutral_lane<kCombiner, Real>();
    for_each([&](Place place) { total = combine<kCombiner>(total, term(place)); });
    return __shfl_sync(kWholeWarp, fold_neighbours<kCombiner>(total, width_), 0, width_);
  }

 private:
  int64_t index_;
  int width_;
  int lane_;
  int length_;  // 0 for the threads after the last row, which only take part in the shuffles
};

// A row of any length for a block of threads, whose warps take its blocks in turn.
template <class Real>
class BlockRow {
 public:
  static constexpr int kMaxThreads = 512;

  struct Layout {
    Layout(KernelContext& context, int64_t rows, int64_t length)
        : rows(rows),
          length(length),
          blocks(ceil_div(length, kReductionBlock)),
          totals(context.scratch<Real>(rows * blocks * 2)) {}
    Grid grid() const {
      const auto threads = static_cast<int>(minimum<int64_t>(blocks * kWarpSize, kMaxThreads));
      return grid_for(rows * threads, threads);
    }

    int64_t rows;
    int64_t length;
    int64_t blocks;
    Real* totals;  // all the levels of a row together are fewer than twice its blocks
  };

  __device__ explicit BlockRow(const Layout& layout)
      : length_(layout.length), totals_(layout.totals + index() * layout.blocks * 2) {}

  __device__ int64_t index() const { return blockIdx.x; }

  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
#pragma unroll 2
    for (int64_t column = threadIdx.x; column < length_; column += blockDim.x) visit(Place{column, 0});
  }

  template <class Term>
  __device__ __forceinline__ Term keep(Term term) const {
    return term;
  }

  template <Combiner kCombiner, class Term>
  __device__ __forceinline__ Real reduce(const Term& term) const {
    Real* level = totals_;
    int64_t count = reduce_blocks<kCombiner>(term, length_, level);
    while (count > 1) {
      const Real* below = level;
      level += count;
      count = reduce_blocks<kCombiner>([=](Place place) { return below[place.column]; }, count, level);
    }
    const Real total = *level;
    __syncthreads();  // the next reduction writes to the same places
    return total;
  }

 private:
  // Returns the number of totals.
  template <Combiner kCombiner, class Term>
  static __device__ __forceinline__ int64_t reduce_blocks(const Term& term, int64_t length, Real* totals) {
    const int lane = threadIdx.x % kWarpSize;
    const int64_t blocks = ceil_div(length, kReductionBlock);
    for (int64_t block = threadIdx.x / kWarpSize; block < blocks; block += blockDim.x / kWarpSize) {
      const int64_t start = block * kReductionBlock;
      const int count = block_length(length - start);
      Real total = neutral_lane<kCombiner, Real>();
#pragma unroll 4
      for (int i = lane; i < count; i += kWarpSize) total = combine<kCombiner>(total, term(Place{start + i, 0}));
      total = fold_neighbours<kCombiner>(total, kWarpSize);
      if (lane == 0) totals[block] = total;
    }
    __syncthreads();
    return blocks;
  }

  int64_t length_;
  Real* totals_;
};

}  // namespace runnel::cuda
