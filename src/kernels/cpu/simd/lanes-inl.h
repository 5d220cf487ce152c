// Highway operations that give the bits of numerics/scalar.h on every target. Include it after foreach_target.h.
// The guard toggles, so that each target gets its own copy.
#if defined(RUNNEL_KERNELS_CPU_SIMD_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_KERNELS_CPU_SIMD_LANES_INL_H_
#undef RUNNEL_KERNELS_CPU_SIMD_LANES_INL_H_
#else
#define RUNNEL_KERNELS_CPU_SIMD_LANES_INL_H_
#endif

#include <hwy/highway.h>

#include "kernels/cpu/simd/target.h"
#include "numerics/scalar.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Highway's MulAdd rounds twice on targets without FMA instructions.
template <class V>
HWY_INLINE V mul_add_lanes(V a, V b, V c) {
#if HWY_NATIVE_FMA
  return hn::MulAdd(a, b, c);
#else
  using D = hn::DFromV<V>;
  hn::TFromD<D> as[hn::MaxLanes(D())];
  hn::TFromD<D> bs[hn::MaxLanes(D())];
  hn::TFromD<D> cs[hn::MaxLanes(D())];
  hn::StoreU(a, D(), as);
  hn::StoreU(b, D(), bs);
  hn::StoreU(c, D(), cs);
  for (size_t i = 0; i < hn::Lanes(D()); ++i) cs[i] = mul_add(as[i], bs[i], cs[i]);
  return hn::LoadU(D(), cs);
#endif
}

template <class V>
HWY_INLINE V canonical_lanes(V value) {
  using T = hn::TFromV<V>;
  if constexpr (std::is_floating_point_v<T>) {
    return hn::IfThenElse(hn::IsNaN(value), hn::Set(hn::DFromV<V>(), quiet_nan<T>()), value);
  } else {
    return value;
  }
}

template <class V>
HWY_INLINE V maximum_lanes(V a, V b) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    return hn::IfThenElse(hn::Or(hn::Gt(b, a), hn::IsNaN(b)), b, a);
  } else {
    return hn::Max(a, b);
  }
}

template <class V>
HWY_INLINE V minimum_lanes(V a, V b) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    return hn::IfThenElse(hn::Or(hn::Lt(b, a), hn::IsNaN(b)), b, a);
  } else {
    return hn::Min(a, b);
  }
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
