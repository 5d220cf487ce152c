// Attention as one step has the bits of its separate ops on the same device.
#include <algorithm>
#include <cmath>

#include "session/session.h"
#include "support/attention_graphs.h"
#include "support/step_log.h"

namespace runnel::test {
namespace {

using Values = std::vector<Value>;

class FusedAttention : public DeviceTest {
 protected:
  static void expect_same_bits(const std::vector<Tensor>& inputs,
                               const std::function<Value(TestGraph&, const Values&)>& build) {
    const auto seen = std::make_shared<StepLog>();
    std::vector<Tensor> results;
    for (const bool optimize : {true, false}) {
      TestGraph g(device(), {.optimize = optimize, .gpu_count = device() == kGpu ? 1 : 0});
      if (optimize) g.session().observe(seen);
      Values values;
      TestGraph::Feeds feeds;
      for (const Tensor& input : inputs) {
        feeds.emplace_back(values.emplace_back(g.placeholder(input.dtype(), input.shape())), input);
      }
      results.push_back(g.fetch(build(g, values), feeds));
    }
    const std::string shapes = cat(inputs[0].dtype(), inputs[0].shape(), inputs[2].shape());
    EXPECT_EQ(results[0], results[1]) << shapes;
    EXPECT_TRUE(seen->ops.ends_with("_Attention ")) << shapes << seen->ops;
  }
};
RUNNEL_ON_EACH_DEVICE(FusedAttention);

TEST_P(FusedAttention, InEveryBlockShape) {
  // The batch, the queries, the keys, and the depths of keys and values. A card has no one kernel for the last three.
  const Dims sizes[] = {{1, 1, 47, 64, 64},    {2, 16, 16, 32, 32},  {2, 197, 197, 64, 48},  {50, 128, 128, 64, 64},
                        {46, 64, 33, 16, 32},  {7, 128, 40, 16, 16}, {1, 50, 300, 16, 16},   {40, 70, 90, 16, 128},
                        {1, 3, 1000, 128, 16}, {1, 9, 2, 16, 16},    {23, 197, 197, 16, 16}, {2, 101, 130, 7, 70},
                        {2, 13, 1, 16, 16},    {1, 3, 1500, 16, 16}};
  for (const DType dtype : {DType::kFloat, DType::kBfloat16, DType::kHalf}) {
    for (const Dims& n : sizes) {
      const std::vector<Dims> shapes = {
          {n[0], n[1], 3, n[3]}, {n[0], n[2], 3, n[3]}, {n[0], n[2], 3, n[4]}, {n[0], 1, 1, n[2]}};
      expect_same_bits(random_tensors(dtype, shapes),
                       [&](TestGraph& g, const Values& v) { return keras_attention(g, v, dtype); });
    }
  }
}

TEST_P(FusedAttention, WithASpeltOutSoftmaxACausalMaskAndGroupedHeads) {
  std::vector<Tensor> inputs =
      random_tensors(DType::kFloat, {{2, 4, 70, 8}, {2, 1, 70, 8}, {2, 1, 70, 20}, {4, 70, 70}});
  inputs[0].data<float>()[0] = INFINITY;
  inputs[2].data<float>()[inputs[2].size() - 1] = NAN;
  expect_same_bits(inputs, [](TestGraph& g, const Values& v) { return jax_attention(g, v, 70); });
}

TEST_P(FusedAttention, KeepsASumOfMinusZero) {
  std::vector<Tensor> inputs = random_tensors(DType::kFloat, {{1, 2, 4}, {1, 5, 4}, {1, 5, 4}});
  std::fill_n(inputs[0].data<float>(), inputs[0].size(), 0.0F);
  std::fill_n(inputs[2].data<float>(), inputs[2].size(), -1e-45F);
  expect_same_bits(inputs, [](TestGraph& g, const Values& v) {
    return g.op("BatchMatMulV2", {g.op("Softmax", {g.op("BatchMatMulV2", {v[0], v[1]}, {{"adj_y", true}})}), v[2]});
  });
}

TEST_P(FusedAttention, WhoseWeightsAreSummedDownTheirColumns) {
  expect_same_bits(random_tensors(DType::kFloat, {{2, 9, 8}, {2, 12, 8}, {2, 9, 16}}),
                   [](TestGraph& g, const Values& v) {
                     return einsum(g, "aqk,aqd->akd", g.op("Softmax", {einsum(g, "aqc,akc->aqk", v[0], v[1])}), v[2]);
                   });
}

}  // namespace
}  // namespace runnel::test
