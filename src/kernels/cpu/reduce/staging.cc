#include "kernels/cpu/reduce/staging.h"

namespace runnel::cpu {

void load_floats(const TensorView& input, int64_t first, int64_t count, float* output) {
  dispatch(RealTypes{}, input.dtype(),
           [&]<class T>() { convert_each<T, float>(input.data<T>() + first, count, output); });
}

void store_floats(KernelContext& context, const float* floats, const MutableTensorView& output) {
  context.parallel_for(output.size(), 3, [&](int64_t first, int64_t last) {
    dispatch(Types<double, Half, Bfloat16>{}, output.dtype(),
             [&]<class T>() { convert_each<float, T>(floats + first, last - first, output.data<T>() + first); });
  });
}

}  // namespace runnel::cpu
