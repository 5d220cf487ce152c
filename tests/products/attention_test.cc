// Attention as one kernel has the bits of its separate ops.
#include <cmath>

#include "products/fusion_check.h"
#include "support/attention_graphs.h"

namespace runnel::test {
namespace {

TEST(Attention, ReadsHeadsInPlaceWithAMask) {
  // The queries, the keys, and the depths of keys and values.
  const Dims sizes[] = {{1, 47, 64, 64}, {16, 16, 32, 32}, {101, 130, 7, 70}, {13, 1, 1, 1}, {3, 17'000, 2, 5}};
  for (const DType dtype : {DType::kFloat, DType::kBfloat16, DType::kHalf}) {
    for (const Dims& n : sizes) {
      const std::vector<Dims> shapes = {{2, n[0], 3, n[2]}, {2, n[1], 3, n[2]}, {2, n[1], 3, n[3]}, {2, 1, 1, n[1]}};
      const auto keras = [&](TestGraph& g, const Values& v) { return Values{keras_attention(g, v, dtype)}; };
      EXPECT_EQ(expect_same_bits(dtype, shapes, keras), "_Attention ");
    }
  }
}

TEST(Attention, TakesASpeltOutSoftmaxACausalMaskAndGroupedHeads) {
  const auto jax = [](TestGraph& g, const Values& v) { return Values{jax_attention(g, v, 70)}; };
  EXPECT_EQ(expect_same_bits(DType::kFloat, {{2, 4, 70, 8}, {2, 1, 70, 8}, {2, 1, 70, 20}, {4, 70, 70}}, jax),
            "_Attention ");
}

TEST(Attention, LeavesValuesThatStretchTheWeightsToTheSeparateOps) {
  const auto build = [](TestGraph& g, const Values& v) {
    return Values{g.op("BatchMatMulV2", {g.op("Softmax", {g.op("BatchMatMulV2", {v[0], v[1]})}), v[2]})};
  };
  EXPECT_EQ(expect_same_bits(DType::kFloat, {{1, 5, 4}, {1, 4, 6}, {3, 6, 2}}, build),
            "BatchMatMulV2 Softmax BatchMatMulV2 ");
}

Tensor with_element(const Tensor& tensor, int64_t position, float value) {
  const Tensor changed = tensor.clone();
  changed.data<float>()[position] = value;
  return changed;
}

// Each change is to something that the run before has taught the kernel to skip.
TEST(Attention, SkipsMaskedKeysOnlyWhereTheyChangeNothing) {
  constexpr int64_t kLength = 200;
  const Dims heads = {2, kLength, 16};
  std::vector<Tensor> causal = random_tensors(DType::kFloat, {heads, heads, heads, {kLength, kLength}, {}});
  for (int64_t i = 0; i < kLength * kLength; ++i) causal[3].data<float>()[i] = i % kLength > i / kLength ? -1e4F : 0;
  *causal[4].data<float>() = 0.25;
  std::vector<std::vector<Tensor>> runs;
  const auto add_run = [&](int input, const Tensor& changed) {
    runs.insert(runs.end(), 2, causal);
    runs.back()[input] = changed;
  };
  const int64_t last = causal[0].size() - 1;
  for (const float value : {1e7F, -1e7F, INFINITY, NAN}) {
    add_run(0, with_element(causal[0], 0, value));
    add_run(1, with_element(causal[1], last, value));
    add_run(2, with_element(causal[2], last, value));
    add_run(3, with_element(causal[3], kLength - 1, value));
    add_run(4, with_element(causal[4], 0, value));
  }
  add_run(3, with_element(causal[3], kLength - 1, -95));
  add_run(3, floats({kLength, kLength}, std::vector<double>(kLength * kLength, -1e9)));
  // Each seen value makes the sum -0, and each hidden one would make it +0.
  add_run(2, floats(heads, std::vector<double>(last + 1, 1)));
  std::fill_n(runs.back()[2].data<float>(), 64 * heads[2], -1e-45F);
  for (const bool selects : {false, true}) {
    const auto build = [&](TestGraph& g, const Values& v) {
      const Value scores = g.op("BatchMatMulV2", {v[0], v[1]}, {{"adj_y", true}}) * v[4];
      const Value masked =
          selects ? g.select(g.op("Equal", {v[3], g.scalar(0, DType::kFloat)}), scores, v[3]) : scores + v[3];
      return Values{g.op("BatchMatMulV2", {g.op("Softmax", {masked}), v[2]})};
    };
    EXPECT_EQ(expect_same_bits(runs, build), selects ? "Equal _Attention " : "_Attention ");
  }
}

TEST(Attention, ItsGradientIsOneKernelThatKeepsNoWeights) {
  const Dims sizes[] = {{16, 16, 32, 32}, {101, 130, 7, 70}, {2, 5, 1, 1}, {8300, 3, 2, 5}, {3, 8300, 2, 5}};
  for (const DType dtype : {DType::kFloat, DType::kBfloat16}) {
    for (const Dims& n : sizes) {
      const std::vector<Dims> shapes = {
          {2, n[0], 3, n[2]}, {2, n[1], 3, n[2]}, {2, n[1], 3, n[3]}, {2, 1, 1, n[1]}, {2, n[0], 3, n[3]}};
      const auto build = [&](TestGraph& g, const Values& v) {
        const Value weights = g.op("Softmax", {einsum(g, "aecd,abcd->acbe", v[1], v[0]) * 0.125 + v[3]});
        const Value output = einsum(g, "acbe,aecd->abcd", weights, v[2]);
        return g.gradients({g.op("Sin", {output}) * v[4]}, {v[0], v[1], v[2]});
      };
      const std::string ops = expect_same_bits(dtype, shapes, build);
      EXPECT_TRUE(ops.starts_with("_Attention ") && ops.ends_with(" _Attention ") &&
                  ops.find("Softmax") == std::string::npos)
          << ops;
    }
  }
}

}  // namespace
}  // namespace runnel::test
