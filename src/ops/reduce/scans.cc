// Running sums, products and log-sum-exps.
#include "graph/gradient_context.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {
namespace {

void scan_shape(ShapeContext& context) {
  const auto axis = context.scalar_int(1);
  if (axis && context.input(0).has_rank()) canonical_axis(*axis, context.input(0).rank());
  context.set_output(0, context.input(0));
}

// Gathers into each position the outputs that it had a part in.
Value scan_backwards(GradientContext& g, std::string_view op, const Value& value) {
  return g.op(op, {value, g.input(1)},
              {{"exclusive", g.attrs().get_bool("exclusive")}, {"reverse", !g.attrs().get_bool("reverse")}});
}

void cumsum_gradient(GradientContext& g) { g.set(0, scan_backwards(g, "Cumsum", g.grad())); }

// Dividing each output by an element takes that element out, unless it is zero. The first zero of a line is taken out
// by a second scan, and any later one has that zero among its factors.
void cumprod_gradient(GradientContext& g) {
  const Value x = g.input(0);
  const Value one = g.scalar(1, x.dtype());
  const Value is_zero = g.op("Equal", {x, g.scalar(0, x.dtype())});
  const Value zeros_so_far =
      g.op("Cumsum", {g.cast(is_zero, DType::kInt32), g.input(1)}, g.attrs().subset({"reverse"}));
  const Value is_first_zero = g.op("LogicalAnd", {is_zero, g.op("Equal", {zeros_so_far, g.scalar_int(1)})});
  const Value without_first_zero =
      g.op("Cumprod", {g.select(is_first_zero, one, x), g.input(1)}, g.attrs().subset({"exclusive", "reverse"}));
  const auto weighted = [&](const Value& products) { return scan_backwards(g, "Cumsum", g.grad() * g.conj(products)); };
  g.set(0, g.select(is_first_zero, weighted(without_first_zero),
                    weighted(g.output()) / g.conj(g.select(is_zero, one, x))));
}

// The sum of grad * exp(x - output) stays in range only in log space, so the gradient is split into the difference of
// two positive parts.
void cumulative_logsumexp_gradient(GradientContext& g) {
  const DType dtype = g.output().dtype() == DType::kDouble ? DType::kDouble : DType::kFloat;
  const Value x = g.cast(g.input(0), dtype);
  const Value output = g.cast(g.output(), dtype);
  const Value gradient = g.cast(g.grad(), dtype);
  const Value finite_output = g.select(g.op("IsInf", {output}), g.scalar(0, dtype), output);
  const auto spread = [&](const Value& positive) {
    return g.op("Exp", {x + scan_backwards(g, "CumulativeLogsumexp", g.op("Log", {positive}) - finite_output)});
  };
  const Value offset = g.op("StopGradient", {g.op("Abs", {gradient}) * 2.0 + 1e-18});
  g.set(0, g.cast(spread(offset + gradient) - spread(offset), g.output().dtype()));
}

}  // namespace

void register_scan_ops(OpRegistry& registry) {
  registry.add(
      "Cumsum|Cumprod(x: T, axis: Tidx) -> (out: T) "
      "[exclusive: bool = false, reverse: bool = false, T: type in {numeric}, Tidx: type in {index} = int32]",
      scan_shape, cumsum_gradient);
  registry.set_gradient("Cumprod", cumprod_gradient);
  registry.add(
      "CumulativeLogsumexp(x: T, axis: Tidx) -> (out: T) "
      "[exclusive: bool = false, reverse: bool = false, T: type in {floats}, Tidx: type in {index} = int32]",
      scan_shape, cumulative_logsumexp_gradient);
}

}  // namespace runnel
