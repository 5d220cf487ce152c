// The vectorised passes that pooling ops are made of. Each result is written once, from a box of pixels in another
// tensor, so no two threads meet and no order depends on them.
#pragma once

#include <type_traits>

#include "backend/kernel_context.h"
#include "geometry/pooling.h"

namespace runnel::cpu {

enum class PoolPass {
  // One result for each pooled element:
  kMaximum,  // of its window in `source`
  kWinner,   // of that window, written to `winners`
  kPick,     // the element of `picked` at that winner
  kAverage,  // of its window in `source`
  kShare,    // the same element of `source`, divided by the size of its window
  // One result for each input element, from the pooled tensor in `source`:
  kSumOfWon,  // over the windows that it won, according to `winners`
  kSumOfAll,  // over the windows that hold it
};

// As wide as T, so that one vector mask serves both.
template <class T>
using Winner = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

template <class T>
struct PassTensors {
  const T* source = nullptr;
  const T* picked = nullptr;
  Winner<T>* winners = nullptr;
  T* result = nullptr;
};

// T is float, double, int64_t or uint64_t; the passes that divide take the first two. The result overlaps nothing.
template <class T>
void run_pass(KernelContext& context, PoolPass pass, const Pooling& pooling, const PassTensors<T>& tensors);

}  // namespace runnel::cpu
