// Element-wise ops that follow a float product, applied while its outputs are still in registers. Every stage rounds
// as the op that it stands for, so fusing changes no bit.
#pragma once

#include "backend/kernel_table.h"
#include "geometry/epilogue.h"

namespace runnel::cpu {

struct Stage {
  StageKind kind;
  bool per_element;  // whether the operand is shaped like the output; otherwise it has one value per channel
  const float* operand;
};

// The stages of one run, on an output whose last axis has `channels` elements.
struct Epilogue {
  static constexpr int kMaxStagesPerOp = 3;

  int64_t channels = 1;
  float leaky_alpha = 0;
  const float* residual = nullptr;  // a per-element operand, which tiles fetch ahead
  int count = 0;
  Stage stages[EpilogueSpec::kMaxOps * kMaxStagesPerOp];

  void add(StageKind kind, const float* operand = nullptr, bool per_element = false) {
    stages[count++] = {kind, per_element, operand};
    if (per_element) residual = operand;
  }
  // (v - mean) * (scale / sqrt(variance + epsilon)) + offset, which is also how the unfused op computes it.
  void add_batch_norm(KernelContext& context, const float* scale, const float* offset, const float* mean,
                      const float* variance, float epsilon);
};

// Applies the stages to `size` elements in a pass of their own. The target may be the source.
void apply_epilogue(KernelContext& context, const Epilogue& epilogue, const float* source, float* target, int64_t size);

// Fills `epilogue` for an output of this shape. If the operands do not suit, it fails, or for the planner's ops
// declines and returns false.
bool bind_epilogue(KernelContext& context, const EpilogueSpec& spec, const Dims& shape, bool channels_last,
                   Epilogue& epilogue);

}  // namespace runnel::cpu
