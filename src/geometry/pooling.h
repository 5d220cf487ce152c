// The geometry of pooling, with its validation, for shape rules and for the kernels of both devices.
//
// Every form is brought to one: `images` of depth x height x width pixels, each of `channels` adjacent elements that
// are pooled apart. In NCHW each plane is an image of one channel; pooling across channels makes them the width.
#pragma once

#include <string>

#include "base/scalar_types.h"
#include "geometry/window.h"

namespace runnel {

template <class Int>
struct Interval {
  Int first;
  Int end;

  RUNNEL_INLINE Int size() const { return end - first; }
  RUNNEL_INLINE bool contains(Int index) const { return index >= first && index < end; }
};

template <class Int>
struct PoolAxis {
  Int input = 1;
  Int output = 1;
  Int window = 1;
  Int stride = 1;
  Int pad = 0;  // before the first input

  // A window without its padding. Never empty.
  RUNNEL_INLINE Interval<Int> inputs_of(Int index) const {
    const Int start = index * stride - pad;
    return {start > 0 ? start : 0, start + window < input ? start + window : input};
  }
  // The windows that hold an input. Empty where the stride skips it.
  RUNNEL_INLINE Interval<Int> outputs_of(Int index) const {
    const Int padded = index + pad;
    const Int first = padded < window ? 0 : in_strides(padded - window) + 1;
    const Int end = in_strides(padded) < output ? in_strides(padded) + 1 : output;
    return {first, end > first ? end : first};
  }
  // Nearly every stride is 1 or 2, and a division would cost more than the pooling.
  RUNNEL_INLINE Int in_strides(Int distance) const {
    return stride <= 2 ? distance >> (stride - 1) : distance / stride;
  }
};

template <class Int>
struct Pixel {
  Int z;
  Int y;
  Int x;
};

// Kernels visit a box in row-major order. That order decides ties, and is the order of every sum.
template <class Int>
struct PixelBox {
  Interval<Int> z;
  Interval<Int> y;
  Interval<Int> x;

  RUNNEL_INLINE Int size() const { return z.size() * y.size() * x.size(); }
  RUNNEL_INLINE Pixel<Int> corner() const { return {z.first, y.first, x.first}; }
  RUNNEL_INLINE bool contains(Pixel<Int> p) const { return z.contains(p.z) && y.contains(p.y) && x.contains(p.x); }
};

template <class Int>
struct ImageSize {
  Int depth;
  Int height;
  Int width;

  RUNNEL_INLINE Int pixels() const { return depth * height * width; }
  RUNNEL_INLINE Int index_of(Pixel<Int> p) const { return (p.z * height + p.y) * width + p.x; }
  RUNNEL_INLINE Pixel<Int> pixel_at(Int i) const { return {i / width / height, i / width % height, i % width}; }
};

template <class Int>
struct PoolWindows {
  PoolAxis<Int> z;
  PoolAxis<Int> y;
  PoolAxis<Int> x;

  RUNNEL_INLINE ImageSize<Int> input() const { return {z.input, y.input, x.input}; }
  RUNNEL_INLINE ImageSize<Int> output() const { return {z.output, y.output, x.output}; }
  RUNNEL_INLINE PixelBox<Int> inputs_of(Pixel<Int> p) const {
    return {z.inputs_of(p.z), y.inputs_of(p.y), x.inputs_of(p.x)};
  }
  RUNNEL_INLINE PixelBox<Int> outputs_of(Pixel<Int> p) const {
    return {z.outputs_of(p.z), y.outputs_of(p.y), x.outputs_of(p.x)};
  }
};

// The `grad` of a first gradient is shaped like the pooled tensor, and that of a second like the input.
enum class PoolGradient { kFirst, kSecond };

// A window's "winner" is the index, in its image, of the pixel that holds its first NaN, or else its first maximum.
// It fits in 32 bits.
struct Pooling {
  Dims input_shape;
  Dims output_shape;
  int64_t images = 0;  // 0 if the input is empty
  int64_t channels = 1;
  PoolWindows<int64_t> windows;

