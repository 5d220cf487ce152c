// Arithmetic sequences and one-hot tensors.
#include "kernels/common/generate.h"
#include "kernels/cuda/array/any_dtype.cuh"
#include "kernels/cuda/array/move.cuh"

namespace runnel::device {

using namespace cuda;

namespace {

template <class T>
__global__ void write_elements(Sequence<T> sequence, int64_t count, T* output) {
  for (int64_t i = first_item(); i < count; i += item_step()) output[i] = sequence[i];
}

using OneHotIndices = AnyInput<Types<int64_t, int32_t, uint8_t, int8_t>>;

// Counts through the indices.
struct MarkRoute {
  __device__ __forceinline__ Move operator()(int64_t i, int word) const {
    const auto index = indices.as<int64_t>(i);
    if (index < 0 || index >= depth) return {};
    auto outer = static_cast<uint64_t>(i);
    const uint64_t offset = inner.split(outer);
    return {on, output + ((outer * depth + index) * inner.value() + offset) * word};
  }

  OneHotIndices indices;
  int64_t depth;
  Divisor<uint64_t> inner;
  const char* on;
  char* output;
};

}  // namespace

void write_sequence(KernelContext& context, const void* sequence, const MutableTensorView& output) {
  dispatch(SequenceTypes{}, output.dtype(), [&]<class T>() {
    launch(context, write_elements<T>, grid_for(output.size()), *static_cast<const Sequence<T>*>(sequence),
           output.size(), output.data<T>());
  });
}

void mark_indices(KernelContext& context, const TensorView& indices, int64_t depth, int64_t inner, const char* on,
                  const MutableTensorView& output) {
  move_words(context, MarkRoute{OneHotIndices(indices), depth, Divisor<uint64_t>(inner), on, output.data<char>()},
             width_of(output), indices.size());
}

}  // namespace runnel::device
