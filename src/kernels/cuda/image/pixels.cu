#include "kernels/cuda/array/any_dtype.cuh"
#include "kernels/cuda/image/pixels.cuh"

namespace runnel::cuda {
namespace {

__global__ void widen_pixels(AnyInput<RealTypes> input, int64_t count, float* output) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    output[i] = input.read<float>(i, []<class T>(T element) {
      const auto value = static_cast<float>(element);
      return kIsHalfWidth<T> ? canonical(value) : value;  // as on the CPU
    });
  }
}

__global__ void narrow_pixels(const float* input, int64_t count, AnyOutput<FloatTypes> output) {
  for (int64_t i = first_item(); i < count; i += item_step()) output.write(i, input[i]);
}

}  // namespace

const float* as_floats(KernelContext& context, const TensorView& tensor) {
  if (tensor.dtype() == DType::kFloat) return tensor.data<float>();
  float* floats = context.scratch<float>(tensor.size());
  launch(context, widen_pixels, grid_for(tensor.size()), AnyInput<RealTypes>(tensor), tensor.size(), floats);
  return floats;
}

void write_through_floats(KernelContext& context, const MutableTensorView& output, Callback<float*> compute) {
  if (output.dtype() == DType::kFloat) return compute(output.data<float>());
  float* floats = context.scratch<float>(output.size());
  compute(floats);
  launch(context, narrow_pixels, grid_for(output.size()), floats, output.size(), AnyOutput<FloatTypes>(output));
}

}  // namespace runnel::cuda
