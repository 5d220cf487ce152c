// Shapes that reach each way in which a GPU shares out this family's work. `run` compares the bits with the CPU's.
#include <cmath>

#include "support/op_test.h"

namespace runnel::test {
namespace {

constexpr DType kFloats[] = {DType::kFloat, DType::kDouble, DType::kHalf, DType::kBfloat16};

Tensor axes(const Dims& values) { return Tensor::from_ints(values); }

// Few distinct values, so that extremes tie, also between zeros of both signs.
Tensor with_ties(Random& random, DType dtype, const Dims& shape) {
  static constexpr double kValues[] = {0.0, -0.0, 0.0, -0.0, -1, 1, -INFINITY};
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = random.between(0, 999) == 0 ? NAN : kValues[random.between(0, 3)];
  for (size_t i = 0; i < values.size(); i += 97) values[i] = kValues[random.between(4, 6)];
  return tensor(dtype, shape, values);
}

// As [outer, length, inner]: a thread for each result, a warp for each row, tiles, and more than one pass.
const std::vector<Dims>& middle_axis_shapes() {
  static const std::vector<Dims> shapes = {{300, 3, 1}, {2, 16, 5},  {9, 17, 1},   {5, 768, 1}, {3, 300, 2},
                                           {2, 49, 36}, {2, 70, 13}, {1, 2100, 8}, {2, 3000, 1}};
  return shapes;
}

using LaunchShapes = DeviceTest;
RUNNEL_ON_EACH_DEVICE(LaunchShapes);

TEST_P(LaunchShapes, OfEachStatisticAndDtype) {
  Random random(1);
  for (const DType dtype : {DType::kFloat, DType::kDouble, DType::kHalf, DType::kBfloat16, DType::kInt32, DType::kInt64,
                            DType::kComplex64, DType::kComplex128}) {
    for (const Dims& shape : middle_axis_shapes()) {
      SCOPED_TRACE(cat(dtype, shape));
      const double scale = is_integer(dtype) ? 1e6 : 1;
      const Tensor input = random.tensor(dtype, shape, -scale, scale);
      for (const std::string_view op : {"Sum", "Mean", "EuclideanNorm", "Max", "Min"}) {
        if (is_complex(dtype) && (op == "Max" || op == "Min")) continue;
        EXPECT_EQ(run(op, {input, axes({1})}).shape(), (Dims{shape[0], shape[2]}));
      }
      const double centre = is_complex(dtype) ? 0.707 : is_integer(dtype) ? 1001 : 1;
      run("Prod", {random.tensor(dtype, shape, 0.98 * centre, 1.02 * centre), axes({1})});
    }
  }
}

TEST_P(LaunchShapes, OfManyResults) {
  Random random(2);
  for (const Dims& shape : {Dims{16, 35, 2048}, Dims{150, 40, 64}, Dims{1100, 33, 1}, Dims{140, 20, 9}}) {
    const Tensor input = random.tensor(DType::kFloat, shape);
    EXPECT_EQ(run("Mean", {input, axes({1})}).size(), shape[0] * shape[2]);
    run("ArgMax", {input, ints({}, {1})});
  }
}

TEST_P(LaunchShapes, OfTiesAndLogic) {
  Random random(3);
  for (const Dims& shape : middle_axis_shapes()) {
    SCOPED_TRACE(cat(shape));
    for (const DType dtype : kFloats) {
      const Tensor input = with_ties(random, dtype, shape);
      for (const char* op : {"Max", "Min", "Sum"}) run(op, {input, axes({1})});
      for (const char* op : {"ArgMax", "ArgMin"}) run(op, {input, ints({}, {1})});
    }
    std::vector<double> last_only(element_count(shape));
    last_only.back() = 1;
    const Tensor flags = tensor(DType::kBool, shape, last_only);
    EXPECT_EQ(numbers(run("Any", {flags, axes({1})})).back(), 1);
    EXPECT_EQ(numbers(run("All", {flags, axes({1})})).back(), 0);
    EXPECT_EQ(numbers(run("ArgMax", {flags, ints({}, {1})}, {{"output_type", DType::kUint16}})).back(), shape[1] - 1);
    run("ArgMin", {random.tensor(DType::kInt32, shape, -50, 50), ints({}, {1})});
  }
}

TEST_P(LaunchShapes, OfViewsThatStartAnywhere) {
  const Tensor whole = Random(4).tensor(DType::kFloat, {401});
  const auto reduce_tail = [&](const std::string& device) {
    TestGraph g(device);
    const Value fed = g.placeholder(DType::kFloat);
    const Value x = g.reshape(g.op("Slice", {-fed, g.ints({1}), g.ints({400})}), g.ints({1, 10, 10, 4}));
    const Value ones = g.constant(floats({4}, {1, 1, 1, 1}));
    return g.run({g.op("BiasAddGrad", {x}), g.op("FusedBatchNorm", {x, ones, ones, ones, ones})}, {{fed, whole}});
  };
  EXPECT_EQ(reduce_tail(device()), reduce_tail(kCpu));
}

TEST_P(LaunchShapes, OfSoftmaxAndCrossEntropy) {
  Random random(5);
  for (const DType dtype : kFloats) {
    for (const int64_t length : {1, 3, 10, 32, 100, 128, 129, 1000, 1025, 17000, 32769, 50257, 65536, 70000}) {
      SCOPED_TRACE(cat(dtype, ' ', length));
      const int64_t rows = length > 128 ? 2 : 37;
      const Tensor logits = random.tensor(dtype, {rows, length}, -9, 9);
      EXPECT_EQ(run("Softmax", {logits}).shape(), logits.shape());
      run("Softmax", {random.tensor(dtype, {rows, length}, -60, 60)});  // with subnormal shares
      run("LogSoftmax", {logits});
      run("SoftmaxCrossEntropyWithLogits", {logits, random.tensor(dtype, {rows, length}, 0, 1)});
      run("SparseSoftmaxCrossEntropyWithLogits",
          {logits, random.tensor(DType::kInt64, {rows}, 0, static_cast<double>(length))});
    }
    run("LogSoftmax", {with_ties(random, dtype, {200, 7})});
    run("SoftmaxCrossEntropyWithLogits", {random.tensor(dtype, {3, 1}), random.tensor(dtype, {200})});
  }
  run("Softmax", {random.tensor(DType::kFloat, {(1 << 20) + 5})});
  EXPECT_EQ(run("SoftmaxCrossEntropyWithLogits", {floats({2, 0}, {}), floats({2, 0}, {})}), floats({2}, {0, 0}));
}

TEST_P(LaunchShapes, OfScans) {
  Random random(6);
  for (const DType dtype : {DType::kFloat, DType::kHalf, DType::kInt32, DType::kInt64, DType::kComplex128}) {
    for (const Dims& shape : {Dims{3, 100, 1}, Dims{2, 33, 3}, Dims{2, 21, 70}}) {
      const Tensor input = random.tensor(dtype, shape, -2, 2);
      for (const bool flag : {false, true}) {
        EXPECT_EQ(run("Cumsum", {input, ints({}, {1})}, {{"exclusive", flag}, {"reverse", !flag}}).shape(), shape);
        run("Cumprod", {input, ints({}, {1})}, {{"exclusive", flag}, {"reverse", flag}});
      }
      if (is_floating(dtype)) run("CumulativeLogsumexp", {input, ints({}, {1})});
    }
  }
}

TEST_P(LaunchShapes, OfBatchNorm) {
  Random random(7);
  const std::pair<const char*, Dims> images[] = {
      {"NHWC", {3, 5, 7, 12}},    {"NHWC", {2, 70, 61, 3}}, {"NCHW", {5, 10, 3, 2}},   {"NCHW", {3, 3, 53, 53}},
      {"NCDHW", {1, 2, 3, 1, 3}}, {"NHWC", {0, 1, 1, 2}},   {"NHWC", {2, 70, 61, 16}}, {"NHWC", {1, 3, 199, 1120}}};
  for (const DType dtype : {DType::kFloat, DType::kHalf, DType::kBfloat16}) {
    for (const auto& [format, shape] : images) {
      for (const bool is_training : {true, false}) {
        SCOPED_TRACE(cat(dtype, format, shape, is_training ? " in training" : ""));
        const Tensor x = random.tensor(dtype, shape, -1, 3);
        const auto vector = [&, channels = shape[format[1] == 'C' ? 1 : 3]](DType type) {
          return random.tensor(type, {channels}, 0.5, 2);
        };
        Attrs attrs{{"data_format", format}, {"is_training", is_training}};
        const DType f = DType::kFloat;
        run("FusedBatchNormGradV3", {random.tensor(dtype, shape), x, vector(f), vector(f), vector(f), vector(f)},
            attrs);
        const DType u = dtype == DType::kBfloat16 ? dtype : f;
        attrs.set("exponential_avg_factor", 0.3F);
        EXPECT_EQ(run("FusedBatchNormV3", {x, vector(u), vector(u), vector(u), vector(u)}, attrs).shape(), shape);
      }
    }
  }
}

TEST_P(LaunchShapes, OfLocalResponses) {
  Random random(8);
  for (const DType dtype : {DType::kFloat, DType::kHalf, DType::kBfloat16}) {
    for (const float beta : {0.5F, 0.75F, 0.6F}) {
      const Attrs attrs{{"depth_radius", 2}, {"beta", beta}};
      const Tensor x = random.tensor(dtype, {2, 5, 3, 19}, -3, 3);
      const Tensor y = run("LRN", {x}, attrs);
      EXPECT_EQ(run("LRNGrad", {random.tensor(dtype, x.shape()), x, y}, attrs).shape(), x.shape());
    }
  }
}

}  // namespace
}  // namespace runnel::test
