#include "kernels/cuda/products/epilogue.h"

#include <algorithm>

#include "kernels/cuda/products/operands.h"

namespace runnel::cuda {
namespace {

using Operands = EpilogueSpec::Operands;

// The kinds that `apply_stages` computes.
bool is_implemented(const EpilogueSpec::Op& op) {
  constexpr StageKind kKinds[] = {StageKind::kAdd,     StageKind::kSubtract, StageKind::kMultiply,
                                  StageKind::kMaximum, StageKind::kMinimum,  StageKind::kRelu,
                                  StageKind::kRelu6,   StageKind::kLeakyRelu};
  return std::find(std::begin(kKinds), std::end(kKinds), op.kind) != std::end(kKinds);
}

}  // namespace

std::optional<Epilogue> Epilogue::bind(KernelContext& context, const EpilogueSpec& spec, const Dims& output,
                                       bool channels_last) {
  if (spec.empty()) return Epilogue();
  const bool is_known = std::all_of(spec.ops.begin(), spec.ops.end(), is_implemented);
  if (!is_known && !spec.may_decline) fail(Code::kUnimplemented, "the GPU cannot fuse all of these ops into a product");
  const auto input_shape = [&](int i) { return context.input(i).shape(); };
  if (!is_known || !spec.accepts(output, channels_last, context.input_count(), input_shape)) {
    context.decline();
    return std::nullopt;
  }
  Epilogue epilogue{.leaky_alpha = spec.leaky_alpha, .epsilon = spec.epsilon, .channels = output.back()};
  for (const EpilogueSpec::Op& op : spec.ops) {
    Stage& stage = epilogue.stages[epilogue.count++];
    stage.kind = op.kind;
    stage.operand_count = op.operands == Operands::kNone ? 0 : op.operands == Operands::kBatchNorm ? 4 : 1;
    for (int i = 0; i < stage.operand_count; ++i) {
      const Operand operand(context.input(op.first_input + i));
      stage.spread = spread_of(operand.size, output);
      stage.operands[i] = static_cast<const float*>(in_working_dtype(context, operand, DType::kFloat));
    }
  }
  return epilogue;
}

bool Epilogue::suits_packs() const {
  for (int i = 0; i < count; ++i) {
    for (const float* operand : stages[i].operands) {
      if (stages[i].spread != Spread::kScalar && reinterpret_cast<uintptr_t>(operand) % 16 != 0) return false;
    }
  }
  return empty() || channels % 4 == 0;
}

const float* Epilogue::leading_bias() const {
  const Stage& first = stages[0];
  const bool is_bias =
      !empty() && first.kind == StageKind::kAdd && first.operand_count == 1 && first.spread == Spread::kPerChannel;
  return is_bias ? first.operands[0] : nullptr;
}

Epilogue Epilogue::without_first() const {
  Epilogue rest = *this;
  std::copy(stages + 1, stages + count, rest.stages);
  --rest.count;
  return rest;
}

}  // namespace runnel::cuda
