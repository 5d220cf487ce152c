// The resize ops and their gradients. A gradient gathers through transposed weights, so no two threads write one pixel.
#include <cstring>

#include "backend/kernel_table.h"
#include "geometry/image.h"
#include "kernels/cpu/image/sampling.h"
#include "kernels/cpu/image/scaling_filter.h"
#include "kernels/cpu/reduce/staging.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

using PixelTypes = Join<FloatTypes, SignedTypes, Types<uint8_t, uint16_t>>;

Dims requested_shape(KernelContext& context) {
  return resized_shape(context.input(0).shape(), read_sizes(context.input(1), "the size"));
}

// Of a gradient op, whose inputs are the gradient and the original images.
Dims original_shape(KernelContext& context) {
  const TensorView gradient = context.input(0);
  Dims shape = context.input(1).require_rank(4, "the original images").shape();
  require(resized_shape(gradient.shape(), shape.slice(1, 3)) == shape, "a gradient of shape ", gradient.shape(),
          " does not go with images of shape ", shape);
  return shape;
}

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

struct ResizeByWeights {
  ResizeByWeights(const Attrs& attrs, Filter filter) : sampler(attrs), filter(filter) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const Dims shape = requested_shape(context);
    const MutableTensorView output = context.allocate_output(0, shape);
    if (output.size() == 0) return;
    resample(context, sampler.weights(filter, input.dim(1), shape[1]), sampler.weights(filter, input.dim(2), shape[2]),
             shape, output.data<float>());
  }

  AxisSampler sampler;
  Filter filter;
};

struct ResizeGradient {
  ResizeGradient(const Attrs& attrs, Filter filter) : sampler(attrs), filter(filter) {}

  void operator()(KernelContext& context) const {
    const TensorView gradient = context.input(0);
    const Dims shape = original_shape(context);
    const StagedOutput<float> output(context, 0, shape);
    if (output.size() == 0) return;
    const auto weights = [&](int axis) {
      return sampler.weights(filter, shape[axis], gradient.dim(axis)).transposed(shape[axis]);
    };
    resample(context, weights(1), weights(2), shape, output.data());
    output.commit();
  }

  AxisSampler sampler;
  Filter filter;
};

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

struct ResizeBilinear {
  explicit ResizeBilinear(const Attrs& attrs) : sampler(attrs) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const Dims shape = requested_shape(context);
    if (input.dtype() == DType::kFloat && shape == input.shape()) return context.forward_input(0, 0, shape);
    const MutableTensorView output = context.allocate_output(0, shape);
    if (output.size() == 0) return;
    const std::vector<Between> rows = sampler.bilinear(input.dim(1), shape[1]);
    const std::vector<Between> columns = sampler.bilinear(input.dim(2), shape[2]);
    context.parallel_for(shape[0] * shape[1], shape[2] * (8 + shape[3] / 2), [&](int64_t first, int64_t last) {
      RowInterpolator interpolator(input, columns);
      for (int64_t row = first; row < last; ++row) {
        interpolator.sample(row / shape[1], rows[row % shape[1]], output.data<float>() + row * shape[2] * shape[3]);
      }
    });
  }

  AxisSampler sampler;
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

struct ResizeNearest {
  explicit ResizeNearest(const Attrs& attrs) : sampler(attrs) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const Dims shape = requested_shape(context);
    const MutableTensorView output = context.allocate_output(0, shape);
    if (output.size() == 0) return;
    const std::vector<Tap> rows = sampler.weights(Filter::kNearest, input.dim(1), shape[1]).taps;
    const std::vector<Tap> columns = sampler.weights(Filter::kNearest, input.dim(2), shape[2]).taps;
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

  AxisSampler sampler;
};

// Only sums, so it keeps doubles and integers exact.
template <class T>
struct ResizeNearestGradient {
  explicit ResizeNearestGradient(const Attrs& attrs) : sampler(attrs) {}

  void operator()(KernelContext& context) const {
    const TensorView gradient = context.input(0);
    const Dims shape = requested_shape(context);
    const MutableTensorView output = context.allocate_output(0, shape);
    if (output.size() == 0) return;
    const AxisWeights rows = sampler.weights(Filter::kNearest, shape[1], gradient.dim(1)).transposed(shape[1]);
    const std::vector<Tap> columns = sampler.weights(Filter::kNearest, shape[2], gradient.dim(2)).taps;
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

  static void add_pixels(const T* pixel, const std::vector<Tap>& columns, int64_t channels, Wide<T>* sums) {
    for (const Tap& column : columns) {
      Wide<T>* target = sums + column.source * channels;
      for (int64_t channel = 0; channel < channels; ++channel) target[channel] = add(target[channel], widen(*pixel++));
    }
  }

  AxisSampler sampler;
};

}  // namespace

void register_resize_kernels(KernelTable& table) {
  table.add_untyped<ResizeNearest>("ResizeNearestNeighbor").types(PixelTypes::kSet).host_inputs({1});
  table.add_untyped<ResizeBilinear>("ResizeBilinear").types(PixelTypes::kSet).host_inputs({1});
  table.add_untyped<ResizeByWeights>("ResizeBicubic", Filter::kBicubic).types(PixelTypes::kSet).host_inputs({1});
  table.add_untyped<ResizeByWeights>("ResizeArea", Filter::kArea).types(PixelTypes::kSet).host_inputs({1});
  table.add<ResizeNearestGradient, Join<FloatTypes, Types<uint8_t, int8_t, int32_t>>>("ResizeNearestNeighborGrad")
      .host_inputs({1});
  table.add_untyped<ResizeGradient>("ResizeBilinearGrad", Filter::kBilinear).types(FloatTypes::kSet);
  table.add_untyped<ResizeGradient>("ResizeBicubicGrad", Filter::kBicubic).types(DType::kFloat | DType::kDouble);
  table.add_untyped<ScaleAndTranslate>("ScaleAndTranslate", false).types(PixelTypes::kSet).host_inputs({1});
  table.add_untyped<ScaleAndTranslate>("ScaleAndTranslateGrad", true).types(DType::kFloat);
}

}  // namespace runnel::cpu
