#include "kernels/cpu/products/convolve.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "kernels/cpu/products/epilogue.h"
#include "kernels/cpu/products/narrow_convolution.h"
#include "kernels/cpu/products/padded_image.h"

namespace runnel::cpu {
namespace {

using Sizes = std::array<int64_t, kMaxSpatialRank>;

// Along one axis, position `p` reads with tap `t` the element at `origin + p * stride + t * tap_step`.
struct Sweep {
  int64_t positions;
  int64_t stride;
  int64_t taps;
  int64_t tap_step;
  int64_t origin;
};
using Sweeps = std::array<Sweep, kMaxSpatialRank>;

// An image as the factor `a`: itself where that is enough, else a padded view with its channels last.
class SweptImage {
 public:
  SweptImage(const Image& image, const Sweeps& sweeps, bool always_padded = false)
      : sweeps_(sweeps), strides_(image.strides), data_(image.data) {
    if (image.batch == 0 || image.channels == 0) return;
    Sizes first{};
    Sizes sizes{};
    bool is_inside = true;
    for (int i = 0; i < kMaxSpatialRank; ++i) {
      const Sweep& sweep = sweeps[i];
      if (sweep.positions == 0 || sweep.taps == 0) return;
      const int64_t reach = (sweep.taps - 1) * sweep.tap_step;
      first[i] = sweep.origin + std::min<int64_t>(reach, 0);
      sizes[i] = checked_add((sweep.positions - 1) * sweep.stride, std::max(reach, -reach) + 1);
      is_inside = is_inside && first[i] >= 0 && first[i] + sizes[i] <= image.sizes[i];
    }
    if (is_inside && strides_.channel == 1 && !always_padded) {
      int64_t offset = 0;
      for (int i = 0; i < kMaxSpatialRank; ++i) offset += sweeps[i].origin * strides_.spatial[i];
      data_ = static_cast<const char*>(data_) + offset * image.element_size;
    } else {
      strides_ = padded_.emplace(image, first, sizes).strides();
    }
  }

  Factor factor() const { return {.data = data_, .padded = padded_ ? &*padded_ : nullptr}; }
  int64_t batch_stride() const { return strides_.batch; }
  int64_t position_stride(int i) const {
    return sweeps_[i].positions > 1 ? sweeps_[i].stride * strides_.spatial[i] : 0;
  }
  int64_t tap_stride(int i) const { return sweeps_[i].taps > 1 ? sweeps_[i].tap_step * strides_.spatial[i] : 0; }

 private:
  Sweeps sweeps_;
  ImageStrides strides_;
  const void* data_;
  std::optional<PaddedImage> padded_;
};

// A filter swept over an image: a convolution, or one phase of its input's gradient.
struct Correlation {
  // Adds the loops over the positions and the terms.
  void add_loops(const SweptImage& source, Contraction& loops) const {
    loops.outer.push_back({image.batch, source.batch_stride(), 0, result_batch_stride});
    for (int i = 0; i < kMaxSpatialRank; ++i) {
      loops.outer.push_back({sweeps[i].positions, source.position_stride(i), 0, result_strides[i]});
      loops.inner.push_back({sweeps[i].taps, source.tap_stride(i), tap_strides[i], 0});
    }
    loops.inner.push_back(inputs);
  }

  bool run_if_narrow(KernelContext& context, const float* filter, float* result) const {
    const SweptImage source(image, sweeps, true);
    if (!source.factor().padded) return false;
    Contraction loops;
    add_loops(source, loops);
    const NarrowConvolution narrow{*source.factor().padded, loops.outer, loops.inner, outputs};
    if (!narrow.is_worthwhile()) return false;
    narrow.run(context, filter, result);
    return true;
  }

  void run(const Convolution& convolution, const Factor& filter, void* result, const Epilogue* epilogue) const {
    auto* floats = static_cast<float*>(result);
    if (convolution.dtype == DType::kFloat && groups.size == 1 && outputs.size <= NarrowConvolution::kMaxOutputs &&
        run_if_narrow(convolution.context, static_cast<const float*>(filter.data), floats)) {
      if (epilogue) apply_epilogue(convolution.context, *epilogue, floats, floats, image.batch * result_batch_stride);
      return;
    }
    const SweptImage source(image, sweeps);
    Contraction loops;
    add_loops(source, loops);
    loops.outer.push_back(groups);
    loops.outer.push_back(outputs);
    contract(convolution.context, convolution.dtype, loops, source.factor(), filter, result, epilogue);
  }

  Image image;
  Sweeps sweeps;
  Sizes tap_strides;  // in the filter
  Sizes result_strides;
  int64_t result_batch_stride;
  Axis groups;
  Axis inputs;  // the channels of one group, in the image and in the result
  Axis outputs;
};

// The three tensors of a convolution.
struct Layout {
  explicit Layout(const Convolution& convolution) {
    const ConvolutionShape& shape = convolution.shape;
    const auto image = [&](int64_t WindowAxis::*size, int64_t channels) {
      const Sizes sizes{shape.axes[0].*size, shape.axes[1].*size, shape.axes[2].*size};
      return Image{nullptr,     element_size(convolution.dtype),
                   shape.batch, sizes,
                   channels,    ImageStrides::of(sizes, channels, shape.channels_first)};
    };
    input = image(&WindowAxis::input, shape.input_channels);
    output = image(&WindowAxis::output, shape.output_channels);
    group_inputs = shape.input_channels / shape.groups;
    group_outputs = shape.output_channels / shape.groups;
    int64_t stride = group_inputs * shape.output_channels;
    for (int i = kMaxSpatialRank - 1; i >= 0; --i) {
      const WindowAxis& axis = shape.axes[i];
      forward[i] = {axis.output, axis.stride, axis.window, axis.dilation, -axis.pad_before};
      filter_strides[i] = stride;
      stride *= axis.window;
    }
  }

