// A reduction is a series of launches, each of which turns every block of a run into one total. A Rule says how:
//
//   In, Total                         the types of an element and of an accumulator
//   kPack                             the columns to load at once where they are aligned
//   Total load(In, int64_t position)  `position` counts along the run
//   static Total combine(Total, Total)
//   void finish(int64_t index, Total) stores a result
//   for_totals()                      the rule of the later passes, whose elements are Totals
#pragma once

#include "geometry/reduction.h"
#include "kernels/cuda/reduce/lanes.cuh"

namespace runnel::cuda {

// Turns [outer, length, inner] into [outer, blocks, inner].
template <class Rule>
struct Pass {
  using Total = typename Rule::Total;

  Rule rule;
  const typename Rule::In* input;
  AxisSplit split;
  Total* totals;  // null in the last pass

  __device__ __forceinline__ void store(int64_t index, Total total) const {
    if (totals) {
      totals[index] = total;
    } else {
      rule.finish(index, total);
    }
  }
};

// A tile is one block of a few neighbouring packs of columns, with a thread for each lane of each pack.
struct Tiling {
  int pack_bits;  // a tile has 2^pack_bits packs
  Divisor<uint64_t> tiles_per_row;
  Divisor<uint64_t> blocks_per_run;
};

// Folds the lanes of each tile in halves, into lane 0. A thread's next lane is `spacing` threads ahead.
template <class Rule, int kPack>
__device__ __forceinline__ void fold_lanes(Pack<typename Rule::Total, kPack>& own, int lane, int count, int spacing) {
  using Totals = Pack<typename Rule::Total, kPack>;
  __shared__ Totals handed_over[kBlockThreads];
#pragma unroll
  for (int half = kReductionLanes / 2; half > 0; half /= 2) {
    const int distance = half * spacing;
    Totals other = own;
    if (distance < kWarpSize) {
      other = from_thread_ahead(own, distance);
    } else {
      // Each lane hands over only once, so no place is written while it may still be read.
      if (lane >= half && lane < 2 * half) handed_over[threadIdx.x] = own;
      __syncthreads();
      if (lane < half) other = handed_over[threadIdx.x + distance];
    }
    if (lane < half && lane + half < count) {
#pragma unroll
      for (int i = 0; i < kPack; ++i) own[i] = Rule::combine(own[i], other[i]);
    }
  }
}

template <class Rule, int kPack>
__global__ void __launch_bounds__(kBlockThreads) reduce_tiles(const Pass<Rule> pass, const Tiling tiling) {
  follow_earlier_kernels();
  const AxisSplit& split = pass.split;
  const int packs = 1 << tiling.pack_bits;
  const int lane = (threadIdx.x >> tiling.pack_bits) % kReductionLanes;
  uint64_t index = (static_cast<uint64_t>(first_item()) >> tiling.pack_bits) / kReductionLanes;
  const int64_t column = (tiling.tiles_per_row.split(index) * packs + (threadIdx.x & (packs - 1))) * kPack;
  const int64_t result = index * split.inner + column;
  const int64_t start = tiling.blocks_per_run.split(index) * kReductionBlock;
  const auto run = static_cast<int64_t>(index);
  const int count = run < split.outer && column < split.inner ? block_length(split.length - start) : 0;

  const auto* block = pass.input + (run * split.length + start) * split.inner + column;
  Pack<typename Rule::Total, kPack> totals{};
  visit_lane(
      lane, count, [&](int row) { return load_pack<kPack>(block + row * split.inner); },
      [&](int row, const auto& values) {
#pragma unroll
        for (int i = 0; i < kPack; ++i) {
          const auto value = pass.rule.load(values[i], start + row);
          totals[i] = row == lane ? value : Rule::combine(totals[i], value);
        }
      });
  fold_lanes<Rule>(totals, lane, count, packs);
  if (lane > 0 || count == 0) return;
#pragma unroll
  for (int i = 0; i < kPack; ++i) pass.store(result + i, totals[i]);
}

// For runs of one block. A thread keeps all the lanes of one result, so it exchanges nothing.
template <class Rule>
__global__ void __launch_bounds__(kBlockThreads) reduce_alone(const Pass<Rule> pass, const Divisor<uint64_t> columns) {
  follow_earlier_kernels();
  const AxisSplit& split = pass.split;
  if (first_item() >= split.outer * split.inner) return;
  auto run = static_cast<uint64_t>(first_item());
  const uint64_t column = columns.split(run);
  const auto* line = pass.input + run * split.length * split.inner + column;
  const auto count = static_cast<int>(split.length);

  typename Rule::Total lanes[kReductionLanes] = {};
#pragma unroll 1
  for (int round = 0; round < count; round += kReductionLanes) {
#pragma unroll
    for (int lane = 0; lane < kReductionLanes; lane += kLoadBatch) {
      const int first = round + lane;
      if (first >= count) break;
      visit_batch(
          count - first, [&](int k) { return line[(first + k) * split.inner]; },
          [&](int k, auto element) {
            const auto value = pass.rule.load(element, first + k);
            lanes[lane + k] = round == 0 ? value : Rule::combine(lanes[lane + k], value);
          });
    }
  }
#pragma unroll
  for (int half = kReductionLanes / 2; half > 0; half /= 2) {
    if (count <= half) continue;
#pragma unroll
    for (int lane = 0; lane < kReductionLanes / 2; ++lane) {
      if (lane < half && lane + half < count) lanes[lane] = Rule::combine(lanes[lane], lanes[lane + half]);
    }
  }
  pass.store(first_item(), lanes[0]);
}

// A tile would leave most lanes idle, or spend longer on folding them than on loading.
inline bool suits_one_thread(const AxisSplit& split) {
  constexpr int64_t kEnoughThreads = 32768;
  if (split.length <= kReductionLanes / 2) return true;
  return split.length <= kLoadBatch * kReductionLanes && split.inner >= kWarpSize &&
         split.outer * split.inner >= kEnoughThreads;
}

template <int kPack, class Rule>
void launch_tiles(KernelContext& context, const Pass<Rule>& pass) {
  constexpr size_t kSectorBytes = 32;
  constexpr int kMinThreads = 64;
  const int64_t packs = pass.split.inner / kPack;
  const int64_t blocks = ceil_div(pass.split.length, kReductionBlock);
  const auto tile_count = [&](int bits) { return pass.split.outer * blocks * ceil_div(packs, 1 << bits); };
  int bits = 0;
  while ((1 << bits) < packs && (kReductionLanes << bits) < kBlockThreads) ++bits;
  // Narrower tiles spread a small tensor over more of the card.
  const int multiprocessors = card_of(context).multiprocessors();
  while (tile_count(bits) < multiprocessors && (sizeof(typename Rule::In) * kPack << bits) > kSectorBytes) --bits;
  const int tile_threads = kReductionLanes << bits;
  const int64_t threads = tile_count(bits) * tile_threads;
  const bool is_small = threads < int64_t{multiprocessors} * kBlockThreads;
  launch(context, reduce_tiles<Rule, kPack>,
         grid_for(threads, is_small ? maximum(tile_threads, kMinThreads) : kBlockThreads).early(), pass,
         Tiling{bits, Divisor<uint64_t>(ceil_div(packs, 1 << bits)), Divisor<uint64_t>(blocks)});
}

template <class Rule>
void launch_pass(KernelContext& context, const Pass<Rule>& pass) {
  const AxisSplit& split = pass.split;
  if (suits_one_thread(split)) {
    launch(context, reduce_alone<Rule>, grid_for(split.outer * split.inner).early(), pass,
           Divisor<uint64_t>(split.inner));
  } else if (split.inner % Rule::kPack == 0 && are_aligned(Rule::kPack * sizeof(typename Rule::In), pass.input)) {
    launch_tiles<Rule::kPack>(context, pass);
  } else {
    launch_tiles<1>(context, pass);
  }
}

// Reduces the axes that `mask` marks to `result_count` results. The input is not empty. `split` is what is left of a
// run that an earlier pass began.
template <class Rule>
void run_passes(KernelContext& context, const Rule& rule, const typename Rule::In* input, Dims shape, const Dims& mask,
                int64_t result_count, AxisSplit split = {}) {
  if (split.length == 1) split = take_innermost_run(shape, mask);
  const AxisSplit left{split.outer, ceil_div(split.length, kReductionBlock), split.inner};
  const int64_t count = left.outer * left.length * left.inner;
  auto* totals = count == result_count ? nullptr : context.scratch<typename Rule::Total>(count);
  launch_pass(context, Pass<Rule>{rule, input, split, totals});
  if (totals) run_passes(context, rule.for_totals(), totals, shape, mask, result_count, left);
}

}  // namespace runnel::cuda
