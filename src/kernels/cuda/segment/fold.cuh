// What one thread does to a few columns of one chunk.
#pragma once

#include "kernels/cuda/segment/groups.cuh"
#include "numerics/segment_order.h"

namespace runnel::cuda {

// Loads that a thread starts before it uses the first. More would cost registers, and so threads.
inline constexpr int kLoadsInFlight = 4;
// Rows up to this long make requests too small to keep the memory busy, unless the next ones are asked for early.
inline constexpr int kNarrowRowBytes = 64;

__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

// Entry i is row i, or rows[i] if `kIsGathered`.
template <Reduction kReduction, bool kIsGathered = false, int kPack, class In>
__device__ __forceinline__ void fold_rows(const In* column, int64_t stride, const uint32_t* rows, Span span,
                                          Pack<Wide<In>, kPack>& total) {
#pragma unroll 1
  for (uint32_t i = span.first; i < span.last; i += kLoadsInFlight) {
    if constexpr (!kIsGathered && kPack > 1) {
      // The threads that share a row take one of the next rows each.
      const uint32_t ahead = i + kLoadsInFlight + threadIdx.x % kLoadsInFlight;
      if (stride <= kNarrowRowBytes / sizeof(In) && ahead < span.last) prefetch(column + ahead * stride);
    }
    uint32_t row[kLoadsInFlight];
    Pack<In, kPack> loaded[kLoadsInFlight];
#pragma unroll
    for (int k = 0; k < kLoadsInFlight; ++k) row[k] = kIsGathered && i + k < span.last ? rows[i + k] : i + k;
#pragma unroll
    for (int k = 0; k < kLoadsInFlight; ++k) {
      if (i + k < span.last) loaded[k] = load_pack<kPack>(column + row[k] * stride);
    }
#pragma unroll
    for (int k = 0; k < kLoadsInFlight; ++k) {
      if (i + k >= span.last) break;
#pragma unroll
      for (int lane = 0; lane < kPack; ++lane) {
        total[lane] = segment::combine<kReduction>(total[lane], widen(loaded[k][lane]));
      }
    }
  }
}

// Rows of one element that lie in sequence are loaded many at a time, between a ragged head and tail.
template <Reduction kReduction, class In>
__device__ __forceinline__ void fold_sequence(const In* values, Span span, Pack<Wide<In>, 1>& total) {
  constexpr int kPack = kPackSize<In>;
  const auto misalignment = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(values + span.first) / sizeof(In));
  const uint32_t body = min(span.first + (0 - misalignment) % kPack, span.last);
  const uint32_t tail = span.last - (span.last - body) % kPack;
  fold_rows<kReduction>(values, 1, nullptr, {span.first, body}, total);
#pragma unroll 1
  for (uint32_t i = body; i < tail; i += kLoadsInFlight * kPack) {
    Pack<In, kPack> loaded[kLoadsInFlight];
#pragma unroll
    for (int k = 0; k < kLoadsInFlight; ++k) {
      if (i + k * kPack < tail) loaded[k] = load_pack<kPack>(values + i + k * kPack);
    }
#pragma unroll
    for (int k = 0; k < kLoadsInFlight; ++k) {
      if (i + k * kPack >= tail) break;
#pragma unroll
      for (int lane = 0; lane < kPack; ++lane)
        total[0] = segment::combine<kReduction>(total[0], widen(loaded[k][lane]));
    }
  }
  fold_rows<kReduction>(values, 1, nullptr, {tail, span.last}, total);
}

template <Reduction kReduction, int kPack, class In>
__device__ __forceinline__ Pack<Wide<In>, kPack> fold_chunk(const In* column, int64_t stride, const uint32_t* rows,
                                                            Span span) {
  Pack<Wide<In>, kPack> total;
#pragma unroll
  for (int lane = 0; lane < kPack; ++lane) total[lane] = segment::identity<kReduction, Wide<In>>();
  if constexpr (kPack == 1 && kReduction == Reduction::kSum) {
    if (stride == 1 && !rows) {
      fold_sequence<kReduction>(column, span, total);
      return total;
    }
  }
  if (rows) {
    fold_rows<kReduction, true>(column, stride, rows, span, total);
  } else {
    fold_rows<kReduction>(column, stride, nullptr, span, total);
  }
  return total;
}

template <Reduction kReduction, int kPack, class Out>
__device__ __forceinline__ void finish_group(SegmentRule rule, const Pack<Wide<Out>, kPack>& total, uint32_t size,
                                             Out* output) {
  if (size == 0 && rule.empty == Empty::kKeep) return;
  Pack<Out, kPack> result;
  if (rule.finish == Finish::kCombine || rule.finish == Finish::kSubtract) result = load_pack<kPack>(output);
#pragma unroll
  for (int lane = 0; lane < kPack; ++lane) {
    result[lane] = size == 0 ? segment::empty_value<kReduction, Out>(rule.empty)
                             : segment::finished<kReduction>(rule.finish, total[lane], size, &result[lane]);
  }
  store_pack(output, result);
}

}  // namespace runnel::cuda
