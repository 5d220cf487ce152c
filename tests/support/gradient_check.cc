// Checks gradients against central differences. The result is reduced to a number by fixed random weights; the next
// order does the same to the gradients.
#include <cmath>

#include "graph/gradients.h"
#include "graph/graph.h"
#include "support/op_test.h"

namespace runnel::test {
namespace {

// Larger inputs are sampled, to keep the tests quick.
constexpr size_t kMaxProbesPerInput = 40;

class GradientCheck {
 public:
  GradientCheck(const std::vector<Tensor>& inputs, double tolerance, double step) : tolerance_(tolerance), step_(step) {
    for (const Tensor& input : inputs) {
      if (is_inexact(input.dtype())) {
        arguments_.push_back(graph_.placeholder(input.dtype(), input.shape()));
        feeds_.emplace_back(arguments_.back(), input);
      } else {
        arguments_.push_back(graph_.constant(input));
      }
    }
  }

  ::testing::AssertionResult run(const Formula& build, int order) {
    std::vector<Value> ys = {build(graph_, arguments_)};
    for (int level = 1; level <= order && !ys.empty(); ++level) {
      std::vector<Output> seeds;
      weights_.clear();
      for (const Tensor& value : graph_.run(ys, feeds_)) {
        weights_.push_back(random_.tensor(value.dtype(), value.shape()));
        seeds.push_back(graph_.constant(weights_.back()));
      }
      std::vector<Output> xs;
      for (const auto& [placeholder, value] : feeds_) xs.push_back(placeholder);
      const std::vector<Output> gradients = backpropagate(graph_.graph(), graph_.unique_name("gradients"),
                                                          std::vector<Output>(ys.begin(), ys.end()), xs, seeds);
      std::vector<Value> next;
      for (size_t x = 0; x < xs.size(); ++x) {
        if (gradients[x]) next.push_back(graph_.wrap(gradients[x]));
        const Tensor& input = feeds_[x].second;
        const Tensor gradient =
            gradients[x] ? graph_.fetch(next.back(), feeds_) : Tensor::zeros(input.dtype(), input.shape());
        if (auto result = compare(ys, x, gradient); !result)
          return result << " (order " << level << ", input " << x << ")";
      }
      ys = std::move(next);
    }
    return ::testing::AssertionSuccess();
  }

 private:
  double weighted_sum(const std::vector<Value>& ys, size_t x, size_t position, double shift) {
    TestGraph::Feeds feeds = feeds_;
    Tensor& input = feeds[x].second;
    std::vector<double> values = numbers(input);
    values[position] += shift;
    input = tensor(input.dtype(), input.shape(), values);
    const std::vector<Tensor> results = graph_.run(ys, feeds);
    double sum = 0;
    for (size_t y = 0; y < results.size(); ++y) {
      const std::vector<double> result = numbers(results[y]);
      const std::vector<double> weights = numbers(weights_[y]);
      for (size_t i = 0; i < result.size(); ++i) sum += result[i] * weights.at(i);
    }
    return sum;
  }

  ::testing::AssertionResult compare(const std::vector<Value>& ys, size_t x, const Tensor& gradient) {
    const Tensor& input = feeds_[x].second;
    if (gradient.dtype() != input.dtype() || gradient.shape() != input.shape()) {
      return ::testing::AssertionFailure() << cat("the gradient is ", gradient.dtype(), gradient.shape(),
                                                  ", but the input is ", input.dtype(), input.shape());
    }
    const std::vector<double> actual = numbers(gradient);
    for (size_t probe = 0; probe < actual.size() && probe < kMaxProbesPerInput; ++probe) {
      const size_t i = actual.size() <= kMaxProbesPerInput ? probe : random_.bits() % actual.size();
      const double expected = (weighted_sum(ys, x, i, step_) - weighted_sum(ys, x, i, -step_)) / (2 * step_);
      if (std::abs(actual[i] - expected) <= tolerance_ * (1 + std::abs(expected))) continue;
      return ::testing::AssertionFailure() << cat("number ", i, " is ", actual[i], ", but differences give ", expected);
    }
    return ::testing::AssertionSuccess();
  }

  TestGraph graph_{kCpu, {.intra_op_threads = 1, .gpu_count = 0}};
  Random random_{1};
  std::vector<Value> arguments_;
  TestGraph::Feeds feeds_;
  std::vector<Tensor> weights_;
  double tolerance_;
  double step_;
};

}  // namespace

::testing::AssertionResult gradients_match(const Formula& build, const std::vector<Tensor>& inputs, int order,
                                           double tolerance, double step) {
  return GradientCheck(inputs, tolerance, step).run(build, order);
}

::testing::AssertionResult op_gradients_match(std::string_view op, const std::vector<Tensor>& inputs,
                                              const Attrs& attrs, int order, double tolerance, double step) {
  const auto build = [&](Scope& scope, const std::vector<Value>& arguments) { return scope.op(op, arguments, attrs); };
  return gradients_match(build, inputs, order, tolerance, step) << " for " << op;
}

}  // namespace runnel::test