  // `role` names the tensor in the error.
  void require_input_shape(const Dims& shape, std::string_view role) const;
  void require_output_shape(const Dims& shape, std::string_view role) const;
  void require_grad_shape(const Dims& shape, PoolGradient order) const {
    order == PoolGradient::kFirst ? require_output_shape(shape, "grad") : require_input_shape(shape, "grad");
  }
};

// Translates between winners and the flat indices of the ops named WithArgmax. `element` indexes the pooled tensor.
class ArgmaxCoding {
 public:
  // Fails if `dtype` cannot hold every index.
  ArgmaxCoding(const Pooling& pooling, bool include_batch, DType dtype);

  RUNNEL_INLINE int64_t input_element(int64_t element, int64_t winner) const {
    return (image_of(element) * windows_.input().pixels() + winner) * channels_ + element % channels_;
  }
  RUNNEL_INLINE int64_t argmax(int64_t element, int64_t winner) const {
    return include_batch_ ? input_element(element, winner) : winner * channels_ + element % channels_;
  }
  // -1 unless `index` lies in the element's own window and channel.
  RUNNEL_INLINE int64_t winner(int64_t element, int64_t index) const {
    const int64_t origin = argmax(element, 0);
    if (index < origin || (index - origin) % channels_ != 0) return -1;
    const int64_t pixel = (index - origin) / channels_;
    const Pixel<int64_t> pooled = windows_.output().pixel_at(element / channels_ % windows_.output().pixels());
    return windows_.inputs_of(pooled).contains(windows_.input().pixel_at(pixel)) ? pixel : -1;
  }
  static std::string describe_stray(int64_t element, int64_t index);

 private:
  RUNNEL_INLINE int64_t image_of(int64_t element) const { return element / (channels_ * windows_.output().pixels()); }

  PoolWindows<int64_t> windows_;
  int64_t channels_;
  bool include_batch_;
};

// What a pooling node says about its windows. Everything fails with INVALID_ARGUMENT on bad input.
class PoolSpec {
 public:
  PoolSpec(std::string_view op, Attrs attrs);

  int rank() const { return layout_.rank(); }
  bool argmax_includes_batch() const { return attrs_.get_bool("include_batch_in_index"); }
  // The V2 ops have `ksize` and `strides` as their last two inputs, where the others have attributes.
  bool has_window_inputs() const { return !attrs_.has("ksize"); }

  // Takes kUnknownDim for a size.
  Dims output_shape(const Dims& input, const Dims& ksize, const Dims& strides) const;
  Pooling resolve(const Dims& input, const Dims& ksize, const Dims& strides) const;

  // For a running kernel, whose window inputs are in host memory.
  template <class Context>
  Pooling resolve(const Context& context, const Dims& input) const {
    if (!has_window_inputs()) return resolve(input, attrs_.get_ints("ksize"), attrs_.get_ints("strides"));
    const int count = context.input_count();
    return resolve(input, context.input(count - 2).require_rank(1, "ksize").to_ints(),
                   context.input(count - 1).require_rank(1, "strides").to_ints());
  }
  // For the ops whose inputs begin with `orig_input` and `orig_output`. Only the latter's shape matters: gradients
  // find each winner again, so they cannot disagree with each other.
  template <class Context>
  Pooling resolve_max_gradient(const Context& context, PoolGradient order) const {
    Pooling pooling = resolve(context, context.input(0).shape());
    pooling.require_output_shape(context.input(1).shape(), "orig_output");
    pooling.require_grad_shape(context.input(2).shape(), order);
    return pooling;
  }
  template <class Context>
  Pooling resolve_argmax_gradient(const Context& context, PoolGradient order) const {
    Pooling pooling = resolve(context, context.input(0).shape());
    pooling.require_grad_shape(context.input(1).shape(), order);
    pooling.require_output_shape(context.input(2).shape(), "argmax");
    return pooling;
  }
  template <class Context>
  Pooling resolve_average_gradient(const Context& context) const {
    Pooling pooling = resolve(context, context.input(0).require_rank(1, "orig_input_shape").to_ints());
    pooling.require_grad_shape(context.input(1).shape(), PoolGradient::kFirst);
    return pooling;
  }

 private:
  Pooling lay_out(const Dims& input, const Dims& ksize, const Dims& strides) const;
  Pooling lay_out_across_channels(const Dims& input, const Dims& ksize, const Dims& strides) const;

  Attrs attrs_;
  ImageLayout layout_;
  bool may_pool_channels_;
};

}  // namespace runnel
