#include <limits>

#include "products/convolution_example.h"
#include "products/reference.h"

namespace runnel::test {
namespace {

Example random_example(Random& random, const char* op) {
  Example e{op, random.between(1, 2)};
  const bool depthwise = e.op == "DepthwiseConv2dNative";
  e.groups = depthwise ? random.between(1, 40) : random.between(1, 2);
  e.group_inputs = depthwise ? 1 : random.between(1, 5);
  e.group_outputs = depthwise ? random.between(2, 4) / 2 : random.between(1, 20);
  e.channels_first = random.between(0, 3) == 0;
  for (int i = e.skipped(); i < 3; ++i) {
    e.window[i] = random.between(1, 3);
    e.stride[i] = random.between(1, 3);
    e.dilation[i] = random.between(1, 2);
    e.input[i] = (e.window[i] - 1) * e.dilation[i] + random.between(1, 5);
    e.before[i] = e.skipped() * random.between(0, 2);
    e.after[i] = e.skipped() * random.between(0, 2);
  }
  return e;
}

// The offset of a pixel's first channel, or -1 outside the image.
int64_t pixel_offset(const Example& e, const Dims& sizes, int64_t channels, int64_t image, const Dims& at) {
  int64_t pixel = 0;
  for (int i = 0; i < 3; ++i) {
    if (at[i] < 0 || at[i] >= sizes[i]) return -1;
    pixel = pixel * sizes[i] + at[i];
  }
  return image * element_count(sizes) * channels + pixel * (e.channels_first ? 1 : channels);
}

Tensor values_of(const std::vector<ChainedSum>& sums, const Dims& shape) {
  Tensor result(DType::kFloat, shape);
  for (size_t i = 0; i < sums.size(); ++i) result.data<float>()[i] = sums[i].value();
  return result;
}

// Visiting taps, then images and positions, then channels gives each of the three results its terms in order.
void expect_chains(const std::string& device, Random& random, const Example& e, double density = 1) {
  const Dims output = e.output();
  const int64_t inputs = e.groups * e.group_inputs;
  const int64_t outputs = e.groups * e.group_outputs;
  const Tensor x = sparse_tensor(random, e.arranged(e.batch, e.input, inputs), density);
  const Tensor w = random.tensor(DType::kFloat, e.filter_shape());
  const Tensor dy = sparse_tensor(random, e.arranged(e.batch, output, outputs), density);
  SCOPED_TRACE(cat(e.op, " ", x.shape(), " ", w.shape(), " ", e.attrs()));
  std::vector<ChainedSum> y(dy.size()), dx(x.size()), dw(w.size());
  const int64_t x_step = e.channels_first ? element_count(e.input) : 1;
  const int64_t y_step = e.channels_first ? element_count(output) : 1;
  for_each_index(Dims(e.window).append({e.batch}).append(output), [&](const Dims& i) {
    Dims position;
    for (int a = 0; a < 3; ++a) position.push_back(i[4 + a] * e.stride[a] + i[a] * e.dilation[a] - e.before[a]);
    const int64_t x_pixel = pixel_offset(e, e.input, inputs, i[3], position);
    const int64_t y_pixel = pixel_offset(e, output, outputs, i[3], i.slice(4));
    const int64_t tap = (i[0] * e.window[1] + i[1]) * e.window[2] + i[2];
    for (int64_t in = 0; in < e.group_inputs; ++in) {
      for (int64_t out = 0; out < outputs; ++out) {
        const int64_t x_at = x_pixel + (out / e.group_outputs * e.group_inputs + in) * x_step;
        const int64_t y_at = y_pixel + out * y_step;
        const int64_t w_at = (tap * e.group_inputs + in) * outputs + out;
        const float x_value = x_pixel < 0 ? 0 : x.data<float>()[x_at];
        y[y_at].add(x_value, w.data<float>()[w_at]);
        dw[w_at].add(x_value, dy.data<float>()[y_at]);
        if (x_pixel >= 0) dx[x_at].add(dy.data<float>()[y_at], w.data<float>()[w_at]);
      }
    }
  });
  const char* version = e.op == "Conv3D" ? "V2" : "";
  const std::vector<Tensor> backward{Tensor::from_ints(x.shape()), w, dy};
  EXPECT_EQ(run_one(e.op, {x, w}, e.attrs(), device), values_of(y, dy.shape()));
  EXPECT_EQ(run_with_weight(e.op, {x, w}, 1, e.attrs(), device), values_of(y, dy.shape()));
  EXPECT_EQ(run_one(cat(e.op, "BackpropInput", version), backward, e.attrs(), device), values_of(dx, x.shape()));
  EXPECT_EQ(run_with_weight(cat(e.op, "BackpropInput", version), backward, 1, e.attrs(), device),
            values_of(dx, x.shape()));
  EXPECT_EQ(run_one(cat(e.op, "BackpropFilter", version), {x, Tensor::from_ints(w.shape()), dy}, e.attrs(), device),
            values_of(dw, w.shape()));
}

using Convolution = DeviceTest;
RUNNEL_ON_EACH_DEVICE(Convolution);

constexpr const char* kOps[] = {"Conv2D", "DepthwiseConv2dNative", "Conv3D"};

TEST_P(Convolution, SumsInTheStatedOrder) {
  Random random(1);
  for (const char* op : kOps) {
    for (int trial = 0; trial < 25; ++trial) expect_chains(device(), random, random_example(random, op));
  }
}

TEST_P(Convolution, SumsInTheStatedOrderAcrossBandsAndChains) {
  Random random(2);
  const Dims window{1, 3, 3}, ones{1, 1, 1}, pads{0, 1, 1};
  expect_chains(device(), random, {"Conv2D", 2, 1, 2, 3, {1, 70, 61}, window, ones, ones, pads, pads});
  expect_chains(device(), random, {"Conv2D", 1, 1, 37, 20, {1, 13, 11}, window, {1, 2, 2}, ones, pads, pads});
  expect_chains(device(), random, {"DepthwiseConv2dNative", 3, 19, 1, 1, {1, 30, 29}, window, ones, ones, pads, pads});
}

TEST_P(Convolution, SumsInTheStatedOrderWithFewOutputChannels) {
  Random random(4);
  for (int trial = 0; trial < 24; ++trial) {
    Example e = random_example(random, trial % 4 == 0 ? "Conv3D" : "Conv2D");
    e.groups = 1;
    e.group_inputs = random.between(1, 6);
    e.group_outputs = random.between(1, trial % 2 == 0 ? 1 : 6);
    e.stride = {1, 1, trial % 3 == 0 ? 2 : 1};
    e.window[2] += 2;
    e.input[2] = random.between(100, 200);
    expect_chains(device(), random, e);
  }
}

TEST(CpuConvolution, SumsInTheStatedOrderWithCommonDepthwiseWindows) {
  Random random(5);
  for (int trial = 0; trial < 24; ++trial) {
    Example e = random_example(random, "DepthwiseConv2dNative");
    e.groups = random.between(16, 40);
    e.group_outputs = e.dilation[2] = 1;
    e.channels_first = false;
    e.window[2] = 3 + trial % 3 * 2;
    e.stride[2] = 1 + trial % 2;
    e.input[2] = e.window[2] + e.stride[2] * random.between(4, 20);
    if (trial > 20) e.before[2] = e.after[2] = 20;
    expect_chains(kCpu, random, e);
  }
}

TEST(CpuConvolution, SumsInTheStatedOrderWhenMostElementsAreZeros) {
  Random random(6);
  const Dims window{1, 3, 3}, ones{1, 1, 1}, pads{0, 1, 1};
  expect_chains(kCpu, random, {"Conv2D", 2, 1, 80, 192, {1, 9, 7}, window, {1, 2, 1}, {1, 1, 2}, pads, {0, 2, 0}}, 0.2);
  expect_chains(kCpu, random, {"Conv2D", 3, 1, 32, 35, {1, 14, 13}, window, ones, ones, pads, pads}, 0.05);
  expect_chains(kCpu, random, {"Conv2D", 1, 1, 128, 64, {1, 25, 24}, window, {1, 2, 2}, ones, pads, pads}, 0.1);
}

Attrs window_attrs(const char* padding, int64_t stride = 1) {
  return {{"strides", Dims{1, stride, stride, 1}}, {"padding", padding}};
}

TEST_P(Convolution, PutsTheOddPaddingLast) {
  const DType dtype = device() == kCpu ? DType::kInt32 : DType::kHalf;
  EXPECT_EQ(run("Conv2D", {tensor(dtype, {1, 1, 4, 1}, {1, 2, 3, 4}), tensor(dtype, {1, 3, 1, 1}, {100, 10, 1})},
                window_attrs("SAME", 2)),
            tensor(dtype, {1, 1, 2, 1}, {123, 340}));
}

TEST_P(Convolution, MultipliesThePaddingLikeAnyZero) {
  const Tensor filter = floats({1, 3, 1, 1}, {std::numeric_limits<double>::infinity(), 1, 1});
  for (const char* op : {"Conv2D", "DepthwiseConv2dNative"}) {
    const auto result = numbers(run(op, {floats({1, 1, 2, 1}, {1, 2}), filter}, window_attrs("SAME")));
    EXPECT_TRUE(std::isnan(result[0]) && std::isinf(result[1])) << op;
  }
}

TEST_P(Convolution, HandlesEmptyTensors) {
  const Attrs valid = window_attrs("VALID");
  EXPECT_EQ(run("Conv2D", {zeros({0, 3, 3, 2}), zeros({2, 2, 2, 4})}, valid), zeros({0, 2, 2, 4}));
  EXPECT_EQ(run("Conv2D", {zeros({1, 2, 2, 0}), zeros({2, 2, 0, 4})}, window_attrs("SAME")), zeros({1, 2, 2, 4}));
  EXPECT_EQ(run("Conv2DBackpropFilter", {zeros({0, 3, 3, 2}), ints({4}, {2, 2, 2, 4}), zeros({0, 2, 2, 4})}, valid),
            zeros({2, 2, 2, 4}));
  EXPECT_EQ(run("Conv2DBackpropInput", {ints({2}, {1, 3}), zeros({2, 2, 2, 4}), zeros({1, 0, 2, 4})}, valid),
            zeros({1, 1, 3, 2}));
}

TEST_P(Convolution, ChecksShapesAndAttributes) {
  EXPECT_EQ(static_shape("Conv2D", {PartialShape({-1, 9, -1, 3}), PartialShape()}, window_attrs("SAME", 2)),
            "[?,5,?,?]");
  EXPECT_EQ(static_shape("DepthwiseConv2dNative", {PartialShape({1, 9, 8, -1}), PartialShape({3, 3, 4, 2})},
                         window_attrs("VALID")),
            "[1,7,6,8]");
  const Tensor x = zeros({1, 4, 4, 4});
  const Tensor w = zeros({2, 2, 4, 3});
  const Attrs valid = window_attrs("VALID");
  EXPECT_TRUE(is_refused("Conv2D", {zeros({4, 4, 4}), w}, valid, "rank 4", device()));
  EXPECT_TRUE(is_refused("Conv2D", {x, zeros({2, 2, 3, 3})}, valid, "multiple of filter depth", device()));
  EXPECT_TRUE(is_refused("Conv2D", {x, zeros({2, 2, 2, 3})}, valid, "number of groups", device()));
  EXPECT_TRUE(is_refused("Conv2D", {x, zeros({7, 2, 4, 3})}, valid, "negative", device()));
  EXPECT_TRUE(is_refused("Conv2D", {x, zeros({0, 2, 4, 3})}, valid, "positive", device()));
  EXPECT_TRUE(is_refused("Conv2D", {x, w}, window_attrs("VALID", 0), "strides", device()));
  EXPECT_TRUE(is_refused("Conv2D", {x, w}, window_attrs("EXPLICIT"), "explicit_paddings", device()));
  EXPECT_TRUE(
      is_refused("Conv2D", {x, w}, Attrs(valid).set("dilations", Dims{2, 1, 1, 1}), "batch and channel", device()));
  EXPECT_TRUE(is_refused("DepthwiseConv2dNative", {x, zeros({2, 2, 2, 1})}, valid, "same depth", device()));
  EXPECT_TRUE(is_refused("Conv2DBackpropInput", {ints({4}, {1, 4, 4, 4}), w, x}, valid, "out_backprop", device()));
  EXPECT_TRUE(is_refused("Conv2DBackpropFilter", {x, ints({4}, {2, -1, 4, 3}), x}, valid, "negative", device()));
}

TEST(ConvolutionGradients, GradientsMatch) {
  Random random(3);
  for (const char* op : kOps) {
    Example e{op, 1, 2, 1, 2, {1, 3, 4}, {1, 2, 2}, {1, 2, 1}, {1, 1, 2}};
    e.before[1] = e.skipped();
    const std::vector<Tensor> inputs{random.tensor(DType::kDouble, e.arranged(1, e.input, 2)),
                                     random.tensor(DType::kDouble, e.filter_shape())};
    EXPECT_TRUE(op_gradients_match(op, inputs, e.attrs())) << op;
  }
}

}  // namespace
}  // namespace runnel::test
