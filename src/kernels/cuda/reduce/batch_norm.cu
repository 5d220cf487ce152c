// The batch norm ops. Inference is one launch. Sums over a channel are contractions, as on the CPU.
#include "geometry/batch_norm.h"

#include "backend/kernel_table.h"
#include "kernels/cuda/reduce/channel_sums.cuh"
#include "numerics/batch_norm.h"

namespace runnel::cuda {
namespace {

using ActivationTypes = Types<float, Half, Bfloat16>;

// A float or a bfloat16 for each channel. One without data is left out of the formula that it belongs to.
template <class Memory>
struct VectorIn {
  Memory* data = nullptr;
  bool is_bfloat16 = false;

  __device__ __forceinline__ float operator[](int64_t i) const {
    return is_bfloat16 ? widen(static_cast<const Bfloat16*>(data)[i]) : static_cast<const float*>(data)[i];
  }
  __device__ __forceinline__ void set(int64_t i, float value) const {
    if (is_bfloat16) {
      static_cast<Bfloat16*>(data)[i] = narrow<Bfloat16>(value);
    } else {
      static_cast<float*>(data)[i] = narrow<float>(value);
    }
  }
};
using InputVector = VectorIn<const void>;
using OutputVector = VectorIn<void>;

InputVector input_vector(const KernelContext& context, int index, const Channels& channels, const char* role) {
  const TensorView input = context.input(index);
  BatchNormSpec::merge_channels(channels.count, input.shape(), role);
  return {input.raw(), input.dtype() == DType::kBfloat16};
}

OutputVector output_vector(KernelContext& context, int index, const Dims& shape) {
  const MutableTensorView output = context.allocate_output(index, shape);
  return {output.raw(), output.dtype() == DType::kBfloat16};
}

Channels channels_of(const BatchNormSpec& spec, const TensorView& x) {
  spec.channels_of(x.shape());
  return {x, spec.layout.channel_axis()};
}

template <class Step>
__global__ void visit_channels(const Step step, int64_t count) {
  follow_earlier_kernels();
  for (int64_t i = first_item(); i < count; i += item_step()) step(i);
}

template <class Step>
void for_each_channel(KernelContext& context, const Channels& channels, const Step& step) {
  launch(context, visit_channels<Step>, grid_for(channels.count).early(), step, channels.count);
}

// A Map of channels.cuh.
struct Normalization {
  static constexpr bool kTakesOther = false;

  InputVector scale;
  InputVector offset;
  InputVector mean;
  InputVector variance;
  float epsilon;
  OutputVector unused;  // V3's last output, a zero that is not worth a launch of its own

  struct Formula {
    float mean;
    float factor;
    float offset;

    __device__ __forceinline__ float operator()(float x, float /*other*/) const { return (x - mean) * factor + offset; }
  };
  __device__ __forceinline__ Formula for_channel(int64_t i) const {
    return {mean[i], batch_norm::factor(scale.data ? scale[i] : 1, variance[i], epsilon), offset[i]};
  }
  __device__ __forceinline__ void once() const {
    if (unused.data) unused.set(0, 0);
  }
};

// One of the two statistics of a batch.
struct RecordStatistic {
  ChainSums sums;
  int64_t rows;
  bool is_variance;
  float average_factor;
  InputVector running;
  OutputVector updated;
  OutputVector saved;
  float* unrounded;

  __device__ void operator()(int64_t i) const {
    const Moments totals = sums.total(i);
    const float value = batch_norm::mean_of(is_variance ? totals.product : totals.first, rows);
    const float latest = is_variance ? batch_norm::unbiased(value, rows) : value;
    updated.set(i, running.data ? batch_norm::moving_average(running[i], latest, average_factor) : latest);
    saved.set(i, value);
    unrounded[i] = value;
  }
};

template <class T>
class BatchNorm {
 public:
  explicit BatchNorm(const Attrs& attrs) : spec_(attrs) {}

  void operator()(KernelContext& context) const {
    const TensorView x = context.input(0);
    const Channels channels = channels_of(spec_, x);
    Normalization normalization{.scale = input_vector(context, 1, channels, "scale"),
                                .offset = input_vector(context, 2, channels, "offset"),
                                .epsilon = spec_.epsilon};
    if (spec_.reads_running_statistics()) {
      normalization.mean = input_vector(context, 3, channels, "mean");
      normalization.variance = input_vector(context, 4, channels, "variance");
    }
    if (spec_.is_training) {
      const float* mean = measure(context, channels, nullptr, normalization.mean);
      normalization.mean = {mean};
      normalization.variance = {measure(context, channels, mean, normalization.variance)};
    } else {
      for (int output = 1; output <= 4; ++output) context.forward_input(output, output % 2 ? 3 : 4, {channels.count});
    }
    if (context.output_count() > 5) {
      normalization.unused = output_vector(context, 5, {});
      if (x.size() == 0)
        card_of(context).fill_bytes(normalization.unused.data, 0, element_size(context.input(1).dtype()));
    }
    map_channels<T>(context, channels, normalization, x.data<T>(), nullptr,
                    context.allocate_output(0, x.shape()).data<T>());
  }

