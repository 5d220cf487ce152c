// The resize ops and their gradients. A gradient gathers through transposed weights, so no two threads write one pixel.
#include "kernels/common/resize.h"

#include <cstring>

#include "backend/kernel_table.h"
#include "kernels/cpu/image/sampling.h"
#include "kernels/cpu/image/scaling_filter.h"
#include "kernels/cpu/reduce/staging.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

// Applies one set of weights to the rows of input 0 and then another to the columns.
void resample(KernelContext& context, const AxisWeights& rows, const AxisWeights& columns, const Dims& shape,
              float* output) {
  const TensorView input = context.input(0);
  const float* images = staged_input<float>(context, input);
  const int64_t input_row_size = input.dim(2) * shape[3];
  const int64_t cost = input_row_size * (std::ssize(rows.taps) / shape[1] + 1) / 4 + 4 * std::ssize(columns.taps);
  context.parallel_for(shape[0] * shape[1], cost, [&](int64_t first, int64_t last) {
    std::vector<float> blended(input_row_size);
    for (int64_t row = first; row < last; ++row) {
      const float* image = images + row / shape[1] * input.dim(1) * input_row_size;
      weigh_items(image, rows.taps.data(), &rows.starts[row % shape[1]], 1, input_row_size, blended.data());
      weigh_items(blended.data(), columns.taps.data(), columns.starts.data(), shape[2], shape[3],
                  output + row * shape[2] * shape[3]);
    }
  });
}

struct ScaleAndTranslate {
  ScaleAndTranslate(const Attrs& attrs, bool is_gradient) : filter(attrs), is_gradient(is_gradient) {}

  void operator()(KernelContext& context) const {
    const TensorView scale = context.input(2);
    const TensorView translation = context.input(3);
    require(scale.size() == 2 && translation.size() == 2, "scale and translation must have two elements each");
    const Dims shape = is_gradient ? original_shape(context) : requested_shape(context);
    const MutableTensorView output = context.allocate_output(0, shape);
    if (output.size() == 0) return;
    const auto weights = [&](int axis) {
      const auto between = [&](int64_t from, int64_t to) {
        return filter.weights(from, to, scale.data<float>()[axis - 1], translation.data<float>()[axis - 1]);
      };
      const int64_t length = context.input(0).dim(axis);
      return is_gradient ? between(shape[axis], length).transposed(shape[axis]) : between(length, shape[axis]);
    };
    resample(context, weights(1), weights(2), shape, output.data<float>());
  }

  ScalingFilter filter;
  bool is_gradient;
};

// A size of 0 stands for `pixel_bytes`. The others are the common ones, whose copies the compiler then inlines.
template <int64_t kPixelBytes>
void pick_pixels(const char* row, const std::vector<Tap>& columns, int64_t pixel_bytes, char* output) {
  const int64_t size = kPixelBytes > 0 ? kPixelBytes : pixel_bytes;
  for (const Tap& column : columns) {
    std::memcpy(output, row + column.source * size, size);
    output += size;
  }
}

template <class T>
void add_pixels(const T* pixel, const std::vector<Tap>& columns, int64_t channels, Wide<T>* sums) {
  for (const Tap& column : columns) {
    Wide<T>* target = sums + column.source * channels;
    for (int64_t channel = 0; channel < channels; ++channel) target[channel] = add(target[channel], widen(*pixel++));
  }
}

template <class T>
void sum_nearest_of(KernelContext& context, const Resizing& resizing, const MutableTensorView& output) {
  const TensorView gradient = context.input(0);
  const Dims shape = output.shape();
  const AxisWeights rows = axis_weights(resizing.rows, Filter::kNearest).transposed(shape[1]);
  const std::vector<Tap> columns = axis_weights(resizing.columns, Filter::kNearest).taps;
  const int64_t channels = shape[3];
  const int64_t row_size = shape[2] * channels;
  const int64_t row_count = shape[0] * shape[1];
  context.parallel_for(row_count, gradient.size() / row_count + row_size, [&](int64_t first, int64_t last) {
    std::vector<Wide<T>> sums(row_size);
    for (int64_t row = first; row < last; ++row) {
      for (int64_t i = rows.starts[row % shape[1]]; i < rows.starts[row % shape[1] + 1]; ++i) {
        const int64_t source = row / shape[1] * gradient.dim(1) + rows.taps[i].source;
        add_pixels(gradient.data<T>() + source * gradient.dim(2) * channels, columns, channels, sums.data());
      }
      for (int64_t i = 0; i < row_size; ++i) {
        output.data<T>()[row * row_size + i] = narrow<T>(sums[i]);
        sums[i] = 0;
      }
    }
  });
}

}  // namespace

