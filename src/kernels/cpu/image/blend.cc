#include "kernels/cpu/image/blend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/image/blend.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

struct Interpolation {
  const float* items;
  const Between* positions;
  int64_t width;

  template <class D>
  HWY_INLINE hn::Vec<D> at(D d, int64_t i, int64_t column) const {
    const auto low = hn::LoadU(d, items + positions[i].low * width + column);
    const auto high = hn::LoadU(d, items + positions[i].high * width + column);
    return hn::Add(low, hn::Mul(hn::Sub(high, low), hn::Set(d, positions[i].fraction)));
  }
};

struct WeightedSum {
  const float* items;
  const Tap* taps;
  const int64_t* starts;
  int64_t width;

  template <class D>
  HWY_INLINE hn::Vec<D> at(D d, int64_t i, int64_t column) const {
    auto sum = hn::Zero(d);
    for (const Tap* tap = taps + starts[i]; tap != taps + starts[i + 1]; ++tap) {
      sum = hn::Add(sum, hn::Mul(hn::LoadU(d, items + tap->source * width + column), hn::Set(d, tap->weight)));
    }
    return sum;
  }
};

// An item's last vector may overlap its neighbour, and then writes the same values again.
template <class D, class Rule>
HWY_INLINE void fill_items_with(D d, Rule rule, int64_t count, float* HWY_RESTRICT output) {
  const int64_t lanes = hn::Lanes(d);
  const int64_t last = rule.width - lanes;
  for (int64_t i = 0; i < count; ++i, output += rule.width) {
    for (int64_t column = 0; column < last; column += lanes) {
      hn::StoreU(canonical_lanes(rule.at(d, i, column)), d, output + column);
    }
    hn::StoreU(canonical_lanes(rule.at(d, i, last)), d, output + last);
  }
}

template <class Rule>
HWY_INLINE void fill_items(Rule rule, int64_t count, float* output) {
  if (rule.width >= 16) {
    fill_items_with(hn::CappedTag<float, 16>(), rule, count, output);
  } else if (rule.width >= 4) {
    fill_items_with(hn::CappedTag<float, 4>(), rule, count, output);
  } else if (rule.width >= 2) {
    fill_items_with(hn::CappedTag<float, 2>(), rule, count, output);
  } else if (rule.width == 1) {
    fill_items_with(hn::CappedTag<float, 1>(), rule, count, output);
  }
}

}  // namespace

void interpolate_items(const float* items, const Between* positions, int64_t count, int64_t width, float* output) {
  fill_items(Interpolation{items, positions, width}, count, output);
}

void weigh_items(const float* items, const Tap* taps, const int64_t* starts, int64_t count, int64_t width,
                 float* output) {
  fill_items(WeightedSum{items, taps, starts, width}, count, output);
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {

void interpolate_items(const float* items, const Between* positions, int64_t count, int64_t width, float* output) {
  RUNNEL_FOR_TARGET(interpolate_items)(items, positions, count, width, output);
}

void weigh_items(const float* items, const Tap* taps, const int64_t* starts, int64_t count, int64_t width,
                 float* output) {
  RUNNEL_FOR_TARGET(weigh_items)(items, taps, starts, count, width, output);
}

}  // namespace runnel::cpu
#endif
