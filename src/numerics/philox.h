// The Philox4x32-10 generator of Salmon and others, keyed and counted as TensorFlow does it.
#pragma once

#include "base/scalar_types.h"

namespace runnel::numerics {

struct PhiloxBlock {
  uint32_t words[4];
};

// A sequence of blocks, any of which can be computed without the others.
struct PhiloxStream {
  static constexpr int kRounds = 10;
  static constexpr uint32_t kFirstMultiplier = 0xd2511f53;
  static constexpr uint32_t kSecondMultiplier = 0xcd9e8d57;
  static constexpr uint32_t kLowKeyStep = 0x9e3779b9;
  static constexpr uint32_t kHighKeyStep = 0xbb67ae85;

  uint64_t key;
  uint64_t counter_low;
  uint64_t counter_high;

  RUNNEL_INLINE PhiloxStream skipped(uint64_t blocks) const {
    const uint64_t low = counter_low + blocks;
    return {key, low, counter_high + (low < blocks ? 1 : 0)};
  }

  RUNNEL_INLINE PhiloxBlock block(uint64_t index) const {
    const PhiloxStream at = skipped(index);
    PhiloxBlock state{{static_cast<uint32_t>(at.counter_low), static_cast<uint32_t>(at.counter_low >> 32),
                       static_cast<uint32_t>(at.counter_high), static_cast<uint32_t>(at.counter_high >> 32)}};
    for (uint32_t round = 0; round < kRounds; ++round) {
      const uint64_t first = uint64_t{state.words[0]} * kFirstMultiplier;
      const uint64_t second = uint64_t{state.words[2]} * kSecondMultiplier;
      state = {{static_cast<uint32_t>(second >> 32) ^ state.words[1] ^ low_key(round), static_cast<uint32_t>(second),
                static_cast<uint32_t>(first >> 32) ^ state.words[3] ^ high_key(round), static_cast<uint32_t>(first)}};
    }
    return state;
  }

  RUNNEL_INLINE uint32_t low_key(uint32_t round) const { return static_cast<uint32_t>(key) + round * kLowKeyStep; }
  RUNNEL_INLINE uint32_t high_key(uint32_t round) const {
    return static_cast<uint32_t>(key >> 32) + round * kHighKeyStep;
  }
};

RUNNEL_INLINE uint64_t join_words(uint32_t low, uint32_t high) { return low | uint64_t{high} << 32; }

// Where a stateful op with these `seed` and `seed2` attributes starts.
RUNNEL_INLINE PhiloxStream stateful_stream(uint64_t seed, uint64_t seed2) { return {seed, 0, seed2}; }

// The stream of a stateless op's seed input, which is scrambled so that neither half need be a good seed.
RUNNEL_INLINE PhiloxStream stateless_stream(uint64_t seed, uint64_t seed2) {
  const PhiloxBlock mixed = PhiloxStream{0x02461e293ec8f720, seed, seed2}.block(0);
  return {join_words(mixed.words[0], mixed.words[1]), 0, join_words(mixed.words[2], mixed.words[3])};
}

// A stateful op moves on by this many blocks for each element that it draws.
inline constexpr uint64_t kBlocksReservedPerElement = 256;

}  // namespace runnel::numerics
