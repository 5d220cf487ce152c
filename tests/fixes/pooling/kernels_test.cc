// Pooling kernels on each device. TensorFlow's second-order gradient wrote over an input that it still had to read,
// and its maximum on the GPU started from float's lowest value.
#include <limits>

#include "fixes/pooling/reference.h"

namespace runnel::test {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr DType kFloatDTypes[] = {DType::kFloat, DType::kDouble, DType::kHalf, DType::kBfloat16};

// Few distinct values, so that most windows hold a tie.
Tensor small_integers(Random& random, DType dtype, const Dims& shape, double low = -3) {
  return tensor(dtype, shape, numbers(random.tensor(DType::kInt32, shape, low, 4)));
}

PoolCase row_pool(int64_t width, int64_t window, int64_t stride, const char* padding = "VALID") {
  return {{1, 1, width, 1}, {1, 1, window, 1}, {1, 1, stride, 1}, padding};
}

class Pooling : public DeviceTest {
 protected:
  void expect_max_family_matches(const PoolCase& pool, const Tensor& x) {
    SCOPED_TRACE(cat(x.dtype(), " ", pool.description()));
    const ReferencePool reference(pool);
    const Tensor y = reference.pick(x, x);
    const Tensor dy = small_integers(random_, x.dtype(), y.shape(), 0);
    const Tensor seed = random_.tensor(x.dtype(), x.shape(), 0, 100);
    EXPECT_EQ(run(pool.op("MaxPool"), {x}, pool.attrs()), y);
    EXPECT_EQ(run(pool.op("MaxPool", "Grad"), {x, y, dy}, pool.attrs()), reference.route(x, dy));
    if (pool.padding == "EXPLICIT") return;
    EXPECT_EQ(run(pool.op("MaxPool", "GradGrad"), {x, y, seed}, pool.attrs()), reference.pick(x, seed));
  }
  void expect_max_family_matches(const PoolCase& pool, DType dtype = DType::kFloat) {
    expect_max_family_matches(pool, small_integers(random_, dtype, pool.shape));
  }

  void expect_averages_match(const PoolCase& pool, DType dtype) {
    SCOPED_TRACE(cat(dtype, " ", pool.description()));
    const ReferencePool reference(pool);
    const double tolerance = dtype == DType::kDouble ? 1e-14 : dtype == DType::kFloat ? 1e-5 : 1e-2;
    const Tensor x = random_.tensor(dtype, pool.shape);
    const Tensor dy = random_.tensor(dtype, reference.output_shape());
    EXPECT_TRUE(near(run(pool.op("AvgPool"), {x}, pool.attrs()), reference.average(x), tolerance));
    EXPECT_TRUE(near(run(pool.op("AvgPool", "Grad"), {Tensor::from_ints(pool.shape), dy}, pool.attrs()),
                     reference.spread(dy), tolerance));
  }

