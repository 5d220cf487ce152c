#include "geometry/epilogue.h"

#include "base/error.h"

namespace runnel {
namespace {

using Op = EpilogueSpec::Op;
using Operands = EpilogueSpec::Operands;

float float_or_zero(const Attrs& attrs, std::string_view name) { return attrs.has(name) ? attrs.get_float(name) : 0; }

Op parse_op(std::string_view name) {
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

int count_of(Operands operands) { return operands == Operands::kNone ? 0 : operands == Operands::kBatchNorm ? 4 : 1; }

// Whether broadcasting `operand` to `shape` would only add leading axes of size 1.
bool matches_trailing_axes(const Dims& operand, const Dims& shape) {
  for (int back = 1; back <= shape.size(); ++back) {
    if ((back <= operand.size() ? operand[operand.size() - back] : 1) != shape[shape.size() - back]) return false;
  }
  return true;
}

bool suits(Operands role, const Dims& operand, const Dims& output) {
  const int64_t channels = output.back();
  if (role == Operands::kBatchNorm && output.size() != 4) return false;
  if (role != Operands::kBroadcast) return operand.size() == 1 && operand[0] == channels;
  if (operand.size() > output.size()) return false;
  const int64_t size = element_count(operand);
  return size == 1 || (size == channels && operand.back() == channels) || matches_trailing_axes(operand, output);
}

}  // namespace

EpilogueSpec::EpilogueSpec(const Attrs& attrs)
    : may_decline(attrs.has("epilogue")),
      epsilon(float_or_zero(attrs, "epsilon")),
      leaky_alpha(float_or_zero(attrs, "leakyrelu_alpha")) {
  const AttrValue* names = attrs.find(may_decline ? "epilogue" : "fused_ops");
  if (!names) return;
  require(names->list_size() > 0 && names->list_size() <= kMaxOps, "a fused product takes 1 to ", kMaxOps,
          " fused ops, not ", names->list_size());
  for (const std::string& name : names->as_strings()) {
    ops.push_back(parse_op(name));
    ops.back().first_input = input_count;
    input_count += count_of(ops.back().operands);
  }
}

bool EpilogueSpec::accepts(const Dims& output, bool channels_last, int given_inputs,
                           const std::function<Dims(int)>& input_shape) const {
  require(given_inputs == input_count, "the fused ops take ", input_count - 2, " arguments, but there are ",
          given_inputs - 2);
  bool all_suit = channels_last;
  for (const Op& op : ops) {
    for (int i = 0; i < count_of(op.operands); ++i) {
      all_suit = all_suit && suits(op.operands, input_shape(op.first_input + i), output);
    }
  }
  require(all_suit || may_decline, "the fused ops need channels-last data, and arguments that fit an output of shape ",
          output);
  return all_suit;
}

}  // namespace runnel
