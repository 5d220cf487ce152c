#include "kernels/cpu/reduce/staging.h"

#include "kernels/cpu/elementwise/loop.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduce/staging.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

void square_floats(const float* input, int64_t count, float* output) {
  const hn::ScalableTag<float> d;
  const int64_t lanes = hn::Lanes(d);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes)
    hn::StoreU(hn::Mul(hn::LoadU(d, input + i), hn::LoadU(d, input + i)), d, output + i);
  for (; i < count; ++i) output[i] = input[i] * input[i];
}

void bytes_to_floats(const uint8_t* input, int64_t count, float* output) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<uint8_t, decltype(d)> bytes;
  const hn::Rebind<int32_t, decltype(d)> ints;
  const int64_t lanes = hn::Lanes(d);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes)
    hn::StoreU(hn::ConvertTo(d, hn::PromoteTo(ints, hn::LoadU(bytes, input + i))), d, output + i);
  for (; i < count; ++i) output[i] = input[i];
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {

void square_floats(const void* input, int64_t count, void* output) {
  RUNNEL_FOR_TARGET(square_floats)(static_cast<const float*>(input), count, static_cast<float*>(output));
}

void load_floats(const TensorView& input, int64_t first, int64_t count, float* output) {
  dispatch(RealTypes{}, input.dtype(), [&]<class T>() {
    if constexpr (kIsHalfWidth<T>) {
      widen_run(kDTypeOf<T>, input.data<T>() + first, output, count);
    } else if constexpr (std::is_same_v<T, uint8_t>) {
      RUNNEL_FOR_TARGET(bytes_to_floats)(input.data<T>() + first, count, output);
    } else {
      convert_each<T, float>(input.data<T>() + first, count, output);
    }
  });
}

void store_floats(KernelContext& context, const float* floats, const MutableTensorView& output) {
  context.parallel_for(output.size(), 1, [&](int64_t first, int64_t last) {
    if (output.dtype() == DType::kDouble) {
      convert_each<float, double>(floats + first, last - first, output.data<double>() + first);
    } else {
      narrow_run(output.dtype(), floats + first, output.data<uint16_t>() + first, last - first);
    }
  });
}

}  // namespace runnel::cpu
#endif
