// Element-wise ops that follow a product, as a kernel argument. Every stage rounds as the op that it stands for.
#pragma once

#include <optional>

#include "backend/kernel_context.h"
#include "geometry/epilogue.h"

namespace runnel::cuda {

struct Stage {
  StageKind kind;
  Spread spread;
  int operand_count;  // 4 makes it a batch norm, whatever its kind
  const float* operands[4];
};

struct Epilogue {
  // Nothing if the kernel has declined, because the operands do not suit or a stage is not one that a card has.
  static std::optional<Epilogue> bind(KernelContext& context, const EpilogueSpec& spec, const Dims& output,
                                      bool channels_last);

  bool empty() const { return count == 0; }
  // Whether a kernel can take the channels four at a time.
  bool suits_packs() const;
  // The first stage's operand if it adds one value to each channel, or null.
  const float* leading_bias() const;
  Epilogue without_first() const;

  int count = 0;
  float leaky_alpha = 0;
  float epsilon = 0;
  int64_t channels = 1;
  Stage stages[EpilogueSpec::kMaxOps] = {};
};

}  // namespace runnel::cuda
