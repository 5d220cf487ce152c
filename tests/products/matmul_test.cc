#include <complex>
#include <limits>

#include "products/reference.h"

namespace runnel::test {
namespace {

using MatMul = DeviceTest;
RUNNEL_ON_EACH_DEVICE(MatMul);
using BatchMatMul = DeviceTest;
RUNNEL_ON_EACH_DEVICE(BatchMatMul);
using Einsum = DeviceTest;
RUNNEL_ON_EACH_DEVICE(Einsum);

constexpr double kInfinity = std::numeric_limits<double>::infinity();

void expect_chains(const std::string& device, Random& random, int64_t m, int64_t k, int64_t n, bool transpose_a,
                   bool transpose_b) {
  SCOPED_TRACE(cat(m, "x", k, "x", n, " ", transpose_a, " ", transpose_b));
  const Tensor a = random.tensor(DType::kFloat, transpose_a ? Dims{k, m} : Dims{m, k});
  const Tensor b = random.tensor(DType::kFloat, transpose_b ? Dims{n, k} : Dims{k, n});
  const Tensor expected(DType::kFloat, {m, n});
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      ChainedSum sum;
      for (int64_t t = 0; t < k; ++t) {
        sum.add(a.data<float>()[transpose_a ? t * m + i : i * k + t],
                b.data<float>()[transpose_b ? j * k + t : t * n + j]);
      }
      expected.data<float>()[i * n + j] = sum.value();
    }
  }
  const Attrs attrs{{"transpose_a", transpose_a}, {"transpose_b", transpose_b}};
  EXPECT_EQ(run_one("MatMul", {a, b}, attrs, device), expected);
  EXPECT_EQ(run_with_weight("MatMul", {a, b}, 0, attrs, device), expected);
  EXPECT_EQ(run_with_weight("MatMul", {a, b}, 1, attrs, device), expected);
}

TEST_P(MatMul, IsOneChainForEveryTileShape) {
  Random random(1);
  for (const int64_t m : {1, 2, 4, 5, 6, 7, 9, 14}) {
    for (const int64_t n : {1, 3, 8, 16, 23, 32, 48, 57, 64, 150}) {
      expect_chains(device(), random, m, random.between(1, 20), n, random.between(0, 1), random.between(0, 1));
    }
  }
}

TEST_P(MatMul, IsOneChainAcrossBlocksAndTasks) {
  Random random(2);
  const int64_t sizes[][3] = {{1, 700, 333}, {401, 30, 37}, {13, 300, 600}, {300, 530, 1}, {0, 3, 2}, {3, 0, 2}};
  for (const auto& [m, k, n] : sizes) {
    for (const int form : {0, 1, 2}) expect_chains(device(), random, m, k, n, form == 1, form == 2);
  }
}