  Random random_{4};
};
RUNNEL_ON_EACH_DEVICE(Pooling);

TEST_P(Pooling, MatchesTheReferenceOnRandomWindows) {
  for (int trial = 0; trial < 48; ++trial) {
    const PoolCase pool = PoolCase::random(random_, 2);
    expect_max_family_matches(pool, kFloatDTypes[trial % 4]);
    expect_averages_match(pool, kFloatDTypes[trial % 4]);
  }
}

TEST_P(Pooling, MatchesTheReferenceInThreeDimensions) {
  for (int trial = 0; trial < 16; ++trial) {
    const PoolCase pool = PoolCase::random(random_, 3);
    const DType dtype = kFloatDTypes[trial % 4];
    expect_max_family_matches(pool, dtype == DType::kDouble ? DType::kFloat : dtype);
    expect_averages_match(pool, dtype);
  }
}

// The GPU has a path of its own for these.
TEST_P(Pooling, MatchesTheReferenceAtStrideTwo) {
  int trial = 0;
  for (const char* padding : {"SAME", "VALID"}) {
    for (const int64_t size : {6, 7}) {
      for (const int64_t window : {1, 2, 3}) {
        const DType dtype = kFloatDTypes[trial++ % 4];
        expect_max_family_matches({{2, size, 13 - size, 8}, {1, window, 3, 1}, {1, 2, 2, 1}, padding}, dtype);
        expect_max_family_matches({{1, 3, size, size}, {1, 1, 3, window}, {1, 1, 2, 2}, padding, "NCHW"}, dtype);
      }
    }
  }
  expect_max_family_matches({{2, 3, 5, 6, 4}, {1, 1, 3, 3, 1}, {1, 1, 2, 2, 1}, "SAME", "NDHWC"});
}

TEST_P(Pooling, SharesLargeImagesAmongThreads) {
  for (const PoolCase& pool : {PoolCase{{3, 29, 23, 20}, {1, 3, 3, 1}, {1, 2, 1, 1}, "SAME"},
                               PoolCase{{3, 13, 29, 23}, {1, 1, 3, 3}, {1, 1, 2, 1}, "SAME", "NCHW"}}) {
    expect_max_family_matches(pool);
    expect_averages_match(pool, DType::kFloat);
  }
}

TEST_P(Pooling, AddsOverlappingGradientsInOneOrder) {
  // The middle input wins three windows, and only this order of addition loses the 1.
  const PoolCase pool = row_pool(5, 3, 1);
  const Tensor x = floats(pool.shape, {0, 0, 9, 0, 0});
  const Tensor y = floats({1, 1, 3, 1}, {9, 9, 9});
  EXPECT_EQ(run("MaxPoolGrad", {x, y, floats(y.shape(), {1, 1e9, -1e9})}, pool.attrs()),
            Tensor::zeros(DType::kFloat, pool.shape));
  EXPECT_EQ(run("MaxPoolGrad", {x, y, floats(y.shape(), {1e9, -1e9, 1})}, pool.attrs()),
            floats(pool.shape, {0, 0, 1, 0, 0}));
}

TEST_P(Pooling, FirstMaximumWinsATie) {
  const PoolCase pool = row_pool(5, 3, 1);
  const Tensor x = floats(pool.shape, {-0.0, 0, 0, 2, 2});
  const Tensor y = run("MaxPool", {x}, pool.attrs());
  EXPECT_EQ(y, floats({1, 1, 3, 1}, {-0.0, 2, 2}));
  EXPECT_EQ(run("MaxPoolGrad", {x, y, floats(y.shape(), {1, 10, 100})}, pool.attrs()),
            floats(pool.shape, {1, 0, 0, 110, 0}));
  EXPECT_EQ(run("MaxPoolGradGrad", {x, y, floats(pool.shape, {1, 2, 3, 4, 5})}, pool.attrs()),
            floats(y.shape(), {1, 4, 4}));
}

TEST_P(Pooling, NanWinsWhereverItStands) {
  const PoolCase pool{{1, 6, 6, 19}, {1, 3, 3, 1}, {1, 2, 2, 1}, "SAME"};
  for (const DType dtype : kFloatDTypes) {
    std::vector<double> values = numbers(small_integers(random_, dtype, pool.shape));
    for (double& value : values) value = value == 3 ? kNan : value == 2 ? kInfinity : value;
    expect_max_family_matches(pool, tensor(dtype, pool.shape, values));
  }
  const Tensor negative_nan = Tensor::scalar(bits_as<float>(0xffc00123U)).reshaped({1, 1, 1, 1});
  for (const char* op : {"MaxPool", "AvgPool"}) {
    EXPECT_EQ(run(op, {negative_nan}, row_pool(1, 1, 1).attrs()), floats({1, 1, 1, 1}, {kNan}));
  }
}

TEST_P(Pooling, HandlesDoublesBelowFloatsRange) {
  const PoolCase pool{{1, 4, 4, 5}, {1, 3, 3, 1}, {1, 1, 1, 1}, "SAME"};
  expect_max_family_matches(pool, random_.tensor(DType::kDouble, pool.shape, -1e300, -1e200));
}

TEST_P(Pooling, PaddingNeverWins) {
  const PoolCase pool{{1, 3, 3, 4}, {1, 3, 3, 1}, {1, 2, 2, 1}, "SAME"};
  for (const DType dtype : kFloatDTypes) {
    expect_max_family_matches(pool, tensor(dtype, pool.shape, std::vector<double>(36, -kInfinity)));
  }
}

// With stride 1 and SAME, every tensor has one shape, and the negations make each input a buffer that could be reused.
TEST_P(Pooling, StrideOneSameIsRightWithAndWithoutBufferReuse) {
  const PoolCase pool{{2, 17, 16, 8}, {1, 3, 3, 1}, {1, 1, 1, 1}, "SAME"};
  const ReferencePool reference(pool);
  const Tensor x = random_.tensor(DType::kFloat, pool.shape);
  const Tensor y = reference.pick(x, x);
  const Tensor grad = small_integers(random_, DType::kFloat, pool.shape);
  const auto negated = [](const Tensor& value) { return run_op("Neg", {value}).at(0); };
  for (const bool reuse : {true, false}) {
    SCOPED_TRACE(reuse ? "with reuse" : "without reuse");
    const auto run_on_temporaries = [&](const char* op, const std::vector<Tensor>& inputs) {
      TestGraph graph(device(), {.intra_op_threads = 3, .optimize = reuse});
      TestGraph::Feeds feeds;
      std::vector<Value> temporaries;
      for (const Tensor& input : inputs) {
        feeds.emplace_back(graph.placeholder(DType::kFloat, pool.shape), negated(input));
        temporaries.push_back(-feeds.back().first);
      }
      return graph.fetch(graph.op(op, temporaries, pool.attrs()), feeds);
    };
    EXPECT_EQ(run_on_temporaries("MaxPool", {x}), y);
    EXPECT_EQ(run_on_temporaries("MaxPoolGrad", {x, y, grad}), reference.route(x, grad));
    EXPECT_EQ(run_on_temporaries("MaxPoolGradGrad", {x, y, grad}), reference.pick(x, grad));
    EXPECT_TRUE(near(run_on_temporaries("AvgPool", {x}), reference.average(x)));
  }
}

TEST_P(Pooling, TakesExplicitPadding) {
  expect_max_family_matches({{2, 5, 6, 4}, {1, 3, 3, 1}, {1, 2, 2, 1}, "EXPLICIT", "NHWC", {0, 0, 2, 1, 1, 2, 0, 0}});
  expect_max_family_matches({{1, 2, 4, 3}, {1, 1, 2, 4}, {1, 1, 1, 3}, "EXPLICIT", "NCHW", {0, 0, 0, 0, 0, 1, 3, 3}});
}

TEST_P(Pooling, PoolsAcrossChannels) {
  expect_max_family_matches({{2, 3, 2, 12}, {1, 1, 1, 3}, {1, 1, 1, 3}, "SAME"});
  expect_max_family_matches({{2, 6, 2, 4}, {1, 2, 1, 1}, {1, 2, 1, 1}, "VALID", "NCHW"});
}

TEST_P(Pooling, HandlesEmptyTensors) {
  expect_max_family_matches({{0, 4, 4, 2}, {1, 2, 2, 1}, {1, 2, 2, 1}});
  expect_max_family_matches({{1, 4, 4, 0}, {1, 2, 2, 1}, {1, 2, 2, 1}});
  // No window fits, so the gradient is all zeros.
  expect_max_family_matches({{1, 2, 4, 4}, {1, 3, 2, 1}, {1, 2, 2, 1}});
  expect_averages_match({{1, 2, 4, 4}, {1, 3, 2, 1}, {1, 1, 1, 1}}, DType::kFloat);
}

TEST_P(Pooling, TakesTheWindowFromInputsInV2) {
  const PoolCase pool{{2, 5, 6, 3}, {1, 2, 3, 1}, {1, 2, 1, 1}, "SAME"};
  const ReferencePool reference(pool);
  const Attrs attrs{{"padding", "SAME"}};
  const Tensor ksize = Tensor::from_ints(pool.ksize);
  const Tensor strides = Tensor::from_ints(pool.strides);
  const Tensor x = small_integers(random_, DType::kFloat, pool.shape);
  const Tensor y = reference.pick(x, x);
  EXPECT_EQ(run("MaxPoolV2", {x, ksize, strides}, attrs), y);
  EXPECT_EQ(run("MaxPoolGradV2", {x, y, y, ksize, strides}, attrs), reference.route(x, y));
  EXPECT_EQ(run("MaxPoolGradGradV2", {x, y, x, ksize, strides}, attrs), y);
}

TEST_P(Pooling, RoutesAGradientOfAnotherDtypeThanTheInputs) {
  const PoolCase pool{{1, 3, 3, 3, 4}, {1, 2, 2, 2, 1}, {1, 1, 1, 1, 1}, "VALID", "NDHWC"};
  const ReferencePool reference(pool);
  const Tensor x = random_.tensor(DType::kHalf, pool.shape);
  const Tensor dy = small_integers(random_, DType::kFloat, reference.output_shape());
  EXPECT_EQ(run("MaxPool3DGrad", {x, reference.pick(x, x), dy}, pool.attrs()), reference.route(x, dy));
}

TEST_P(Pooling, ArgmaxNamesTheWinners) {
  const PoolCase pool{{3, 5, 4, 6}, {1, 3, 2, 1}, {1, 2, 1, 1}, "SAME"};
  const ReferencePool reference(pool);
  const Tensor x = small_integers(random_, DType::kFloat, pool.shape);
  const Tensor seed = random_.tensor(DType::kFloat, pool.shape);
  for (const bool include_batch : {false, true}) {
    for (const DType index_dtype : {DType::kInt32, DType::kInt64}) {
      Attrs attrs = pool.attrs().subset({"ksize", "strides", "padding"});
      attrs.set("include_batch_in_index", include_batch).set("Targmax", index_dtype);
      std::vector<double> winners = reference.winners(x);
      if (!include_batch) {
        for (double& winner : winners) winner = static_cast<int>(winner) % (5 * 4 * 6);
      }
      const Tensor y = reference.pick(x, x);
      const Tensor argmax = tensor(index_dtype, y.shape(), winners);
      EXPECT_EQ(run_all("MaxPoolWithArgmax", {x}, attrs), (std::vector{y, argmax}));
      EXPECT_EQ(run("MaxPoolGradWithArgmax", {x, y, argmax}, attrs), reference.route(x, y));
      EXPECT_EQ(run("MaxPoolGradGradWithArgmax", {x, seed, argmax}, attrs), reference.pick(x, seed));
    }
  }
}

TEST_P(Pooling, RefusesAnArgmaxOutsideItsWindow) {
  const PoolCase pool = row_pool(4, 2, 2);
  const Attrs attrs = pool.attrs().subset({"ksize", "strides", "padding"});
  const Tensor x = floats(pool.shape, {1, 2, 3, 4});
  for (const int64_t stray : {int64_t{1}, int64_t{4}, int64_t{-1}, INT64_MAX, INT64_MIN}) {
    const Tensor argmax = Tensor::from_ints({0, stray}, DType::kInt64).reshaped({1, 1, 2, 1});
    const std::string message = cat("argmax[1] = ", stray);
    EXPECT_TRUE(fails_with(Code::kInvalidArgument, {message}, [&] {
      run("MaxPoolGradWithArgmax", {x, floats(argmax.shape(), {1, 1}), argmax}, attrs);
    }));
    EXPECT_TRUE(fails_with(Code::kInvalidArgument, {message}, [&] {
      run("MaxPoolGradGradWithArgmax", {x, x, argmax}, attrs);
    }));
  }
}

TEST_P(Pooling, RefusesTensorsOfTheWrongShape) {
  const PoolCase pool = row_pool(4, 2, 2);
  const Tensor x = floats(pool.shape, {1, 2, 3, 4});
  const Tensor y = floats({1, 1, 2, 1}, {2, 4});
  const auto refuses = [&](const char* op, const std::vector<Tensor>& inputs, const char* fragment) {
    return fails_with(Code::kInvalidArgument, {fragment}, [&] { run(op, inputs, pool.attrs()); });
  };
  EXPECT_TRUE(refuses("MaxPool", {x.reshaped({4})}, "rank"));
  EXPECT_TRUE(refuses("MaxPoolGrad", {x, x, y}, "orig_output must have the pooled shape"));
  EXPECT_TRUE(refuses("MaxPoolGrad", {x, y, x}, "grad must have the pooled shape"));
  EXPECT_TRUE(refuses("MaxPoolGradGrad", {x, y, y}, "grad must have the input's shape"));
  EXPECT_TRUE(refuses("AvgPoolGrad", {Tensor::from_ints(pool.shape), x}, "grad must have the pooled shape"));
  EXPECT_TRUE(refuses("AvgPoolGrad", {Tensor::from_ints({1, 1, -4, 1}), y}, "-4"));
}

TEST(IntegerPooling, KeepsEveryBitOfEachWidth) {
  Random random(5);
  const PoolCase pool{{1, 4, 5, 9}, {1, 2, 2, 1}, {1, 1, 2, 1}, "SAME"};
  const ReferencePool reference(pool);
  for (const DType dtype : {DType::kInt8, DType::kUint8, DType::kInt16, DType::kUint16, DType::kInt32, DType::kInt64}) {
    const Tensor x = random.tensor(dtype, pool.shape, UnsignedTypes::kSet.contains(dtype) ? 0 : -30, 30);
    const Tensor y = reference.pick(x, x);
    EXPECT_EQ(run_op("MaxPool", {x}, pool.attrs()).at(0), y);
    EXPECT_EQ(run_op("MaxPoolGrad", {x, y, y}, pool.attrs()).at(0), reference.route(x, y));
  }
  const uint64_t close_and_huge[] = {1, UINT64_MAX - 1, UINT64_MAX};
  const Tensor x = Tensor::from_bytes(DType::kUint64, {1, 1, 3, 1}, close_and_huge);
  EXPECT_EQ(run_op("MaxPoolWithArgmax", {x}, row_pool(3, 3, 1).attrs().subset({"ksize", "strides", "padding"})).at(0),
            x.part(2, {1, 1, 1, 1}));
}

}  // namespace
}  // namespace runnel::test
