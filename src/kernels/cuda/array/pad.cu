// Padding with a constant in one launch, and the gradient of padding with mirror images.
#include <vector>

#include "kernels/common/pad.h"
#include "kernels/cuda/array/any_dtype.cuh"
#include "kernels/cuda/array/move.cuh"

namespace runnel::device {

using namespace cuda;

namespace {

constexpr int kMaxPaddedAxes = 6;

struct PaddedAxis {
  int64_t before;
  int64_t size;
  int64_t padded;

  PaddedAxis times(int64_t factor) const { return {before * factor, size * factor, padded * factor}; }
};

// An axis without margins only scales the one before it. The last is counted in bytes.
std::vector<PaddedAxis> merged_axes(const Paddings& paddings, const TensorView& input, const TensorView& output) {
  std::vector<PaddedAxis> axes;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (axis > 0 && input.dim(axis) == output.dim(axis)) {
      axes.back() = axes.back().times(input.dim(axis));
    } else {
      axes.push_back({paddings.before(axis), input.dim(axis), output.dim(axis)});
    }
  }
  axes.back() = axes.back().times(width_of(input));
  return axes;
}

// Counts through the output's words, of which there are fewer than 2^31.
struct PadRoute {
  __device__ __forceinline__ Move operator()(int64_t i, int word) const {
    auto rest = static_cast<uint32_t>(i);
    uint32_t position = 0;
    bool is_inside = true;
#pragma unroll 1
    for (int axis = rank - 1; axis >= 0; --axis) {
      const uint32_t coordinate = axes[axis].padded.split(rest) - axes[axis].before;  // wraps around in the margin
      is_inside &= coordinate < axes[axis].size;
      position += coordinate * axes[axis].stride;
    }
    return {is_inside ? input + int64_t{position} * word : value, output + i * word};
  }

  const char* input;
  const char* value;
  char* output;
  int rank;
  struct {
    Divisor<uint32_t> padded;
    uint32_t before;
    uint32_t size;
    uint32_t stride;
  } axes[kMaxPaddedAxes];
};

// One axis of a tensor [outer, before + size + after, inner], whose margins are folded into [outer, size, inner].
struct Fold {
  int64_t before;
  int64_t after;
  int64_t edge;
  Divisor<uint64_t> size;
  Divisor<uint64_t> inner;
};

// Between two folds, the sums of a half type are kept as float.
template <class Sum>
using StoredAs = std::conditional_t<std::is_same_v<Sum, float>, Types<float, Half, Bfloat16>, Types<Sum>>;

template <class Sum>
__global__ void fold_axis(Fold fold, int64_t count, AnyInput<StoredAs<Sum>> input, AnyOutput<StoredAs<Sum>> output) {
  const auto size = static_cast<int64_t>(fold.size.value());
  for (int64_t i = first_item(); i < count; i += item_step()) {
    auto outer = static_cast<uint64_t>(i);
    const uint64_t offset = fold.inner.split(outer);
    const auto position = static_cast<int64_t>(fold.size.split(outer));
    const auto at = [&](int64_t padded) {
      return input.template as<Sum>((outer * (fold.before + size + fold.after) + padded) * fold.inner.value() + offset);
    };
    Sum sum = at(fold.before + position);
    const int64_t from_start = position - fold.edge;
    const int64_t from_end = size - 1 - position - fold.edge;
    if (from_start >= 0 && from_start < fold.before) sum = add(sum, at(fold.before - 1 - from_start));
    if (from_end >= 0 && from_end < fold.after) sum = add(sum, at(fold.before + size + from_end));
    output.write(i, sum);
  }
}

template <class Sum>
void fold_each_axis(KernelContext& context, const Paddings& paddings, int64_t edge, const MutableTensorView& output) {
  const DType dtype = real_dtype(output.dtype());
  Dims shape = context.input(0).shape();
  shape.push_back(is_complex(output.dtype()) ? 2 : 1);
  const int64_t final_count = output.size() * shape.back();
  AnyInput<StoredAs<Sum>> source(context.input(0).raw(), dtype);
  const AnyOutput<StoredAs<Sum>> result(output.raw(), dtype);
  if (context.input(0).size() == output.size()) {
    return launch(context, fold_axis<Sum>, grid_for(final_count), Fold{}, final_count, source, result);
  }
  for (int axis = 0; axis < output.rank(); ++axis) {
    if (shape[axis] == output.dim(axis)) continue;
    shape[axis] = output.dim(axis);
    const int64_t count = product_of(shape, 0, shape.size());
    const Fold fold{paddings.before(axis), paddings.after(axis), edge, Divisor<uint64_t>(shape[axis]),
                    Divisor<uint64_t>(product_of(shape, axis + 1, shape.size()))};
    if (count == final_count) return launch(context, fold_axis<Sum>, grid_for(count), fold, count, source, result);
    Sum* sums = context.scratch<Sum>(count);
    launch(context, fold_axis<Sum>, grid_for(count), fold, count, source, {sums, kDTypeOf<Sum>});
    source = {sums, kDTypeOf<Sum>};
  }
}

}  // namespace

void pad(KernelContext& context, const Paddings& paddings, const void* value, const MutableTensorView& output) {
  const TensorView input = context.input(0);
  std::vector<PaddedAxis> axes = merged_axes(paddings, input, output);
  PaddedAxis& last = axes.back();
  const int64_t word =
      value != kZeros
          ? width_of(input)
          : widest_word({last.before, last.size, last.padded, address_of(input.raw()), address_of(output.raw())});
  const int64_t count = output.size() * width_of(output) / word;
  if (axes.size() > kMaxPaddedAxes || count > INT32_MAX) {
    fill(context, value, output);
    return place_input(context, paddings, output);
  }
  last = {last.before / word, last.size / word, last.padded / word};
  PadRoute route{input.data<char>(), static_cast<const char*>(value), output.data<char>(),
                 static_cast<int>(axes.size())};
  uint32_t stride = 1;
  for (int axis = route.rank - 1; axis >= 0; --axis) {
    const auto size = static_cast<uint32_t>(axes[axis].size);
    route.axes[axis] = {Divisor<uint32_t>(axes[axis].padded), static_cast<uint32_t>(axes[axis].before), size, stride};
    stride *= size;
  }
  move_words(context, route, word, count);
}

void fold_mirrors(KernelContext& context, const Paddings& paddings, int64_t edge, const MutableTensorView& output) {
  const DType real = real_dtype(output.dtype());
  dispatch(Types<float, double, int32_t, int64_t>{}, element_size(real) == 2 ? DType::kFloat : real,
           [&]<class Sum>() { fold_each_axis<Sum>(context, paddings, edge, output); });
}

}  // namespace runnel::device
