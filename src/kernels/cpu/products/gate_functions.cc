// The activations of recurrent gates, on vectors.
#include "kernels/cpu/products/recurrent_cell.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/products/gate_functions.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/products/tile-inl.h"
#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

template <bool kSigmoid>
void activate(float* values, int64_t count) {
  for (; count > 0; count -= kLanes<float>, values += kLanes<float>) {
    const bool is_whole = count >= kLanes<float>;
    const auto x = is_whole ? hn::LoadU(Tag<float>(), values) : load_first(values, count);
    const auto y = kSigmoid ? sigmoid_lanes(x) : tanh_lanes(x);
    if (!is_whole) return store_first(Tag<float>(), y, values, count);
    hn::StoreU(y, Tag<float>(), values);
  }
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {

void apply_sigmoid(float* values, int64_t count) { RUNNEL_FOR_TARGET(activate<true>)(values, count); }
void apply_tanh(float* values, int64_t count) { RUNNEL_FOR_TARGET(activate<false>)(values, count); }

}  // namespace runnel::cpu
#endif