TEST_P(MatMul, CutsLongSumsIntoFixedChains) {
  Random random(3);
  for (const int64_t k : {8192, 8193, 20'000}) {
    expect_chains(device(), random, 1, k, 1, false, false);
    expect_chains(device(), random, 3, k, 9, true, false);
  }
}

TEST_P(MatMul, KeepsThePackedFormsOfOneWeightApart) {
  Random random(4);
  const Tensor x = random.tensor(DType::kFloat, {3, 20});
  const Tensor w = random.tensor(DType::kFloat, {20, 20});
  TestGraph graph(device());
  const Value input = graph.placeholder(DType::kFloat);
  const Value weight = graph.constant(w);
  const Attrs transposed{{"transpose_b", true}};
  const auto results =
      graph.run({graph.op("MatMul", {input, weight}), graph.op("MatMul", {input, weight}, transposed)}, {{input, x}});
  EXPECT_EQ(results[0], run("MatMul", {x, w}));
  EXPECT_EQ(results[1], run("MatMul", {x, w}, transposed));
}

TEST_P(MatMul, MakesOneKindOfNaN) {
  const Tensor result = run("MatMul", {floats({2, 1}, {kInfinity, -kInfinity}), zeros({1, 19})});
  for (const uint32_t bits : result.values<uint32_t>()) EXPECT_EQ(bits, 0x7fc00000U);
}

TEST_P(MatMul, KeepsASumThatUnderflowsToNegativeZero) {
  const Tensor result =
      run("MatMul", {floats({4, 1}, {1e-30, 1e-30, 1e-30, 1e-30}), floats({1, 4}, {-1e-30, -1e-30, -1e-30, -1e-30})});
  for (const uint32_t bits : result.values<uint32_t>()) EXPECT_EQ(bits, 0x80000000U);
}

double dot(DType dtype, const std::vector<double>& a, const std::vector<double>& b, const std::string& device = kCpu) {
  return numbers(run_one("MatMul", {tensor(dtype, {1, 3}, a), tensor(dtype, {3, 1}, b)}, {}, device))[0];
}

TEST_P(MatMul, RoundsHalvesOnce) {
  EXPECT_EQ(dot(DType::kHalf, {2048, 1, 1}, {1, 1, 1}, device()), 2050);
  EXPECT_EQ(dot(DType::kBfloat16, {256, 1, 1}, {1, 1, 1}, device()), 258);
}

TEST_P(MatMul, WrapsIntegers) {
  EXPECT_EQ(dot(DType::kInt32, {65536, -2, 0}, {65536, 3, 0}, device()), -6);
  EXPECT_EQ(dot(DType::kInt64, {0x1p32, -2, 0x1p20}, {0x1p32, 3, 0x1p20}, device()), 0x1p40 - 6);
}

TEST(NarrowMatMul, WrapsOrWidensIntegers) {
  EXPECT_EQ(dot(DType::kUint8, {200, 100, 1}, {1, 1, 3}), 47);
  EXPECT_EQ(run_one("BatchMatMulV3", {tensor(DType::kInt8, {1, 1}, {-100}), tensor(DType::kUint8, {1, 1}, {200})},
                    {{"Tout", DType::kInt32}}),
            ints({1, 1}, {-20'000}));
}

TEST_P(BatchMatMul, BroadcastsAndConjugates) {
  using Number = std::complex<double>;
  Random random(5);
  const Tensor a = random.tensor(DType::kComplex128, {2, 1, 5, 5});
  const Tensor b = random.tensor(DType::kComplex128, {3, 5, 5});
  for (const int form : {0, 1, 2, 3}) {
    const auto at = [](const Tensor& matrices, int64_t batch, int64_t i, int64_t j, bool adjoint) {
      const Number* matrix = matrices.data<Number>() + 25 * batch;
      return adjoint ? std::conj(matrix[5 * j + i]) : matrix[5 * i + j];
    };
    const Tensor expected = Tensor::zeros(DType::kComplex128, {2, 3, 5, 5});
    Number* next = expected.data<Number>();
    for_each_index(expected.shape(), [&](const Dims& i) {
      for (int k = 0; k < 5; ++k) *next += at(a, i[0], i[2], k, form & 1) * at(b, i[1], k, i[3], form & 2);
      ++next;
    });
    EXPECT_TRUE(
        near(run("BatchMatMulV2", {a, b}, {{"adj_x", (form & 1) != 0}, {"adj_y", (form & 2) != 0}}), expected, 1e-13));
  }
}

TEST_P(MatMul, ChecksShapes) {
  EXPECT_EQ(static_shape("MatMul", {PartialShape(), PartialShape({4, 5})}, {{"transpose_b", true}}), "[?,4]");
  EXPECT_EQ(static_shape("BatchMatMulV2", {PartialShape({7, 1, 2, -1}), PartialShape({-1, 3, 4})}), "[7,?,2,4]");
  EXPECT_TRUE(is_refused("MatMul", {zeros({2, 3}), zeros({2, 3})}, {}, "size-incompatible", device()));
  EXPECT_TRUE(is_refused("MatMul", {zeros({1, 2, 3}), zeros({3, 3})}, {}, "rank 2", device()));
  EXPECT_TRUE(is_refused("BatchMatMul", {zeros({1, 2, 2}), zeros({3, 2, 2})}, {}, "", device()));
  EXPECT_TRUE(is_refused("BatchMatMulV2", {zeros({2, 2, 2}), zeros({3, 2, 2})}, {}, "Incompatible shapes", device()));
}

TEST(MatMulGradients, GradientsMatch) {
  Random random(6);
  for (const int form : {0, 1, 2, 3}) {
    const bool first = form & 1;
    const bool second = form & 2;
    const auto matrices = [&](const Dims& shape) { return random.tensor(DType::kComplex128, shape); };
    EXPECT_TRUE(op_gradients_match("MatMul", {matrices({2, 2}), matrices({2, 2})},
                                   {{"transpose_a", first}, {"transpose_b", second}}));
    EXPECT_TRUE(op_gradients_match("BatchMatMulV2", {matrices({2, 1, 2, 2}), matrices({2, 2, 2})},
                                   {{"adj_x", first}, {"adj_y", second}}));
  }
}

// `spelled` is the equation with each ellipsis written out as letters.
struct EinsumCase {
  const char* equation;
  std::vector<Dims> shapes;
  std::vector<std::string> spelled;
};

const std::vector<EinsumCase>& einsum_cases() {
  static const std::vector<EinsumCase> cases = {
      {"ab->ba", {{2, 3}}, {"ab", "ba"}},
      {"aa->a", {{3, 3}}, {"aa", "a"}},
      {"aa->", {{3, 3}}, {"aa", ""}},
      {"ab->aa", {{3, 2}}, {"ab", "aa"}},
      {"a...->...", {{2, 3, 2}}, {"axy", "xy"}},
      {"ab,bc->ca", {{2, 3}, {3, 4}}, {"ab", "bc", "ca"}},
      {"ab,ab->ab", {{2, 5}, {2, 5}}, {"ab", "ab", "ab"}},
      {"ab,ab->a", {{2, 5}, {2, 5}}, {"ab", "ab", "a"}},
      {"ab,cd->", {{2, 3}, {2, 2}}, {"ab", "cd", ""}},
      {"aab,bc->c", {{2, 2, 3}, {3, 2}}, {"aab", "bc", "c"}},
      {",a->a", {{}, {3}}, {"", "a", "a"}},
      {"aecd,abcd->acbe", {{1, 2, 2, 3}, {1, 3, 2, 3}}, {"aecd", "abcd", "acbe"}},
      {"ab,cd->acbd", {{2, 2}, {2, 3}}, {"ab", "cd", "acbd"}},
      {"a...b,...bc->...ac", {{2, 1, 3}, {2, 2, 3, 2}}, {"ayb", "xybc", "xyac"}},
      {"ab,...b->a...", {{2, 3}, {2, 2, 3}}, {"ab", "xyb", "axy"}},
      {"ab,bc->ac", {{2, 0}, {0, 3}}, {"ab", "bc", "ac"}},
  };
  return cases;
}

Tensor reference_einsum(const std::vector<std::string>& subscripts, const std::vector<Tensor>& inputs) {
  Dims sizes = Dims::filled(26, 1);
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (int axis = 0; axis < inputs[i].rank(); ++axis) {
      if (inputs[i].dim(axis) != 1) sizes[subscripts[i][axis] - 'a'] = inputs[i].dim(axis);
    }
  }
  Dims shape;
  for (const char label : subscripts.back()) shape.push_back(sizes[label - 'a']);
  Tensor result = Tensor::zeros(DType::kDouble, shape);
  for_each_index(sizes, [&](const Dims& index) {
    const auto at = [&](const Tensor& operand, const std::string& labels) -> double& {
      int64_t offset = 0;
      for (int axis = 0; axis < operand.rank(); ++axis) {
        offset = offset * operand.dim(axis) + index[labels[axis] - 'a'] % operand.dim(axis);
      }
      return operand.data<double>()[offset];
    };
    at(result, subscripts.back()) +=
        at(inputs[0], subscripts[0]) * (inputs.size() > 1 ? at(inputs[1], subscripts[1]) : 1);
  });
  return result;
}

TEST_P(Einsum, MatchesItsDefinition) {
  Random random(7);
  for (const EinsumCase& example : einsum_cases()) {
    std::vector<Tensor> inputs;
    for (const Dims& shape : example.shapes) inputs.push_back(random.tensor(DType::kInt32, shape, -9, 9));
    const auto as = [](DType dtype, std::vector<Tensor> tensors) {
      for (Tensor& each : tensors) each = tensor(dtype, each.shape(), numbers(each));
      return tensors;
    };
    const Tensor expected = reference_einsum(example.spelled, as(DType::kDouble, inputs));
    for (const DType dtype : {DType::kFloat, DType::kDouble, DType::kHalf, DType::kInt32}) {
      if (is_integer(dtype) && device() != kCpu) continue;
      EXPECT_TRUE(near(run("Einsum", as(dtype, inputs), {{"equation", example.equation}}), as(dtype, {expected})[0], 0))
          << example.equation;
    }
  }
}

TEST(EinsumGradients, GradientsMatch) {
  Random random(8);
  for (const EinsumCase& example : einsum_cases()) {
    std::vector<Tensor> inputs;
    for (const Dims& shape : example.shapes) inputs.push_back(random.tensor(DType::kComplex128, shape));
    EXPECT_TRUE(op_gradients_match("Einsum", inputs, {{"equation", example.equation}})) << example.equation;
  }
}

TEST_P(Einsum, RefusesBadEquations) {
  const auto refuses = [](const char* equation, std::string_view fragment) {
    return is_refused("Einsum", {zeros({2, 3}), zeros({3, 4})}, {{"equation", equation}}, fragment, device());
  };
  EXPECT_TRUE(refuses("ab,bc", "'->'"));
  EXPECT_TRUE(refuses("ab->a", "takes 1 inputs"));
  EXPECT_TRUE(refuses("ab,bc,cd->a", "malformed"));
  EXPECT_TRUE(refuses("a..,bc->a", "ellipsis"));
  EXPECT_TRUE(refuses("ab,bc->z", "'z'"));
  EXPECT_TRUE(refuses("abc,bc->a", "do not fit"));
  EXPECT_TRUE(refuses("ab,ac->b", "has size 2"));
  EXPECT_TRUE(refuses("...b,bc->c", "no ellipsis"));
}

}  // namespace
}  // namespace runnel::test
