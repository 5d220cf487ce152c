#include "kernels/cpu/reduce/softmax_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduce/softmax_loops.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/reduce/partial_lanes-inl.h"
#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

template <bool kMultiply, class V>
HWY_INLINE V apply(V value, V operand) {
  return canonical_lanes(kMultiply ? hn::Mul(value, operand) : hn::Sub(value, operand));
}

// Rows are at least one vector long. A row's last vector overlaps its neighbour, so it is read before any write.
template <bool kMultiply, class D, class Real>
HWY_INLINE void map_rows_with(D d, const Real* input, const Real* operands, int64_t rows, int64_t length,
                              Real* output) {
  const int64_t width = hn::Lanes(d);
  for (int64_t row = 0; row < rows; ++row, input += length, output += length) {
    const auto operand = hn::Set(d, operands[row]);
    const auto last = apply<kMultiply>(hn::LoadU(d, input + length - width), operand);
    for (int64_t i = 0; i + width < length; i += width) {
      hn::StoreU(apply<kMultiply>(hn::LoadU(d, input + i), operand), d, output + i);
    }
    hn::StoreU(last, d, output + length - width);
  }
}

template <bool kMultiply, class Real>
void map_rows(const Real* input, const Real* operands, int64_t rows, int64_t length, Real* output) {
  const hn::ScalableTag<Real> full;
  if (length >= static_cast<int64_t>(hn::Lanes(full))) {
    map_rows_with<kMultiply>(full, input, operands, rows, length, output);
  } else if (length >= 4) {
    map_rows_with<kMultiply>(hn::CappedTag<Real, 4>(), input, operands, rows, length, output);
  } else {
    map_rows_with<kMultiply>(hn::CappedTag<Real, 1>(), input, operands, rows, length, output);
  }
}

template <class Real>
void exp_each(const Real* input, int64_t count, Real* output) {
  const hn::ScalableTag<Real> d;
  const int64_t width = hn::Lanes(d);
  int64_t i = 0;
  for (; i + width <= count; i += width) hn::StoreU(exp_lanes(hn::LoadU(d, input + i)), d, output + i);
  if (i == count) return;
  Real tail[hn::MaxLanes(d)];
  hn::StoreU(exp_lanes(load_padded(d, input + i, count - i, hn::Zero(d))), d, tail);
  __builtin_memcpy(output + i, tail, (count - i) * sizeof(Real));
}

}  // namespace

template <class Real>
SoftmaxLoops<Real> softmax_loops() {
  return {map_rows<false, Real>, map_rows<true, Real>, exp_each<Real>};
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {

template <class Real>
SoftmaxLoops<Real> softmax_loops() {
  return RUNNEL_FOR_TARGET(softmax_loops<Real>)();
}
template SoftmaxLoops<float> softmax_loops();
template SoftmaxLoops<double> softmax_loops();

}  // namespace runnel::cpu
#endif