 private:
  // The variance about `mean`, or the mean if that is null. It also writes the two outputs that hold the statistic.
  const float* measure(KernelContext& context, const Channels& channels, const float* mean, InputVector running) const {
    const bool is_variance = mean != nullptr;
    auto* values = context.scratch<float>(maximum<int64_t>(channels.count, 1));
    const RecordStatistic record{sum_channels<T>(context, channels, context.input(0).data<T>(), mean, nullptr),
                                 channels.rows(),
                                 is_variance,
                                 spec_.average_factor,
                                 running,
                                 output_vector(context, is_variance ? 2 : 1, {channels.count}),
                                 output_vector(context, is_variance ? 4 : 3, {channels.count}),
                                 values};
    for_each_channel(context, channels, record);
    return values;
  }

  BatchNormSpec spec_;
};

struct GradientFormula {
  bool is_training;
  float mean;
  float slope;
  float dy_mean;
  float factor;

  __device__ __forceinline__ float operator()(float dy, float x) const {
    return (is_training ? (x - mean) * slope + dy - dy_mean : dy) * factor;
  }
};

// A Map of channels.cuh.
struct InputGradient {
  static constexpr bool kTakesOther = true;

  const GradientFormula* formulas;

  __device__ __forceinline__ GradientFormula for_channel(int64_t i) const { return formulas[i]; }
  __device__ __forceinline__ void once() const {}
};

struct RecordGradients {
  ChainSums sums;
  int64_t rows;
  bool is_training;
  float epsilon;
  InputVector scale;
  InputVector mean;
  InputVector variance;
  OutputVector scale_gradient;
  OutputVector offset_gradient;
  GradientFormula* formulas;

  __device__ void operator()(int64_t i) const {
    const Moments totals = sums.total(i);
    const float inverse = batch_norm::inverse_deviation(variance[i], epsilon);
    scale_gradient.set(i, batch_norm::scale_gradient(totals.product, inverse, rows));
    offset_gradient.set(i, totals.first);
    formulas[i] = {is_training, mean[i], batch_norm::slope(totals.product, inverse, rows),
                   batch_norm::mean_of(totals.first, rows), scale[i] * inverse};
  }
};

template <class T>
class BatchNormGrad {
 public:
  explicit BatchNormGrad(const Attrs& attrs) : spec_(attrs) {}

  void operator()(KernelContext& context) const {
    const TensorView dy = context.input(0);
    const TensorView x = context.input(1);
    const Channels channels = channels_of(spec_, x);
    BatchNormSpec::check_backprop(dy.shape(), x.shape());
    RecordGradients record{.rows = channels.rows(),
                           .is_training = spec_.is_training,
                           .epsilon = spec_.epsilon,
                           .scale = input_vector(context, 2, channels, "scale"),
                           .mean = input_vector(context, 3, channels, "reserve_space_1"),
                           .variance = input_vector(context, 4, channels, "reserve_space_2"),
                           .scale_gradient = output_vector(context, 1, {channels.count}),
                           .offset_gradient = output_vector(context, 2, {channels.count}),
                           .formulas = context.scratch<GradientFormula>(channels.count)};
    // The gradient ops take their statistics as float alone.
    record.sums = sum_channels(context, channels, x.data<T>(), context.input(3).data<float>(), dy.data<T>());
    for_each_channel(context, channels, record);
    map_channels(context, channels, InputGradient{record.formulas}, dy.data<T>(), x.data<T>(),
                 context.allocate_output(0, x.shape()).data<T>());
    context.allocate_output(3, {0});
    context.allocate_output(4, {0});
  }

 private:
  BatchNormSpec spec_;
};

// The form in the earliest published graphs, such as Inception's.
class GlobalBatchNorm {
 public:
  explicit GlobalBatchNorm(const Attrs& attrs)
      : epsilon_(attrs.get_float("variance_epsilon")), scales_(attrs.get_bool("scale_after_normalization")) {}

  void operator()(KernelContext& context) const {
    const TensorView x = context.input(0).require_rank(4, "t");
    const Channels channels(x, 3);
    const InputVector gamma = input_vector(context, 4, channels, "gamma");
    const Normalization normalization{scales_ ? gamma : InputVector{}, input_vector(context, 3, channels, "beta"),
                                      input_vector(context, 1, channels, "m"), input_vector(context, 2, channels, "v"),
                                      epsilon_};
    map_channels<float>(context, channels, normalization, x.data<float>(), nullptr,
                        context.allocate_output(0, x.shape()).data<float>());
  }

 private:
  float epsilon_;
  bool scales_;
};

}  // namespace

void register_batch_norm_kernels(KernelTable& table) {
  for (const char* op : {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}) {
    table.add<BatchNorm, ActivationTypes>(op).in_place({0});
  }
  for (const char* op : {"FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"}) {
    table.add<BatchNormGrad, ActivationTypes>(op);
  }
  table.add_untyped<GlobalBatchNorm>("BatchNormWithGlobalNormalization").types(DType::kFloat);
}

}  // namespace runnel::cuda
