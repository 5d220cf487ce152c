// How random bits become samples, exactly as in TensorFlow. Each Philox block makes one group of consecutive elements.
#pragma once

#include "numerics/functions.h"
#include "numerics/philox.h"

namespace runnel::numerics {

#define RUNNEL_FORMULA RUNNEL_FUNCTION
#include "numerics/formulas/normal.inc"
#undef RUNNEL_FORMULA

template <class T>
inline constexpr int kGroupSize = sizeof(T) == 8 ? 2 : 4;

// The block's i-th value in [0, 1), made by filling the fraction of a number in [1, 2).
template <class T>
RUNNEL_INLINE Wide<T> unit_uniform(const PhiloxBlock& block, int i) {
  if constexpr (std::is_same_v<T, double>) {
    return from_bits(join_words(block.words[2 * i + 1], (block.words[2 * i] & 0xfffffU) | 0x3ff00000U)) - 1;
  } else {
    constexpr int kBits = std::is_same_v<T, Half> ? 10 : std::is_same_v<T, Bfloat16> ? 7 : 23;
    return from_bits((block.words[i] << (23 - kBits) & 0x7fffffU) | 0x3f800000U) - 1;
  }
}

template <class T>
RUNNEL_INLINE void uniform_group(const PhiloxBlock& block, T* group) {
  for (int i = 0; i < kGroupSize<T>; ++i) group[i] = T(unit_uniform<T>(block, i));
}

template <class T>
RUNNEL_INLINE void normal_group(const PhiloxBlock& block, T* group) {
  for (int i = 0; i < kGroupSize<T>; i += 2) {
    const auto pair = box_muller(unit_uniform<Wide<T>>(block, i), unit_uniform<Wide<T>>(block, i + 1));
    group[i] = T(pair.sine);
    group[i + 1] = T(pair.cosine);
  }
}

// From `lowest` up to but not including lowest + range. A range of zero stands for every value of the type.
template <class Unsigned>
RUNNEL_INLINE void integer_group(const PhiloxBlock& block, Unsigned lowest, Unsigned range, Unsigned* group) {
  for (int i = 0; i < kGroupSize<Unsigned>; ++i) {
    Unsigned bits = block.words[i];
    if constexpr (sizeof(Unsigned) == 8) bits = join_words(block.words[2 * i], block.words[2 * i + 1]);
    group[i] = lowest + (range == 0 ? bits : bits % range);
  }
}

// Rejection takes any number of blocks, so each group of truncated normal values has a stretch of the stream to itself.
template <class T>
inline constexpr uint64_t kBlocksPerTruncatedGroup = kGroupSize<T> * 64;

// Adds the candidates that are within two deviations to a group of `filled` values, and returns its new size.
template <class T>
RUNNEL_INLINE int accept_normals(const Wide<T>* candidates, int count, T* group, int filled) {
  for (int i = 0; i < count && filled < kGroupSize<T>; ++i) {
    if (abs(candidates[i]) < 2) group[filled++] = T(candidates[i]);
  }
  return filled;
}

// Completes a group of `filled` values from the blocks that start at `block`.
template <class T>
RUNNEL_FUNCTION void complete_truncated_group(const PhiloxStream& stream, uint64_t block, T* group, int filled) {
  for (; filled < kGroupSize<T>; ++block) {
    Wide<T> candidates[kGroupSize<T>];
    normal_group(stream.block(block), candidates);
    filled = accept_normals(candidates, kGroupSize<T>, group, filled);
  }
}

}  // namespace runnel::numerics
