// The functions of numerics/functions.h for Highway vectors of float or double, with the same bits: exp_lanes(v) and
// so on. A NaN result has any pattern, so store results through canonical_lanes. Include it after foreach_target.h.
#if defined(RUNNEL_KERNELS_CPU_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_KERNELS_CPU_SIMD_MATH_INL_H_
#undef RUNNEL_KERNELS_CPU_SIMD_MATH_INL_H_
#else
#define RUNNEL_KERNELS_CPU_SIMD_MATH_INL_H_
#endif

#include "kernels/cpu/simd/pack-inl.h"
#include "numerics/functions.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

namespace packed {
// Vectors must not cross a call, whose convention would depend on the target.
#define RUNNEL_FORMULA RUNNEL_INLINE
#include "numerics/formulas/functions.inc"
#undef RUNNEL_FORMULA
}  // namespace packed

#define RUNNEL_ON_LANES(name)                                                                      \
  template <class V, class... More>                                                                \
  RUNNEL_INLINE V name##_lanes(V x, More... more) {                                                \
    return packed::name(packed::Pack<hn::DFromV<V>>(x), packed::Pack<hn::DFromV<V>>(more)...).raw; \
  }
RUNNEL_ON_LANES(exp)
RUNNEL_ON_LANES(expm1)
RUNNEL_ON_LANES(log)
RUNNEL_ON_LANES(log1p)
RUNNEL_ON_LANES(pow)
RUNNEL_ON_LANES(sigmoid)
RUNNEL_ON_LANES(tanh)
RUNNEL_ON_LANES(sin)
RUNNEL_ON_LANES(cos)
#undef RUNNEL_ON_LANES

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