void register_scale_and_translate_kernels(KernelTable& table) {
  table.add_untyped<ScaleAndTranslate>("ScaleAndTranslate", false).types(ResizedTypes::kSet).host_inputs({1});
  table.add_untyped<ScaleAndTranslate>("ScaleAndTranslateGrad", true).types(DType::kFloat);
}

}  // namespace runnel::cpu

namespace runnel::device {

using namespace cpu;

void pick_nearest(KernelContext& context, const Resizing& resizing, const MutableTensorView& output) {
  const TensorView input = context.input(0);
  const Dims shape = output.shape();
  const std::vector<Tap> rows = axis_weights(resizing.rows, Filter::kNearest).taps;
  const std::vector<Tap> columns = axis_weights(resizing.columns, Filter::kNearest).taps;
  const int64_t pixel_bytes = shape[3] * static_cast<int64_t>(element_size(input.dtype()));
  const int64_t row_bytes = shape[2] * pixel_bytes;
  const auto pick = pixel_bytes == 1    ? pick_pixels<1>
                    : pixel_bytes == 3  ? pick_pixels<3>
                    : pixel_bytes == 4  ? pick_pixels<4>
                    : pixel_bytes == 12 ? pick_pixels<12>
                                        : pick_pixels<0>;
  context.parallel_for(shape[0] * shape[1], 2 * shape[2] + row_bytes / 16, [&](int64_t first, int64_t last) {
    for (int64_t row = first, previous = -1; row < last; ++row) {
      const int64_t source = row / shape[1] * input.dim(1) + rows[row % shape[1]].source;
      char* target = output.data<char>() + row * row_bytes;
      if (source == previous) {
        std::memcpy(target, target - row_bytes, row_bytes);
      } else {
        pick(input.data<char>() + source * input.dim(2) * pixel_bytes, columns, pixel_bytes, target);
      }
      previous = source;
    }
  });
}

void sum_nearest(KernelContext& context, const Resizing& resizing, const MutableTensorView& output) {
  dispatch(NearestGradientTypes{}, output.dtype(), [&]<class T>() { sum_nearest_of<T>(context, resizing, output); });
}

void interpolate(KernelContext& context, const Resizing& resizing, const MutableTensorView& output) {
  const Dims shape = output.shape();
  std::vector<Between> columns(shape[2]);
  for (int64_t column = 0; column < shape[2]; ++column) columns[column] = resizing.columns.between(column);
  context.parallel_for(shape[0] * shape[1], shape[2] * (8 + shape[3] / 2), [&](int64_t first, int64_t last) {
    RowInterpolator interpolator(context.input(0), columns);
    for (int64_t row = first; row < last; ++row) {
      interpolator.sample(row / shape[1], resizing.rows.between(row % shape[1]),
                          output.data<float>() + row * shape[2] * shape[3]);
    }
  });
}

void weigh_taps(KernelContext& context, const Resizing& resizing, Filter filter, const MutableTensorView& output) {
  resample(context, axis_weights(resizing.rows, filter), axis_weights(resizing.columns, filter), output.shape(),
           output.data<float>());
}

void weigh_taps_back(KernelContext& context, const Resizing& resizing, Filter filter, const MutableTensorView& output) {
  const auto transposed = [&](const ResizedAxis& axis) {
    return axis_weights(axis, filter).transposed(axis.sources());
  };
  float* sums = output.dtype() == DType::kFloat ? output.data<float>() : context.scratch<float>(output.size());
  resample(context, transposed(resizing.rows), transposed(resizing.columns), output.shape(), sums);
  if (sums != output.raw()) store_floats(context, sums, output);
}

}  // namespace runnel::device
