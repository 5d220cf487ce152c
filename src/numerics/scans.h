// The steps of the running totals. On every device a line is one chain, from its first element to its last.
#pragma once

#include "numerics/functions.h"
#include "numerics/reduction_order.h"

namespace runnel::numerics {

// `start` is only the first result of an exclusive scan: no element is ever combined with it.
template <Combiner kCombiner>
struct ArithmeticScan {
  template <class T>
  static RUNNEL_INLINE T start() {
    if constexpr (kCombiner == Combiner::kProduct) {
      return T{1};
    } else {
      return T{};
    }
  }
  template <class T>
  static RUNNEL_INLINE T step(T so_far, T value) {
    return combine<kCombiner>(so_far, value);
  }
};

struct LogSumExpScan {
  template <class Real>
  static RUNNEL_INLINE Real start() {
    return -infinity<Real>();
  }
  template <class Real>
  static RUNNEL_FUNCTION Real step(Real so_far, Real value) {
    const Real high = runnel::maximum(so_far, value);
    if (abs(high) == infinity<Real>()) return high;
    return high + softplus(runnel::minimum(so_far, value) - high);
  }
};

}  // namespace runnel::numerics
