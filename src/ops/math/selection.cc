// Ops that choose between elements.
#include "ops/math/rules.h"

namespace runnel {
namespace {

void select_gradient(GradientContext& g) {
  const Value zeros = g.zeros_like(g.grad());
  g.set(1, g.op("Select", {g.input(0), g.grad(), zeros}));
  g.set(2, g.op("Select", {g.input(0), zeros, g.grad()}));
}

void select_v2_gradient(GradientContext& g) {
  const Value zero = number_like(g.grad(), 0);
  if (g.wants(1)) set_unbroadcast(g, 1, g.select(g.input(0), g.grad(), zero));
  if (g.wants(2)) set_unbroadcast(g, 2, g.select(g.input(0), zero, g.grad()));
}

void clip_gradient(GradientContext& g) {
  const Value zero = number_like(g.grad(), 0);
  const Value is_below = g.op("Less", {g.input(0), g.input(1)});
  const Value is_above = g.op("Greater", {g.input(0), g.input(2)});
  g.set(0, g.select(g.op("LogicalOr", {is_below, is_above}), zero, g.grad()));
  if (g.wants(1)) set_unbroadcast(g, 1, g.select(is_below, g.grad(), zero));
  if (g.wants(2)) set_unbroadcast(g, 2, g.select(is_above, g.grad(), zero));
}

}  // namespace

void register_selection_ops(OpRegistry& ops) {
  ops.add("Select(condition: bool, t: T, e: T) -> (output: T) [T: type]", shape_of_form<OperandForm::kSelect>,
          select_gradient);
  ops.add("SelectV2(condition: bool, t: T, e: T) -> (output: T) [T: type]", shape_of_form<OperandForm::kSelectV2>,
          select_v2_gradient);
  ops.add("ClipByValue(t: T, clip_value_min: T, clip_value_max: T) -> (output: T) [T: type in {numeric}]",
          shape_of_form<OperandForm::kClip>, clip_gradient);
}

}  // namespace runnel
