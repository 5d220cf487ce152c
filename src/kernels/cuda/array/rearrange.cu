// Conjugating, and reversing sequences.
#include "kernels/common/rearrange.h"
#include "kernels/cuda/array/any_dtype.cuh"
#include "kernels/cuda/array/move.cuh"

namespace runnel::device {

using namespace cuda;

namespace {

template <class T>
__global__ void conjugate_each(int64_t count, T* values) {
  for (int64_t i = first_item(); i < count; i += item_step()) values[i] = canonical(conjugate(values[i]));
}

__global__ void check_lengths(AnyInput<IndexTypes> lengths, int64_t count, int64_t steps, ErrorSite site) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    const auto length = lengths.as<int64_t>(i);
    if (length < 0 || length > steps) site.report(i, length);
  }
}

// Finds a word's coordinate along one axis.
struct AxisOfWords {
  __device__ __forceinline__ int64_t coordinate(int64_t i) const {
    uint64_t outer = stride.quotient(i);
    return static_cast<int64_t>(size.split(outer));
  }

  Divisor<uint64_t> size;
  Divisor<uint64_t> stride;
};

struct ReversalRoute {
  __device__ __forceinline__ Move operator()(int64_t i, int word) const {
    const auto length = lengths.as<int64_t>(batch.coordinate(i));
    const int64_t step = time.coordinate(i);
    const bool is_reversed = step < length && length <= static_cast<int64_t>(time.size.value());
    const int64_t shift = is_reversed ? (length - 1 - 2 * step) * static_cast<int64_t>(time.stride.value()) : 0;
    return {input + (i + shift) * word, output + i * word};
  }

  const char* input;
  char* output;
  AnyInput<IndexTypes> lengths;
  AxisOfWords batch;
  AxisOfWords time;
};

}  // namespace

void conjugate_in_place(KernelContext& context, const MutableTensorView& values) {
  dispatch(ComplexTypes{}, values.dtype(), [&]<class T>() {
    launch(context, conjugate_each<T>, grid_for(values.size()), values.size(), values.data<T>());
  });
}

void reverse_sequences(KernelContext& context, int batch_axis, int time_axis, const MutableTensorView& output) {
  const TensorView input = context.input(0);
  const AnyInput<IndexTypes> lengths(context.input(1));
  const int64_t steps = input.dim(time_axis);
  const ErrorSite site =
      error_site(context, [steps](int64_t, int64_t length) { return bad_sequence_length(length, steps); });
  launch(context, check_lengths, grid_for(input.dim(batch_axis)), lengths, input.dim(batch_axis), steps, site);
  if (input.size() == 0) return;

  const auto stride_bytes = [&](int axis) {
    return product_of(input.shape(), axis + 1, input.rank()) * width_of(input);
  };
  const int word = widest_word(
      {stride_bytes(batch_axis), stride_bytes(time_axis), address_of(input.raw()), address_of(output.raw())});
  const auto in_words = [&](int axis) {
    return AxisOfWords{Divisor<uint64_t>(input.dim(axis)), Divisor<uint64_t>(stride_bytes(axis) / word)};
  };
  move_words(context,
             ReversalRoute{input.data<char>(), output.data<char>(), lengths, in_words(batch_axis), in_words(time_axis)},
             word, input.size() * width_of(input) / word);
}

}  // namespace runnel::device
