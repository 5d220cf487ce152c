#include "kernels/cpu/products/epilogue.h"

#include <algorithm>

#include "kernels/cpu/products/strip.h"
#include "kernels/cpu/products/working_type.h"

namespace runnel::cpu {
namespace {

constexpr int kFirstOperand = 2;
constexpr int kBatchNormOperands = 4;

float float_or_zero(const Attrs& attrs, std::string_view name) { return attrs.has(name) ? attrs.get_float(name) : 0; }

bool is_vector_of(const TensorView& tensor, int64_t size) { return tensor.rank() == 1 && tensor.size() == size; }

// Whether broadcasting `operand` to `shape` would only add leading axes of size 1.
bool matches_trailing_axes(const TensorView& operand, const Dims& shape) {
  for (int back = 1; back <= shape.size(); ++back) {
    if ((back <= operand.rank() ? operand.dim(operand.rank() - back) : 1) != shape[shape.size() - back]) return false;
  }
  return true;
}

bool add_broadcast_stage(KernelContext& context, int input, StageKind kind, const Dims& shape, Epilogue& epilogue) {
  const TensorView operand = context.input(input);
  if (operand.rank() > shape.size()) return false;
  const float* values = read_floats(context, input);
  if (operand.size() == 1) {
    float* repeated = context.scratch<float>(epilogue.channels);
    std::fill_n(repeated, epilogue.channels, *values);
    epilogue.add(kind, repeated);
  } else if (operand.size() == epilogue.channels && operand.dim(operand.rank() - 1) == epilogue.channels) {
    epilogue.add(kind, values);
  } else if (matches_trailing_axes(operand, shape)) {
    epilogue.add(kind, values, true);
  } else {
    return false;
  }
  return true;
}

}  // namespace

void Epilogue::add_batch_norm(KernelContext& context, const float* scale, const float* offset, const float* mean,
                              const float* variance, float epsilon) {
  float* factor = context.scratch<float>(channels);
  for (int64_t i = 0; i < channels; ++i) factor[i] = scale[i] / __builtin_sqrtf(variance[i] + epsilon);
  add(StageKind::kSubtract, mean);
  add(StageKind::kMultiply, factor);
  add(StageKind::kAdd, offset);
}

// A strip with no terms loads its tiles, finishes them and stores them.
void apply_epilogue(KernelContext& context, const Epilogue& epilogue, const float* source, float* target,
                    int64_t size) {
  if (size == 0) return;
  constexpr int64_t kRowsPerStrip = 12;
  const int64_t channels = epilogue.channels;
  const StripKernels<float> kernels = strip_kernels<float>(false);
  context.parallel_for(size / channels, channels / 2 + 4, [&](int64_t first, int64_t last) {
    RowOffsets rows;
    for (; first < last; first += kRowsPerStrip) {
      const int64_t count = std::min(kRowsPerStrip, last - first);
      for (int64_t i = 0; i < count; ++i) rows.a[i] = rows.c[i] = (first + i) * channels;
      rows.close(count);
      for (int64_t column = 0; column < channels; column += kernels.panel_width) {
        kernels.multiply({.rows = &rows,
                          .columns = std::min(kernels.panel_width, channels - column),
                          .a = source,
                          .initial = source + column,
                          .c = target + column,
                          .epilogue = &epilogue,
                          .channel = column,
                          .element = column});
      }
    }
  });
}

EpilogueSpec::Op EpilogueSpec::parse_op(std::string_view name) {
  static constexpr std::pair<std::string_view, Op> kOps[] = {
      {"Add", {StageKind::kAdd, Operands::kBroadcast}},
      {"Sub", {StageKind::kSubtract, Operands::kBroadcast}},
      {"Mul", {StageKind::kMultiply, Operands::kBroadcast}},
      {"Maximum", {StageKind::kMaximum, Operands::kBroadcast}},
      {"Minimum", {StageKind::kMinimum, Operands::kBroadcast}},
      {"BiasAdd", {StageKind::kAdd, Operands::kBias}},
      {"Relu", {StageKind::kRelu, Operands::kNone}},
      {"Relu6", {StageKind::kRelu6, Operands::kNone}},
      {"LeakyRelu", {StageKind::kLeakyRelu, Operands::kNone}},
      {"FusedBatchNorm", {StageKind::kAdd, Operands::kBatchNorm}},
  };
  for (const auto& [known, op] : kOps) {
    if (name == known) return op;
  }
  fail(Code::kUnimplemented, "'", name, "' cannot be fused into a product");
}

EpilogueSpec::EpilogueSpec(const Attrs& attrs)
    : may_decline_(attrs.has("epilogue")),
      epsilon_(float_or_zero(attrs, "epsilon")),
      leaky_alpha_(float_or_zero(attrs, "leakyrelu_alpha")) {
  const AttrValue* names = attrs.find(may_decline_ ? "epilogue" : "fused_ops");
  if (!names) return;
  require(names->list_size() > 0 && names->list_size() <= Epilogue::kMaxOps, "a fused product takes 1 to ",
          Epilogue::kMaxOps, " fused ops, not ", names->list_size());
  for (const std::string& name : names->as_strings()) {
    const Op op = parse_op(name);
    ops_.push_back(op);
    if (op.operands != Operands::kNone) operand_count_ += op.operands == Operands::kBatchNorm ? kBatchNormOperands : 1;
  }
}

bool EpilogueSpec::add_stages(KernelContext& context, const Dims& shape, Epilogue& epilogue) const {
  int input = kFirstOperand;
  for (const Op& op : ops_) {
    if (op.operands == Operands::kNone) {
      epilogue.add(op.kind);
    } else if (op.operands == Operands::kBroadcast) {
      if (!add_broadcast_stage(context, input++, op.kind, shape, epilogue)) return false;
    } else if (op.operands == Operands::kBias) {
      if (!is_vector_of(context.input(input), epilogue.channels)) return false;
      epilogue.add(op.kind, read_floats(context, input++));
    } else {
      if (shape.size() != 4) return false;
      const float* vectors[kBatchNormOperands];
      for (const float*& vector : vectors) {
        if (!is_vector_of(context.input(input), epilogue.channels)) return false;
        vector = read_floats(context, input++);
      }
      epilogue.add_batch_norm(context, vectors[0], vectors[1], vectors[2], vectors[3], epsilon_);
    }
  }
  return true;
}

bool EpilogueSpec::bind(KernelContext& context, const Dims& shape, bool channels_last, Epilogue& epilogue) const {
  if (empty()) return true;
  require(context.input_count() == kFirstOperand + operand_count_, "the fused ops take ", operand_count_,
          " arguments, but there are ", context.input_count() - kFirstOperand);
  epilogue.channels = shape.back();
  epilogue.leaky_alpha = leaky_alpha_;
  if (channels_last && add_stages(context, shape, epilogue)) return true;
  require(may_decline_, "the fused ops need channels-last data, and arguments that fit an output of shape ", shape);
  context.decline();
  return false;
}

}  // namespace runnel::cpu
