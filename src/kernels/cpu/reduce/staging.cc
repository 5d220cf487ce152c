#include "kernels/cpu/reduce/staging.h"

#include "kernels/cpu/elementwise/loop.h"

namespace runnel::cpu {

void load_floats(const TensorView& input, int64_t first, int64_t count, float* output) {
  dispatch(RealTypes{}, input.dtype(), [&]<class T>() {
    if constexpr (kIsHalfWidth<T>) {
      widen_run(kDTypeOf<T>, input.data<T>() + first, output, count);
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
