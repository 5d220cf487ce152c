// Rounding floats to the levels that a quantised model will have, and the gradients that pass straight through it.
#include <vector>

#include "backend/kernel_table.h"
#include "kernels/cpu/reduce/reducer.h"
#include "numerics/lane.h"

namespace runnel::cpu {
namespace {

// Evenly spaced levels from about `min` to about `max`, moved so that zero is one of them.
struct Levels {
  Levels(float min, float max, float first_code, float last_code) : is_unset(min == 0 && max == 0) {
    if (is_unset) return;
    step = (max - min) / (last_code - first_code);
    steps_per_unit = (last_code - first_code) / (max - min);
    const float zero_code = __builtin_roundf(minimum(maximum(first_code - min / step, first_code), last_code));
    lowest = (first_code - zero_code) * step;
    highest = (last_code - zero_code) * step;
    steps_to_zero = zero_code - first_code;
  }

  float nearest(float value) const {
    const float above_lowest = minimum(maximum(value, lowest), highest) - lowest;
    return is_unset ? 0 : canonical(numerics::floor(above_lowest * steps_per_unit - steps_to_zero + 0.5F) * step);
  }

  // Range variables start at zero. Then every output is zero, and every gradient passes.
  bool is_unset;
  float step = 0;
  float steps_per_unit = 0;
  float steps_to_zero = 0;
  float lowest = -infinity<float>();
  float highest = infinity<float>();
};

enum class RangeFrom { kAttrs, kScalars, kChannels };

class LevelSource {
 public:
  LevelSource(const Attrs& attrs, RangeFrom source)
      : source_(source), first_code_(attrs.get_bool("narrow_range") ? 1 : 0) {
    const int64_t bits = attrs.get_int("num_bits");
    require(bits >= 2 && bits <= 16, "num_bits must be between 2 and 16, but is ", bits);
    last_code_ = static_cast<float>((1 << bits) - 1);
    if (source != RangeFrom::kAttrs) return;
    min_ = attrs.get_float("min");
    max_ = attrs.get_float("max");
    require(min_ < max_, "min must be below max, but they are ", min_, " and ", max_);
  }

  // For each channel of input `values`, which the range inputs follow.
  std::vector<Levels> read(KernelContext& context, int values) const {
    if (source_ == RangeFrom::kAttrs) return {Levels(min_, max_, first_code_, last_code_)};
    Dims shape;
    if (source_ == RangeFrom::kChannels)
      shape = {context.input(values).require_rank_at_least(1, "the inputs").shape().back()};
    const TensorView mins = context.input(values + 1);
    const TensorView maxes = context.input(values + 2);
    require(mins.shape() == shape && maxes.shape() == shape, "min and max must have shape ", shape, ", but have ",
            mins.shape(), " and ", maxes.shape());
    std::vector<Levels> levels;
    for (int64_t i = 0; i < mins.size(); ++i) {
      levels.emplace_back(mins.data<float>()[i], maxes.data<float>()[i], first_code_, last_code_);
    }
    return levels;
  }

 private:
  RangeFrom source_;
  float first_code_;
  float last_code_ = 0;
  float min_ = 0;
  float max_ = 0;
};

// Sets each output to formula(its index, its channel's levels).
template <class Formula>
void map_elements(KernelContext& context, const std::vector<Levels>& levels, std::span<float> output,
                  const Formula& formula) {
  context.parallel_for(std::ssize(output), 6, [&](int64_t first, int64_t last) {
    size_t channel = first % levels.size();
    for (int64_t i = first; i < last; ++i) {
      output[i] = formula(i, levels[channel]);
      if (++channel == levels.size()) channel = 0;
    }
  });
}

struct FakeQuant {
  FakeQuant(const Attrs& attrs, RangeFrom from) : source(attrs, from) {}

  void operator()(KernelContext& context) const {
    const std::vector<Levels> levels = source.read(context, 0);
    const float* input = context.input(0).data<float>();
    map_elements(context, levels, context.allocate_output(0, context.input(0).shape()).values<float>(),
                 [&](int64_t i, const Levels& channel) { return channel.nearest(input[i]); });
  }

  LevelSource source;
};

// The gradient of an element that was clamped goes to the end of the range that clamped it.
struct FakeQuantGradient {
  FakeQuantGradient(const Attrs& attrs, RangeFrom from) : source(attrs, from) {}

  void operator()(KernelContext& context) const {
    const Dims shape = context.input(1).shape();
    require(context.input(0).shape() == shape, "the gradients have shape ", context.input(0).shape(),
            ", but the inputs have ", shape);
    const std::vector<Levels> levels = source.read(context, 1);
    const float* gradient = context.input(0).data<float>();
    const float* input = context.input(1).data<float>();
    const std::span<float> passed = context.allocate_output(0, shape).values<float>();
    // Output 0 holds each end's terms before it gets its own values.
    for (int end = 1; end < context.output_count(); ++end) {
      const MutableTensorView total = context.allocate_output(end, context.input(2).shape());
      if (levels.empty()) continue;
      map_elements(context, levels, passed, [&](int64_t i, const Levels& channel) {
        return (end == 1 ? input[i] < channel.lowest : input[i] > channel.highest) ? gradient[i] : 0.0F;
      });
      reduce(context, sum, passed.data(), {std::ssize(passed) / total.size(), total.size()}, {1, 0}, total.raw());
    }
    map_elements(context, levels, passed, [&](int64_t i, const Levels& channel) {
      return input[i] >= channel.lowest && input[i] <= channel.highest ? gradient[i] : 0.0F;
    });
  }

  LevelSource source;
  Reducer sum = make_reducer(Statistic::kSum, DType::kFloat);
};

}  // namespace

void register_fake_quant_kernels(KernelTable& table) {
  table.add_untyped<FakeQuant>("FakeQuantWithMinMaxArgs", RangeFrom::kAttrs);
  table.add_untyped<FakeQuant>("FakeQuantWithMinMaxVars", RangeFrom::kScalars);
  table.add_untyped<FakeQuant>("FakeQuantWithMinMaxVarsPerChannel", RangeFrom::kChannels);
  table.add_untyped<FakeQuantGradient>("FakeQuantWithMinMaxArgsGradient", RangeFrom::kAttrs);
  table.add_untyped<FakeQuantGradient>("FakeQuantWithMinMaxVarsGradient", RangeFrom::kScalars);
  table.add_untyped<FakeQuantGradient>("FakeQuantWithMinMaxVarsPerChannelGradient", RangeFrom::kChannels);
}

}  // namespace runnel::cpu
