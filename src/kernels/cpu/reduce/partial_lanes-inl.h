// Reading the first lanes of a vector without touching the memory behind them.
#if defined(RUNNEL_KERNELS_CPU_REDUCE_PARTIAL_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_KERNELS_CPU_REDUCE_PARTIAL_LANES_INL_H_
#undef RUNNEL_KERNELS_CPU_REDUCE_PARTIAL_LANES_INL_H_
#else
#define RUNNEL_KERNELS_CPU_REDUCE_PARTIAL_LANES_INL_H_
#endif

#include "kernels/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

// The lanes from `count` on are those of `padding`.
template <class D, class T = hn::TFromD<D>>
HWY_INLINE hn::Vec<D> load_padded(D d, const T* source, size_t count, hn::Vec<D> padding) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  const auto mask = hn::FirstN(d, count);
  return hn::IfThenElse(mask, hn::MaskedLoad(mask, d, source), padding);
#else
  T lanes[hn::MaxLanes(D())];
  hn::StoreU(padding, d, lanes);
  for (size_t i = 0; i < count && i < hn::Lanes(d); ++i) lanes[i] = source[i];
  return hn::LoadU(d, lanes);
#endif
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
