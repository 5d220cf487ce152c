// The threads of a launch.
#pragma once

#include <cstdint>

#include "kernels/cuda/device/card.h"

namespace runnel::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr int kBlockThreads = 256;
inline constexpr size_t kSharedBytesWithoutAsking = 48 << 10;

// From Hopper on, a kernel may start while the one before it is ending. All its threads must then call
// `await_earlier_kernels` or `follow_earlier_kernels` before they touch any tensor or return.
enum class Start { kInTurn, kEarly };

inline bool starts_kernels_early(int architecture) {
  constexpr int kHopper = 90;
  return architecture >= kHopper;
}

struct Grid {
  Grid early() const { return {blocks, threads, shared_bytes, Start::kEarly}; }

  dim3 blocks;
  dim3 threads = kBlockThreads;
  size_t shared_bytes = 0;
  Start start = Start::kInTurn;
};

// A thread for each item, as far as a grid reaches. The kernel loops from `first_item()` in steps of `item_step()`.
inline Grid grid_for(int64_t items, int threads = kBlockThreads) {
  const int64_t blocks = ceil_div(items, threads);
  return {static_cast<unsigned>(blocks < INT32_MAX ? blocks : INT32_MAX), static_cast<unsigned>(threads)};
}

}  // namespace runnel::cuda
