// Applies an epilogue to sums that are still in registers.
#pragma once

#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/products/epilogue.h"
#include "numerics/scalar.h"

namespace runnel::cuda {

// The same `kLanes` channels of `kRows` rows of the output, which share the cost of interpreting the stages.
template <class T, int kRows, int kLanes>
struct Patch {
  template <class Formula>
  __device__ __forceinline__ void update(Formula formula) {
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) rows[row][lane] = formula(rows[row][lane], row, lane);
    }
  }

  Pack<T, kLanes> rows[kRows];
};

template <int kRows, int kLanes>
__device__ __forceinline__ void apply_batch_norm(const Stage& stage, float epsilon, int64_t channel,
                                                 Patch<float, kRows, kLanes>& values) {
  auto factor = load_pack<kLanes>(stage.operands[0] + channel);
  const auto offset = load_pack<kLanes>(stage.operands[1] + channel);
  const auto mean = load_pack<kLanes>(stage.operands[2] + channel);
  const auto variance = load_pack<kLanes>(stage.operands[3] + channel);
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) factor[lane] /= sqrtf(variance[lane] + epsilon);
  values.update([&](float x, int /*row*/, int lane) { return (x - mean[lane]) * factor[lane] + offset[lane]; });
}

template <int kRows, int kLanes>
__device__ __forceinline__ void apply_activation(StageKind kind, float leaky_alpha,
                                                 Patch<float, kRows, kLanes>& values) {
  const auto apply = [&](auto formula) {
    values.update([&](float x, int /*row*/, int /*lane*/) { return formula(x); });
  };
  if (kind == StageKind::kLeakyRelu) return apply([&](float x) { return x > 0 ? x : x * leaky_alpha; });
  apply([](float x) { return maximum(x, 0.0F); });
  if (kind == StageKind::kRelu6) apply([](float x) { return minimum(x, 6.0F); });
}

template <int kRows, int kLanes, class Int>
__device__ __forceinline__ void apply_binary(const Stage& stage, const Int (&elements)[kRows], Int channel,
                                             Patch<float, kRows, kLanes>& values) {
  const float* operand = stage.operands[0];
  Pack<float, kLanes> others[kRows];
  if (stage.spread == Spread::kPerElement) {
#pragma unroll
    for (int row = 0; row < kRows; ++row) others[row] = load_pack<kLanes>(operand + elements[row]);
  } else {
    others[0] =
        stage.spread == Spread::kScalar ? repeated_pack<kLanes>(*operand) : load_pack<kLanes>(operand + channel);
#pragma unroll
    for (int row = 1; row < kRows; ++row) others[row] = others[0];
  }
  const auto apply = [&](auto formula) {
    values.update([&](float x, int row, int lane) { return formula(x, others[row][lane]); });
  };
  if (stage.kind == StageKind::kAdd) return apply([](float x, float y) { return x + y; });
  if (stage.kind == StageKind::kMultiply) return apply([](float x, float y) { return x * y; });
  if (stage.kind == StageKind::kSubtract) return apply([](float x, float y) { return x - y; });
  if (stage.kind == StageKind::kMaximum) return apply([](float x, float y) { return maximum(x, y); });
  apply([](float x, float y) { return minimum(x, y); });
}

// `elements` has each row's place in the output. Every stage turns a NaN into a NaN, so they become canonical last.
template <class T, int kRows, int kLanes, class Int>
__device__ __forceinline__ void apply_stages(const Epilogue& epilogue, const Int (&elements)[kRows], Int channel,
                                             Patch<T, kRows, kLanes>& values) {
  if constexpr (std::is_same_v<T, float>) {
#pragma unroll 1
    for (int i = 0; i < epilogue.count; ++i) {
      const Stage& stage = epilogue.stages[i];
      if (stage.operand_count == 1) {
        apply_binary(stage, elements, channel, values);
      } else if (stage.operand_count == 0) {
        apply_activation(stage.kind, epilogue.leaky_alpha, values);
      } else {
        apply_batch_norm(stage, epilogue.epsilon, channel, values);
      }
    }
  }
  values.update([](T x, int /*row*/, int /*lane*/) { return canonical(x); });
}

}  // namespace runnel::cuda
