// Einsum.
#include "geometry/einsum.h"

#include "graph/gradient_context.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"
#include "ops/gradient_helpers.h"

namespace runnel {
namespace {

constexpr char kEllipsis = EinsumEquation::kEllipsis;

bool has(std::string_view subscripts, char label) { return subscripts.find(label) != std::string_view::npos; }

void einsum_shape(ShapeContext& context) {
  const EinsumEquation equation(context.attrs().get_string("equation"), context.input_count());
  std::vector<Dims> shapes;
  for (int i = 0; i < context.input_count(); ++i) {
    const std::string& subscripts = equation.inputs[i];
    if (context.input(i).has_rank()) {
      shapes.push_back(context.input(i).dims());
    } else if (has(subscripts, kEllipsis)) {
      return;
    } else {
      shapes.push_back(Dims::filled(static_cast<int64_t>(subscripts.size()), kUnknownDim));
    }
  }
  const EinsumShape shape(equation, shapes);
  context.set_output(0, shape.shape_of(shape.output));
}

struct Term {
  Value value;
  std::string subscripts;
};

Term einsum(Scope& scope, const std::vector<Term>& terms, const std::string& output) {
  std::string equation;
  std::vector<Value> inputs;
  for (const Term& term : terms) {
    equation += cat(inputs.empty() ? "" : ",", EinsumEquation::spell(term.subscripts));
    inputs.push_back(term.value);
  }
  return {scope.op("Einsum", inputs, {{"equation", cat(equation, "->", EinsumEquation::spell(output))}}), output};
}

// `gradient` has its ellipsis first. Sums it down to the axes that the ellipsis has in `input`, which may be none.
Value undo_broadcast(Scope& scope, const Term& gradient, const Term& input) {
  const auto named = static_cast<int64_t>(gradient.subscripts.size()) - 1;
  std::vector<Value> target{scope.ints({})};
  if (const size_t first = input.subscripts.find(kEllipsis); first != std::string::npos) {
    const auto after = static_cast<int64_t>(input.subscripts.size() - first) - 1;
    const Value from_ellipsis = scope.tail(scope.shape_of(input.value), static_cast<int64_t>(first));
    target[0] = after > 0 ? scope.head(from_ellipsis, -after) : from_ellipsis;
  }
  target.push_back(named > 0 ? scope.tail(scope.shape_of(gradient.value), -named) : scope.ints({}));
  return sum_to_shape(scope, gradient.value, scope.concat(target));
}

// `known` holds the output's gradient, and the other input if there is one.
Value input_gradient(Scope& scope, const std::vector<Term>& known, const Term& input) {
  const bool may_broadcast =
      known.size() == 2 && has(known[0].subscripts, kEllipsis) && has(known[1].subscripts, kEllipsis);
  std::string reached(may_broadcast ? 1 : 0, kEllipsis);
  bool has_unreached = false;
  for (const char label : input.subscripts) {
    const bool is_reached =
        label == kEllipsis || has(known[0].subscripts, label) || has(known.back().subscripts, label);
    if (is_reached && !has(reached, label)) reached += label;
    has_unreached = has_unreached || !is_reached;
  }
  if (!may_broadcast && !has_unreached) return einsum(scope, known, input.subscripts).value;

  Term gradient = einsum(scope, known, reached);
  if (may_broadcast) gradient.value = undo_broadcast(scope, gradient, input);
  if (!has_unreached) return einsum(scope, {gradient}, input.subscripts).value;
  // The gradient is the same all along a label that was summed out of this input alone.
  return einsum(scope, {gradient, {scope.ones_like(input.value), input.subscripts}}, input.subscripts).value;
}

void einsum_gradient(GradientContext& g) {
  const EinsumEquation equation(g.attrs().get_string("equation"), g.input_count());
  for (int i = 0; i < g.input_count(); ++i) {
    if (!g.wants(i)) continue;
    std::vector<Term> known{{g.grad(), equation.output}};
    if (g.input_count() == 2) known.push_back({g.conj(g.input(1 - i)), equation.inputs[1 - i]});
    g.set(i, input_gradient(g, known, {g.input(i), equation.inputs[i]}));
  }
}

}  // namespace

void register_einsum_ops(OpRegistry& ops) {
  ops.add("Einsum(inputs: N * T) -> (output: T) [equation: string, N: int >= 1, T: type]", einsum_shape,
          einsum_gradient);
}

}  // namespace runnel
