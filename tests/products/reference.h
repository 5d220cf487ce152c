// The contract's order of summation, written out plainly.
#pragma once

#include <cmath>

#include "support/op_test.h"

namespace runnel::test {

class ChainedSum {
 public:
  void add(float a, float b) {
    if (terms_ > 0 && terms_ % kChainLength == 0) {
      finished_ = value();
      chain_ = 0;
    }
    chain_ = std::fma(a, b, chain_);
    ++terms_;
  }
  float value() const { return terms_ > kChainLength ? finished_ + chain_ : chain_; }

 private:
  static constexpr int64_t kChainLength = 8192;

  int64_t terms_ = 0;
  float finished_ = 0;
  float chain_ = 0;
};

// Calls visit(index) for every index of `shape`, in row-major order.
template <class Visit>
void for_each_index(const Dims& shape, Visit visit) {
  Dims index = Dims::filled(shape.size(), 0);
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(index);
    for (int axis = shape.size() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
  }
}

inline Tensor run_one(std::string_view op, const std::vector<Tensor>& inputs, const Attrs& attrs = {},
                      const std::string& device = kCpu) {
  return run_op(op, inputs, attrs, device).at(0);
}

// Runs an op twice with one input a constant, so that it is packed as a weight and then found packed.
inline Tensor run_with_weight(std::string_view op, const std::vector<Tensor>& inputs, size_t weight, const Attrs& attrs,
                              const std::string& device) {
  TestGraph graph(device);
  std::vector<Value> values;
  TestGraph::Feeds feeds;
  for (size_t i = 0; i < inputs.size(); ++i) {
    values.push_back(i == weight ? graph.constant(inputs[i]) : graph.placeholder(inputs[i].dtype()));
    if (i != weight) feeds.emplace_back(values.back(), inputs[i]);
  }
  const Value result = graph.op(op, values, attrs);
  Tensor first = graph.fetch(result, feeds);
  EXPECT_EQ(graph.fetch(result, feeds), first);
  return first;
}

inline ::testing::AssertionResult is_refused(std::string_view op, const std::vector<Tensor>& inputs, const Attrs& attrs,
                                             std::string_view fragment, const std::string& device = kCpu) {
  return fails_with(Code::kInvalidArgument, {fragment}, [&] {
    TestGraph graph(device);
    std::vector<Value> values;
    TestGraph::Feeds feeds;
    for (const Tensor& input : inputs) feeds.emplace_back(values.emplace_back(graph.placeholder(input.dtype())), input);
    graph.fetch(graph.op(op, values, attrs), feeds);
  });
}

// Random values, of which all but a share are zeros of either sign.
inline Tensor sparse_tensor(Random& random, const Dims& shape, double density) {
  Tensor result = random.tensor(DType::kFloat, shape);
  for (float& value : result.values<float>()) {
    if (density < 1 && random.uniform(0, 1) >= density) value *= 0;
  }
  return result;
}

inline Tensor zeros(const Dims& shape) { return Tensor::zeros(DType::kFloat, shape); }

}  // namespace runnel::test
