// Chains of element-wise ops give the bits of their separate steps on the CPU.
#include "support/op_test.h"

namespace runnel::test {
namespace {

class ElementwiseFusion : public DeviceTest {
 protected:
  static void expect_bits_of_separate_steps(const std::vector<Dims>& shapes, const Formula& build) {
    Random random(1);
    std::vector<Tensor> inputs;
    for (const Dims& shape : shapes) inputs.push_back(random.tensor(DType::kFloat, shape, -2, 2));
    const auto evaluate = [&](const std::string& on, const SessionConfig& config) {
      TestGraph graph(on, config);
      TestGraph::Feeds feeds;
      std::vector<Value> values;
      for (const Tensor& input : inputs)
        feeds.emplace_back(values.emplace_back(graph.placeholder(DType::kFloat)), input);
      return graph.fetch(build(graph, values), feeds);
    };
    EXPECT_EQ(evaluate(device(), {}), evaluate(kCpu, {.optimize = false})) << cat(shapes[0]);
  }
};
RUNNEL_ON_EACH_DEVICE(ElementwiseFusion);

// A random expression with shared parts, over operands that broadcast in different ways.
std::vector<Tensor> run_random_expression(uint64_t seed, const std::string& device, const SessionConfig& config) {
  TestGraph graph(device, config);
  Random random(seed);
  const int64_t rows = random.between(1, 90);
  const int64_t columns = seed % 3 == 0 ? 700 : random.between(0, 70);
  TestGraph::Feeds feeds;
  std::vector<Value> values;
  for (const Dims& shape : {Dims{}, Dims{columns}, Dims{rows, 1}, Dims{2, 1, columns}, Dims{2, rows, columns}}) {
    values.push_back(graph.placeholder(DType::kFloat));
    feeds.emplace_back(values.back(), random.tensor(DType::kFloat, shape));
  }
  const char* const unary[] = {"Tanh", "Relu", "Neg", "Sigmoid", "Erf", "LeakyRelu"};
  const char* const binary[] = {"AddV2", "Sub", "Mul", "Maximum", "SquaredDifference"};
  for (int i = 0; i < 30; ++i) {
    const Value recent = values[random.between(std::ssize(values) - 3, std::ssize(values) - 1)];
    const Value other = values[random.between(0, i % 2 == 0 ? 4 : std::ssize(values) - 1)];
    const int64_t choice = random.between(0, 15);
    values.push_back(choice < 6 ? graph.op(unary[choice], {recent}) : graph.op(binary[choice % 5], {other, recent}));
  }
  return graph.run({values.back(), values[values.size() - 9]}, feeds);
}

TEST_P(ElementwiseFusion, KeepsEveryBit) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    ASSERT_EQ(run_random_expression(seed, device(), {.intra_op_threads = 3}),
              run_random_expression(seed, kCpu, {.intra_op_threads = 1, .optimize = false}))
        << "seed " << seed;
  }
}

TEST_P(ElementwiseFusion, BlamesTheNodeWhoseShapesDoNotFit) {
  TestGraph graph(device());
  const Value x = graph.placeholder(DType::kFloat);
  const Value y = graph.placeholder(DType::kFloat);
  const Value result = graph.op("Tanh", {graph.op("Maximum", {-x, y})});
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"Maximum", "Incompatible shapes"}, [&] {
    graph.fetch(result, {{x, floats({2}, {1, 2})}, {y, floats({3}, {1, 2, 3})}});
  }));
}

// Half of the variances are negative, so NaNs pass through the later steps.
TEST_P(ElementwiseFusion, NormalizesRowsOfSmallAndLargeTensors) {
  for (const Dims& shape : {Dims{33, 52}, Dims{5, 1023}, Dims{4101, 1028}}) {
    const Dims column{shape[0], 1};
    const Dims row{shape[1]};
    expect_bits_of_separate_steps({shape, column, column, row, row}, [](Scope& s, const std::vector<Value>& x) {
      const Value scale = s.op("Rsqrt", {x[2] + 1e-3}) * x[3];
      return s.op("Tanh", {x[0] * scale + (-x[1] * scale + x[4])});
    });
  }
}

TEST_P(ElementwiseFusion, HoldsAnyNumberOfResultsForLaterSteps) {
  for (int count = 1; count <= 5; ++count) {
    expect_bits_of_separate_steps({{700}}, [count](Scope& s, const std::vector<Value>& x) {
      std::vector<Value> held = {s.op("Sigmoid", {x[0]})};
      while (std::ssize(held) <= count) held.push_back(s.op("Erfc", {held.back()}));
      Value result = held.back() * held.back();
      for (int i = 0; i < count; ++i) result = i % 2 == 0 ? result - held[i] : held[i] / result;
      return result;
    });
  }
}

TEST_P(ElementwiseFusion, TakesOpsOfThreeOperandsAndRareOnes) {
  for (const char* op : {"Elu", "Sin"}) {
    expect_bits_of_separate_steps({{40, 20}, {40, 20}, {}, {20}}, [op](Scope& s, const std::vector<Value>& x) {
      return s.op(op, {s.op("ClipByValue", {s.op("BiasAdd", {x[0], x[3]}), -x[1], x[2] * x[2]})});
    });
  }
}

}  // namespace
}  // namespace runnel::test