  Image input;
  Image output;
  int64_t group_inputs;
  int64_t group_outputs;
  Sizes filter_strides;
  Sweeps forward;
};

// The inputs at `first`, `first + stride` and so on are all reached by the same taps, so their gradients form a
// convolution of stride 1 over the output's gradient.
struct Phase {
  Phase(const WindowAxis& axis, int64_t first) : first_input(first) {
    const int64_t common = std::gcd(axis.stride, axis.dilation);
    const auto distance = [&] { return first + axis.pad_before - first_tap * axis.dilation; };
    while (first_tap < axis.window && distance() % axis.stride != 0) ++first_tap;
    const int64_t taps = ceil_div(axis.window - first_tap, axis.stride / common);
    if (taps > 1) tap_spacing = axis.stride / common;
    if (taps == 0) first_tap = 0;
    sweep = {ceil_div(axis.input - first, axis.stride), 1, taps, -axis.dilation / common, distance() / axis.stride};
    if (sweep.positions > 1) input_spacing = axis.stride;
  }

  int64_t first_input = 0;
  int64_t input_spacing = 1;
  int64_t first_tap = 0;
  int64_t tap_spacing = 1;
  Sweep sweep{};
};

void phase_gradient(const Convolution& convolution, const Layout& layout,
                    const std::array<Phase, kMaxSpatialRank>& phases, Factor filter, void* result) {
  const ImageStrides& strides = layout.input.strides;
  Correlation correlation{.image = layout.output,
                          .result_batch_stride = strides.batch,
                          .groups = {convolution.shape.groups, layout.group_outputs, layout.group_outputs,
                                     layout.group_inputs * strides.channel},
                          .inputs = {layout.group_outputs, 1, 1, 0},
                          .outputs = {layout.group_inputs, 0, layout.output.channels, strides.channel}};
  Offsets start;
  for (int i = 0; i < kMaxSpatialRank; ++i) {
    correlation.sweeps[i] = phases[i].sweep;
    correlation.tap_strides[i] = phases[i].tap_spacing * layout.filter_strides[i];
    correlation.result_strides[i] = phases[i].input_spacing * strides.spatial[i];
    start.b += phases[i].first_tap * layout.filter_strides[i];
    start.c += phases[i].first_input * strides.spatial[i];
  }
  filter.data = static_cast<const char*>(filter.data) + start.b * layout.input.element_size;
  correlation.run(convolution, filter, static_cast<char*>(result) + start.c * layout.input.element_size, nullptr);
}

}  // namespace

void Convolution::forward(const void* input, const Factor& filter, void* output, const Epilogue* epilogue) const {
  Layout layout(*this);
  layout.input.data = input;
  const ImageStrides& strides = layout.output.strides;
  const Correlation correlation{
      .image = layout.input,
      .sweeps = layout.forward,
      .tap_strides = layout.filter_strides,
      .result_strides = strides.spatial,
      .result_batch_stride = strides.batch,
      .groups = {shape.groups, layout.group_inputs, layout.group_outputs, layout.group_outputs * strides.channel},
      .inputs = {layout.group_inputs, 1, shape.output_channels, 0},
      .outputs = {layout.group_outputs, 0, 1, strides.channel}};
  correlation.run(*this, filter, output, epilogue);
}

void Convolution::input_gradient(const Factor& filter, const void* output_gradient, void* result) const {
  Layout layout(*this);
  layout.output.data = output_gradient;
  const auto phase_count = [&](int i) { return std::min(shape.axes[i].stride, shape.axes[i].input); };
  for (int64_t z = 0; z < phase_count(0); ++z) {
    for (int64_t y = 0; y < phase_count(1); ++y) {
      for (int64_t x = 0; x < phase_count(2); ++x) {
        phase_gradient(*this, layout, {Phase(shape.axes[0], z), Phase(shape.axes[1], y), Phase(shape.axes[2], x)},
                       filter, result);
      }
    }
  }
}

void Convolution::filter_gradient(const void* input, const void* output_gradient, void* result) const {
  Layout layout(*this);
  layout.input.data = input;
  const SweptImage source(layout.input, layout.forward);
  const ImageStrides& strides = layout.output.strides;
  Contraction loops;
  loops.inner.push_back({shape.batch, source.batch_stride(), strides.batch, 0});
  for (int i = 0; i < kMaxSpatialRank; ++i) {
    loops.outer.push_back({shape.axes[i].window, source.tap_stride(i), 0, layout.filter_strides[i]});
    loops.inner.push_back({shape.axes[i].output, source.position_stride(i), strides.spatial[i], 0});
  }
  loops.outer.push_back({layout.group_inputs, 1, 0, shape.output_channels});
  loops.outer.push_back(
      {shape.groups, layout.group_inputs, layout.group_outputs * strides.channel, layout.group_outputs});
  loops.outer.push_back({layout.group_outputs, 0, strides.channel, 1});
  contract(context, dtype, loops, source.factor(), {output_gradient}, result);
}

}  // namespace runnel::cpu
