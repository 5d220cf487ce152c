#include "graph/function.h"
#include "graph/function_builder.h"
#include "graph/function_gradient.h"
#include "graph/gradients.h"
#include "graph/graph.h"
#include "ops/core/functional_gradients.h"

namespace runnel {
namespace {

using Capture = FunctionGradient::Capture;
using Values = std::vector<Value>;

// The variables that lie, over any number of iterations, between a wanted input and an output with a gradient.
std::vector<bool> active_variables(const GradientContext& g, const FunctionBody& body) {
  const int count = g.input_count();
  std::vector<std::pair<int, int>> edges;
  std::vector<bool> influenced(count);
  std::vector<bool> useful(count);
  for (int from = 0; from < count; ++from) {
    influenced[from] = g.wants(from);
    useful[from] = g.has_grad(from);
    const Output argument{body.arguments[from], 0};
    if (!is_differentiable(argument.dtype())) continue;
    const Influence influence(*body.graph, {&argument, 1});
    for (int to = 0; to < count; ++to) {
      if (influence.contains(body.results[to])) edges.emplace_back(from, to);
    }
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (const auto& [from, to] : edges) {
      if (influenced[from] && !influenced[to]) changed = influenced[to] = true;
      if (useful[to] && !useful[from]) changed = useful[from] = true;
    }
  }
  for (int i = 0; i < count; ++i) useful[i] = useful[i] && influenced[i];
  return useful;
}

class WhileGradient {
 public:
  explicit WhileGradient(GradientContext& g)
      : g_(g),
        library_(g.graph().library()),
        count_(g.input_count()),
        body_(g.attrs().get_function("body")),
        invariant_(invariant_variables(library_, body_)) {
    require(std::ssize(invariant_) == count_, "loop body '", body_.name, "' must take ", count_, " values");
  }

  void build() {
    GradientRequest request;
    request.wanted = active_variables(g_, *library_.instantiate(body_));
    request.fills_zeros = true;
    for (int i = 0; i < count_; ++i) {
      const Value variable = invariant_[i] ? g_.input(i) : g_.output(i);  // an output's shape holds in every iteration
      request.arguments.push_back(g_.info(variable));
      if (request.wanted[i]) seeds_.push_back(g_.has_grad(i) ? g_.grad(i) : zero_gradient(g_, variable));
      request.seeds.push_back(request.wanted[i] ? seeds_.back().dtype() : DType::kInvalid);
    }
    if (seeds_.empty()) return;
    gradient_ = differentiate_function(library_, body_, request);
    rewrite_forward();
    const Values results = add_backward();
    for (size_t i = 0; i < seeds_.size(); ++i) g_.set(gradient_.reached[i], results[1 + i]);
  }

 private:
  bool is_saved(const Capture& capture) const { return !capture.is_argument || !invariant_[capture.index]; }

  // The loop gains a counter, and a list for each capture that changes between iterations.
  void rewrite_forward() {
    Values added = {g_.scalar_int(0)};
    for (const Capture& capture : gradient_.captures) {
      if (!is_saved(capture)) continue;
      const Value open = g_.scalar_int(-1);
      added.push_back(g_.op("EmptyTensorList", {open, open}, {{"element_dtype", capture.dtype}}));
    }
    std::vector<Parameter> parameters;
    std::vector<DType> dtypes;
    for (int i = 0; i < count_; ++i) parameters.push_back(Parameter::like(g_.input(i)));
    for (const Value& value : added) parameters.push_back({dtypes.emplace_back(value.dtype())});

    const auto own = [&](const Values& state) { return Values(state.begin(), state.begin() + count_); };
    const auto condition = [&](Scope& scope, const Values& state) {
      return call_function(scope, g_.attrs().get_function("cond"), own(state));
    };
    const auto body = [&](Scope& scope, const Values& state) {
      const Values results = call_function(scope, gradient_.forward, own(state));
      Values next;
      for (int i = 0; i < count_; ++i) next.push_back(invariant_[i] ? state[i] : results[i]);
      next.push_back(state[count_] + 1);
      for (const Capture& capture : gradient_.captures) {
        if (!is_saved(capture)) continue;
        const Value item = (capture.is_argument ? state : results)[capture.index];
        next.push_back(scope.op("TensorListPushBack", {state[next.size()], item}));
      }
      return next;
    };
    Attrs attrs = g_.attrs();
    attrs.set("cond", define_function(library_, "while_forward_condition", parameters, condition));
    attrs.set("body", define_function(library_, "while_forward_body", parameters, body));
    add_outputs(g_.forward(), std::move(attrs), "T", dtypes, added);
  }

  // Its state is the count of iterations left, the gradients, and each capture's list or invariant value.
  Values add_backward() {
    Values inputs = {g_.output(count_)};
    inputs.insert(inputs.end(), seeds_.begin(), seeds_.end());
    int next_list = count_ + 1;
    for (const Capture& capture : gradient_.captures)
      inputs.push_back(is_saved(capture) ? g_.output(next_list++) : g_.input(capture.index));

    const auto condition = [](Scope& scope, const Values& state) {
      return Values{scope.op("Greater", {state[0], scope.scalar_int(0)})};
    };
    const auto body = [&](Scope& scope, const Values& state) {
      Values next = state;
      Values arguments(state.begin() + 1, state.begin() + 1 + std::ssize(seeds_));
      for (const Capture& capture : gradient_.captures) {
        Value& holder = next[1 + arguments.size()];
        if (!is_saved(capture)) {
          arguments.push_back(holder);
          continue;
        }
        const Values popped =
            scope.op_outputs("TensorListPopBack", {holder, scope.scalar_int(-1)}, {{"element_dtype", capture.dtype}});
        holder = popped[0];
        arguments.push_back(popped[1]);
      }
      const Values gradients = call_function(scope, gradient_.backward, arguments);
      for (size_t i = 0; i < gradients.size(); ++i) next[1 + i] = gradients[i];
      next[0] = state[0] - 1;
      return next;
    };
    const std::vector<Parameter> parameters = parameters_like(inputs);
    const FunctionRef condition_function = define_function(library_, "while_backward_condition", parameters, condition);
    const FunctionRef body_function = define_function(library_, "while_backward_body", parameters, body);
    return g_.op_outputs(is_stateful(library_, body_function) ? "While" : "StatelessWhile", inputs,
                         {{"cond", condition_function}, {"body", body_function}});
  }

  GradientContext& g_;
  FunctionLibrary& library_;
  int count_;
  FunctionRef body_;
  std::vector<bool> invariant_;
  Values seeds_;
  FunctionGradient gradient_;
};

}  // namespace

void while_gradient(GradientContext& g) { WhileGradient(g).build(); }

}  // namespace runnel
