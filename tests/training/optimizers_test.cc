// The optimisers against their textbook formulas, and the sparse forms against the dense ones.
#include <algorithm>
#include <cmath>

#include "support/op_test.h"

namespace runnel::test {
namespace {

using Numbers = std::vector<double>;

struct Optimizer {
  std::string name;
  int slot_count;
  Numbers before;  // the scalars before the gradient
  Numbers after;
  Attrs attrs;
  bool has_sparse_form;
  void (*step)(double* slots, double grad);  // slots[0] is the variable
};

double adam_rate() { return 0.25 * std::sqrt(1 - 0.75) / (1 - 0.5); }

void update_moments(double* s, double g) {
  s[1] = 0.875 * s[1] + 0.125 * g;
  s[2] = 0.625 * s[2] + 0.375 * g * g;
}

void ftrl_step(double* s, double g, double shrinkage, double power) {
  const double accum = s[1] + g * g;
  s[2] += g + 2 * shrinkage * s[0] - (std::pow(accum, power) - std::pow(s[1], power)) / 0.25 * s[0];
  s[0] = std::abs(s[2]) > 0.5 ? (std::copysign(0.5, s[2]) - s[2]) / (std::pow(accum, power) / 0.25 + 2 * 0.125) : 0;
  s[1] = accum;
}

// clang-format off
const Optimizer kOptimizers[] = {
    {"GradientDescent", 1, {0.25}, {}, {}, false, [](double* s, double g) { s[0] -= 0.25 * g; }},
    {"Momentum", 2, {0.25}, {0.5}, {}, true, [](double* s, double g) { s[0] -= 0.25 * (s[1] = 0.5 * s[1] + g); }},
    {"Momentum", 2, {0.25}, {0.5}, {{"use_nesterov", true}}, true,
     [](double* s, double g) { s[0] -= 0.25 * (g + 0.5 * (s[1] = 0.5 * s[1] + g)); }},
    {"KerasMomentum", 2, {0.25}, {0.5}, {}, true, [](double* s, double g) { s[0] += s[1] = 0.5 * s[1] - 0.25 * g; }},
    {"KerasMomentum", 2, {0.25}, {0.5}, {{"use_nesterov", true}}, true,
     [](double* s, double g) { s[0] += 0.5 * (s[1] = 0.5 * s[1] - 0.25 * g) - 0.25 * g; }},
    {"Adagrad", 2, {0.25}, {}, {}, true, [](double* s, double g) { s[0] -= 0.25 * g / std::sqrt(s[1] += g * g); }},
    {"AdagradV2", 2, {0.25, 0.125}, {}, {{"update_slots", false}}, true,
     [](double* s, double g) { s[0] -= 0.25 * g / (std::sqrt(s[1]) + 0.125); }},
    {"Adadelta", 3, {0.25, 0.75, 0.125}, {}, {}, true, [](double* s, double g) {
       s[1] = 0.75 * s[1] + 0.25 * g * g;
       const double update = g * std::sqrt((s[2] + 0.125) / (s[1] + 0.125));
       s[2] = 0.75 * s[2] + 0.25 * update * update;
       s[0] -= 0.25 * update;
     }},
    {"RMSProp", 3, {0.25, 0.75, 0.5, 0.125}, {}, {}, true, [](double* s, double g) {
       s[1] = 0.75 * s[1] + 0.25 * g * g;
       s[0] -= s[2] = 0.5 * s[2] + 0.25 * g / std::sqrt(s[1] + 0.125);
     }},
    {"CenteredRMSProp", 4, {0.25, 0.75, 0.5, 2}, {}, {}, true, [](double* s, double g) {
       s[1] = 0.75 * s[1] + 0.25 * g;
       s[2] = 0.75 * s[2] + 0.25 * g * g;
       s[0] -= s[3] = 0.5 * s[3] + 0.25 * g / std::sqrt(s[2] - s[1] * s[1] + 2);
     }},
    {"Adam", 3, {0.5, 0.75, 0.25, 0.875, 0.625, 0.125}, {}, {}, false, [](double* s, double g) {
       update_moments(s, g);
       s[0] -= adam_rate() * s[1] / (std::sqrt(s[2]) + 0.125);
     }},
    {"Adam", 3, {0.5, 0.75, 0.25, 0.875, 0.625, 0.125}, {}, {{"use_nesterov", true}}, false, [](double* s, double g) {
       update_moments(s, g);
       s[0] -= adam_rate() * (0.875 * s[1] + 0.125 * g) / (std::sqrt(s[2]) + 0.125);
     }},
    {"AdamWithAmsgrad", 4, {0.5, 0.75, 0.25, 0.875, 0.625, 0.125}, {}, {}, false, [](double* s, double g) {
       update_moments(s, g);
       s[0] -= adam_rate() * s[1] / (std::sqrt(s[3] = std::max(s[3], s[2])) + 0.125);
     }},
    {"AdaMax", 3, {0.5, 0.25, 0.875, 0.625, 0.125}, {}, {}, false, [](double* s, double g) {
       s[1] = 0.875 * s[1] + 0.125 * g;
       s[0] -= 0.25 / (1 - 0.5) * s[1] / ((s[2] = std::max(0.625 * s[2], std::abs(g))) + 0.125);
     }},
    {"Ftrl", 3, {}, {0.25, 0.5, 0.125, -0.5}, {}, true, [](double* s, double g) { ftrl_step(s, g, 0, 0.5); }},
    {"FtrlV2", 3, {}, {0.25, 0.5, 0.125, 0.375, -0.75}, {}, true, [](double* s, double g) { ftrl_step(s, g, 0.375, 0.75); }},
};
// clang-format on

// The slots after one step. `indices` has no value for the dense form.
std::vector<Tensor> apply_on(const std::string& device, const Optimizer& optimizer, const std::vector<Tensor>& slots,
                             const Tensor& grad, const Tensor& indices) {
  TestGraph graph(device, {.intra_op_threads = 3});
  std::vector<Value> inputs;
  for (const Tensor& slot : slots) inputs.push_back(graph.variable(slot));
  for (const double scalar : optimizer.before) inputs.push_back(graph.scalar(scalar, grad.dtype()));
  inputs.push_back(graph.constant(grad));
  if (indices.has_value()) inputs.push_back(graph.constant(indices));
  for (const double scalar : optimizer.after) inputs.push_back(graph.scalar(scalar, grad.dtype()));
  graph.execute(graph.node((indices.has_value() ? "ResourceSparseApply" : "ResourceApply") + optimizer.name, inputs,
                           optimizer.attrs));
  std::vector<Tensor> results;
  for (size_t i = 0; i < slots.size(); ++i) results.push_back(graph.fetch(graph.read(inputs[i])));
  return results;
}

std::vector<Tensor> random_slots(const Optimizer& optimizer, DType dtype, const Dims& shape) {
  Random random(1);
  std::vector<Tensor> slots;
  for (int i = 0; i < optimizer.slot_count; ++i) slots.push_back(random.tensor(dtype, shape, 0.1, 1));
  return slots;
}

class Optimizers : public DeviceTest {
 protected:
  static std::vector<Tensor> apply(const Optimizer& optimizer, const std::vector<Tensor>& slots, const Tensor& grad,
                                   const Tensor& indices = {}) {
    std::vector<Tensor> results = apply_on(device(), optimizer, slots, grad, indices);
    EXPECT_EQ(results, apply_on(kCpu, optimizer, slots, grad, indices)) << cat(optimizer.name, ' ', grad.dtype());
    return results;
  }
};
RUNNEL_ON_EACH_DEVICE(Optimizers);

TEST_P(Optimizers, FollowTheirFormulas) {
  const std::pair<DType, double> tolerances[] = {{DType::kFloat, 1e-5}, {DType::kDouble, 1e-13}, {DType::kHalf, 1e-3}};
  for (const Optimizer& optimizer : kOptimizers) {
    for (const auto& [dtype, tolerance] : tolerances) {
      const Dims shape{1061};
      const std::vector<Tensor> slots = random_slots(optimizer, dtype, shape);
      const Tensor grad = Random(2).tensor(dtype, shape);
      const Numbers grads = numbers(grad);
      std::vector<Numbers> expected;
      for (const Tensor& slot : slots) expected.push_back(numbers(slot));
      for (size_t i = 0; i < grads.size(); ++i) {
        double element[4];
        for (size_t k = 0; k < slots.size(); ++k) element[k] = expected[k][i];
        optimizer.step(element, grads[i]);
        for (size_t k = 0; k < slots.size(); ++k) expected[k][i] = element[k];
      }
      const std::vector<Tensor> actual = apply(optimizer, slots, grad);
      for (size_t k = 0; k < slots.size(); ++k) {
        EXPECT_TRUE(near(actual[k], tensor(dtype, shape, expected[k]), tolerance)) << cat(optimizer.name, dtype, k);
      }
    }
  }
}

// Rows of three run the scalar formula, so this also compares it with the vector form.
TEST_P(Optimizers, SparseFormsGiveTheBitsOfDenseStepsInTurn) {
  for (const Optimizer& optimizer : kOptimizers) {
    for (const int64_t row : {3, 1100}) {
      if (!optimizer.has_sparse_form) continue;
      const std::vector<Tensor> slots = random_slots(optimizer, DType::kFloat, {8, row});
      const Tensor grad = Random(2).tensor(DType::kFloat, {16, row});
      const Tensor twice_over = ints({16}, {0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7});
      const std::vector<Tensor> halfway = apply(optimizer, slots, grad.part(0, {8, row}));
      EXPECT_EQ(apply(optimizer, slots, grad, twice_over), apply(optimizer, halfway, grad.part(8 * row, {8, row})))
          << optimizer.name;
    }
  }
}

TEST_P(Optimizers, ChangeVariablesOfEveryTypeAsOnTheCpu) {
  for (const Optimizer& optimizer : kOptimizers) {
    const bool is_real_only =
        optimizer.name.starts_with("Ftrl") || optimizer.name == "AdaMax" || optimizer.name == "AdamWithAmsgrad";
    for (const DType dtype :
         {DType::kFloat, DType::kDouble, DType::kHalf, DType::kBfloat16, DType::kComplex64, DType::kComplex128}) {
      if (is_complex(dtype) && is_real_only) continue;
      const Dims shape{30, 44};
      const std::vector<Tensor> slots = random_slots(optimizer, dtype, shape);
      const Tensor grad = Random(2).tensor(dtype, shape);
      EXPECT_NE(apply(optimizer, slots, grad), slots);
      if (!optimizer.has_sparse_form) continue;
      EXPECT_NE(apply(optimizer, slots, grad, Random(3).tensor(DType::kInt64, {30}, 5, 15)), slots);
    }
  }
}

TEST_P(Optimizers, TakeComplexVariables) {
  const auto complex = [](double re, double im) { return tensor(DType::kComplex64, {1}, {re, im}); };
  const Optimizer& momentum = kOptimizers[1];
  EXPECT_EQ(apply(momentum, {complex(1, 2), complex(4, -8)}, complex(2, 8)),
            (std::vector{complex(0, 1), complex(4, 4)}));
}

TEST_P(Optimizers, RefuseBadInputBeforeWritingAnything) {
  TestGraph graph(device());
  const Tensor initial = floats({2, 1}, {1, 2});
  const Value var = graph.variable(initial);
  const Value accum = graph.variable(initial);
  const Value rate = graph.scalar(1, DType::kFloat);
  const Value grad = graph.constant(initial);
  const auto refuses = [&](const char* op, const std::vector<Value>& inputs, std::string_view fragment) {
    return fails_with(Code::kInvalidArgument, {fragment}, [&] { graph.execute(graph.node(op, inputs)); });
  };
  EXPECT_TRUE(refuses("ResourceSparseApplyAdagrad", {var, accum, rate, grad, graph.ints({0, 2})}, "indices[1] = 2"));
  EXPECT_TRUE(refuses("ResourceSparseApplyAdagrad", {var, accum, rate, grad, graph.ints({0})}, "shape"));
  EXPECT_TRUE(refuses("ResourceApplyAdagrad", {var, graph.variable(floats({1}, {1})), rate, grad}, "shape"));
  EXPECT_TRUE(refuses("ResourceApplyAdagrad", {var, graph.variable(ints({2, 1}, {1, 2})), rate, grad}, "int32"));
  EXPECT_TRUE(refuses("ResourceApplyGradientDescent", {var, grad, grad}, "rank 0"));
  EXPECT_TRUE(refuses("ResourceApplyFtrl", {var, accum, graph.variable(initial), grad, rate, rate, rate, rate},
                      "lr_power must not be positive, but is 1"));
  EXPECT_TRUE(refuses("AssignAddVariableOp", {var, rate}, "shape"));
  EXPECT_EQ(graph.fetch(graph.read(var)), initial);
}

TEST_P(Optimizers, ReferenceFormsReturnTheUpdatedVariable) {
  TestGraph graph(device());
  const Value var = graph.op("VariableV2", {}, {{"dtype", DType::kFloat}, {"shape", PartialShape(Dims{2})}});
  const Value delta = graph.constant(floats({2}, {4, 8}));
  graph.fetch(graph.op("Assign", {var, delta}));
  EXPECT_EQ(graph.fetch(graph.op("ApplyGradientDescent", {var, graph.scalar(0.25, DType::kFloat), delta})),
            floats({2}, {3, 6}));
  EXPECT_EQ(graph.fetch(graph.op("AssignSub", {var, delta})), floats({2}, {-1, -2}));
}

}  // namespace
}  // namespace runnel::test
