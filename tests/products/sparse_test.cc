// Skipping the zeros of a factor must change no bit. Each case is compared with a form that the tiles compute.
#include <limits>

#include "products/reference.h"

namespace runnel::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kTiny = 1e-30F;

const Attrs kSame{{"strides", Dims{1, 1, 1, 1}}, {"padding", "SAME"}};

// Only a constant filter is used sparsely.
Tensor checked_convolution(const Tensor& image, const Tensor& filter) {
  Tensor whole = run_one("Conv2D", {image, filter}, kSame);
  EXPECT_EQ(run_with_weight("Conv2D", {image, filter}, 1, kSame, kCpu), whole);
  return whole;
}

Tensor checked_gradient(const Tensor& inputs, const Tensor& gradient) {
  Tensor whole = run_one("MatMul", {run_one("Transpose", {inputs, ints({2}, {1, 0})}), gradient});
  EXPECT_EQ(run_one("MatMul", {inputs, gradient}, {{"transpose_a", true}}), whole);
  return whole;
}

class SparseConvolution : public ::testing::Test {
 protected:
  Random random_{1};
  Tensor image_ = sparse_tensor(random_, {1, 17, 16, 16}, 0.1);
  Tensor filter_ = random_.tensor(DType::kFloat, {3, 3, 16, 128});
};

TEST_F(SparseConvolution, KeepsSpecialValuesOfTheImage) {
  image_.data<float>()[0] = -kNan;
  image_.data<float>()[2000] = kInfinity;
  EXPECT_TRUE(std::isnan(checked_convolution(image_, filter_).data<float>()[0]));
}

TEST_F(SparseConvolution, MultipliesZerosByAnInfiniteWeight) {
  filter_.data<float>()[127] = kInfinity;
  EXPECT_TRUE(std::isnan(checked_convolution(image_, filter_).data<float>()[127]));
}

TEST_F(SparseConvolution, LetsAZeroTermChangeTheSignOfAnUnderflow) {
  const Tensor image = zeros(image_.shape());
  image.data<float>()[0] = -kTiny;
  const Tensor filter = random_.tensor(DType::kFloat, filter_.shape(), kTiny, 2 * kTiny);
  EXPECT_EQ(checked_convolution(image, filter), zeros({1, 17, 16, 128}));
}

TEST_F(SparseConvolution, AppliesAnEpilogue) {
  const Tensor bias = random_.tensor(DType::kFloat, {128});
  const Tensor residual = random_.tensor(DType::kFloat, {1, 17, 16, 128});
  Attrs attrs = kSame;
  attrs.set("fused_ops", std::vector<std::string>{"BiasAdd", "Add", "Relu"}).set("num_args", 2);
  attrs.set("num_host_args", 0).set("TArgs", std::vector<DType>(2, DType::kFloat));
  const Tensor biased = run_one("BiasAdd", {checked_convolution(image_, filter_), bias});
  EXPECT_EQ(run_with_weight("_FusedConv2D", {image_, filter_, bias, residual}, 1, attrs, kCpu),
            run_one("Relu", {run_one("AddV2", {biased, residual})}));
}

TEST(SparseGradient, AddsItsChainsInOrder) {
  Random random(2);
  checked_gradient(random.tensor(DType::kFloat, {8300, 112}), sparse_tensor(random, {8300, 50}, 0.02));
  checked_gradient(random.tensor(DType::kFloat, {515, 128}), sparse_tensor(random, {515, 270}, 0.1));
}

TEST(SparseGradient, KeepsInfinitiesAndUnderflows) {
  Random random(3);
  const Tensor inputs = random.tensor(DType::kFloat, {600, 128}, kTiny, 2 * kTiny);
  const Tensor gradient = zeros({600, 64});
  gradient.data<float>()[0] = -kTiny;
  EXPECT_EQ(checked_gradient(inputs, gradient), zeros({128, 64}));
  gradient.data<float>()[0] = 1;
  inputs.data<float>()[128] = kInfinity;
  EXPECT_TRUE(std::isnan(checked_gradient(inputs, gradient).data<float>()[1]));
}

}  // namespace
}  // namespace runnel::test
