// Random ops. The literal samples were drawn by TensorFlow 2.19.1 with the same seeds.
#include <cmath>
#include <cstdlib>

#include "numerics/distributions.h"
#include "support/op_test.h"

namespace runnel::test {
namespace {

using Numbers = std::vector<double>;

Tensor shape_of(int64_t count) { return Tensor::from_ints({count}); }
Tensor seed() { return ints({2}, {3, -4}); }
Tensor logits() { return floats({2, 4}, {0, 1, 2, -INFINITY, 1, 1, 0, 1}); }

// The results of two runs of one node, one after the other.
Tensor draw_twice(const std::string& device, std::string_view op, const std::vector<Tensor>& inputs, Attrs attrs) {
  TestGraph graph(device);
  std::vector<Value> arguments;
  for (const Tensor& input : inputs) arguments.push_back(graph.constant(input));
  const Value node = graph.op(op, arguments, std::move(attrs));
  Numbers values = numbers(graph.fetch(node));
  for (const double value : numbers(graph.fetch(node))) values.push_back(value);
  return tensor(DType::kDouble, {std::ssize(values)}, values);
}

::testing::AssertionResult draws(const std::string& device, std::string_view op, const std::vector<Tensor>& inputs,
                                 Attrs attrs, const Numbers& expected) {
  return near(draw_twice(device, op, inputs, attrs.set("seed", 1).set("seed2", 2)),
              tensor(DType::kDouble, {std::ssize(expected)}, expected), 1e-7)
         << op;
}

using StatefulRandom = DeviceTest;
RUNNEL_ON_EACH_DEVICE(StatefulRandom);
using StatelessRandom = DeviceTest;
RUNNEL_ON_EACH_DEVICE(StatelessRandom);

TEST(Philox, GivesThePublishedBlock) {
  const numerics::PhiloxBlock block =
      numerics::PhiloxStream{0x299f31d0a4093822, 0x85a308d3243f6a88, 0x0370734413198a2e}.block(0);
  EXPECT_EQ(std::vector(block.words, block.words + 4),
            (std::vector<uint32_t>{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST_P(StatefulRandom, ContinuesTensorFlowsStreamFromRunToRun) {
  EXPECT_TRUE(draws(device(), "RandomUniform", {shape_of(5)}, {{"dtype", DType::kFloat}},
                    {0.406396747, 0.857599616, 0.0553958416, 0.0858722925, 0.412153602, 0.159829855, 0.391263723,
                     0.95238471, 0.58436811, 0.726921678}));
  EXPECT_TRUE(draws(device(), "RandomUniform", {shape_of(3)}, {{"dtype", DType::kHalf}},
                    {0.202148438, 0.456054688, 0.802734375, 0.592773438, 0.557617188, 0.791015625}));
  EXPECT_TRUE(draws(device(), "RandomUniform", {shape_of(3)}, {{"dtype", DType::kBfloat16}},
                    {0.6171875, 0.6484375, 0.421875, 0.7421875, 0.4609375, 0.328125}));
  EXPECT_TRUE(draws(device(), "RandomStandardNormal", {shape_of(3)}, {{"dtype", DType::kDouble}},
                    {0.581058771, -1.55742911, 1.555897, 1.42141518, -0.308136982, -0.148907736}));
  EXPECT_TRUE(draws(device(), "TruncatedNormal", {shape_of(5)}, {{"dtype", DType::kFloat}},
                    {-1.04677927, 0.839704573, 1.23583639, 0.303742707, 0.388690919, 1.20892358, -1.48519182,
                     -0.157938421, -0.269495606, 0.453302264}));
  EXPECT_TRUE(draws(device(), "RandomUniformInt", {shape_of(5), ints({}, {-10}), ints({}, {90})}, {},
                    {89, 5, -8, -1, 21, 44, 68, 80, 45, -5}));
  EXPECT_TRUE(
      draws(kCpu, "RandomShuffle", {ints({7}, {0, 1, 2, 3, 4, 5, 6})}, {}, {5, 6, 4, 2, 1, 0, 3, 6, 2, 0, 1, 3, 4, 5}));
  EXPECT_TRUE(draws(kCpu, "Multinomial", {logits(), ints({}, {5})}, {},
                    {1, 2, 1, 1, 2, 3, 1, 2, 3, 0, 2, 1, 1, 1, 2, 3, 1, 1, 3, 1}));
}

TEST_P(StatefulRandom, DrawsFreshEntropyWithoutASeedUnlessThatIsForbidden) {
  const auto draw = [] { return draw_twice(device(), "RandomUniform", {shape_of(8)}, {{"dtype", DType::kDouble}}); };
  unsetenv("TF_DETERMINISTIC_OPS");
  EXPECT_NE(draw(), draw());
  setenv("TF_DETERMINISTIC_OPS", "1", 1);
  EXPECT_TRUE(fails_with(Code::kUnimplemented, {"RandomUniform", "seed"}, draw));
  unsetenv("TF_DETERMINISTIC_OPS");
}

TEST_P(StatelessRandom, GivesTensorFlowsSamples) {
  EXPECT_EQ(run_all("StatelessRandomUniformInt", {shape_of(3), seed(), ints({}, {0}), ints({}, {1000})})[0],
            ints({3}, {152, 903, 26}));
  EXPECT_EQ(run_op("StatelessMultinomial", {logits(), ints({}, {5}), seed()}, {{"output_dtype", DType::kInt32}})[0],
            ints({2, 5}, {2, 0, 2, 2, 2, 3, 2, 3, 2, 0}));
}

TEST_P(StatelessRandom, KeyAndCounterGiveTheStreamOfTheirSeed) {
  std::vector<Tensor> inputs = run_all("StatelessRandomGetKeyCounterAlg", {seed()});
  EXPECT_EQ(inputs[2], run_all("StatelessRandomGetAlg", {})[0]);
  inputs.insert(inputs.begin(), shape_of(20001));
  for (const std::string op : {"StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"}) {
    EXPECT_EQ(run_all(op + "V2", inputs), run_all(op, {inputs[0], seed()})) << op;
  }
}

TEST_P(StatelessRandom, AShorterDrawIsTheStartOfALongerOne) {
  const auto expect_prefix = [](const char* op, DType dtype) {
    EXPECT_EQ(run(op, {shape_of(4099), seed()}, {{"dtype", dtype}}).part(0, {1025}),
              run(op, {shape_of(1025), seed()}, {{"dtype", dtype}}))
        << cat(op, ' ', dtype);
  };
  for (const char* op : {"StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"}) {
    for (const DType dtype : {DType::kFloat, DType::kDouble, DType::kHalf, DType::kBfloat16}) expect_prefix(op, dtype);
  }
  for (const DType dtype : {DType::kInt32, DType::kUint64}) expect_prefix("StatelessRandomUniformFullInt", dtype);
}

TEST_P(StatelessRandom, VectorLoopsMatchTheScalarFormulasAcrossACarry) {
  const numerics::PhiloxStream stream{7, ~uint64_t{0} - 300, 9};
  const Tensor key = Tensor::from_bytes(DType::kUint64, {1}, &stream.key);
  const uint64_t counter[] = {stream.counter_low, stream.counter_high};
  Tensor expected(DType::kFloat, {4 * 777});
  for (int64_t i = 0; i < 777; ++i) numerics::normal_group(stream.block(i), expected.data<float>() + 4 * i);
  EXPECT_EQ(run_all("StatelessRandomNormalV2", {shape_of(expected.size()), key,
                                                Tensor::from_bytes(DType::kUint64, {2}, counter), ints({}, {1})})[0],
            expected);
}

TEST_P(StatelessRandom, TruncatedNormalHasItsRangeAndVariance) {
  double sum_of_squares = 0;
  for (const double value : numbers(run_all("StatelessTruncatedNormal", {shape_of(40000), seed()})[0])) {
    ASSERT_LT(std::abs(value), 2);
    sum_of_squares += value * value;
  }
  EXPECT_NEAR(sum_of_squares / 40000, 0.7737, 0.02);
}

TEST_P(StatelessRandom, RefusesBadInput) {
  const auto refuses = [](const char* op, const std::vector<Tensor>& inputs, std::string_view fragment) {
    return fails_with(Code::kInvalidArgument, {fragment}, [&] { run_all(op, inputs); });
  };
  const Tensor word = tensor(DType::kUint64, {1}, {1});
  const Tensor two_words = tensor(DType::kUint64, {2}, {1, 2});
  EXPECT_TRUE(refuses("StatelessRandomUniform", {shape_of(-1), seed()}, "-1"));
  EXPECT_TRUE(refuses("StatelessRandomUniform", {shape_of(1), ints({1}, {1})}, "seed"));
  EXPECT_TRUE(refuses("StatelessRandomUniformV2", {shape_of(1), word, word, ints({}, {1})}, "counter"));
  EXPECT_TRUE(refuses("StatelessRandomUniformV2", {shape_of(1), word, two_words, ints({}, {2})}, "algorithm"));
  EXPECT_TRUE(refuses("StatelessRandomUniformInt", {shape_of(1), seed(), ints({}, {4}), ints({}, {4})}, "minval"));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"finite"}, [] {
    run_op("StatelessMultinomial", {floats({1, 1}, {-INFINITY}), ints({}, {1}), seed()});
  }));
}

TEST(Generator, GivesItsStateAndCarriesIntoTheHighWord) {
  TestGraph g;
  const Tensor start = tensor(DType::kInt64, {3}, {-1, 0, 7});
  const Value skip = g.op("RngReadAndSkip", {g.variable(start), g.scalar_int(1), g.scalar(2, DType::kUint64)});
  EXPECT_EQ(g.fetch(skip), start);
  EXPECT_EQ(g.fetch(skip), tensor(DType::kInt64, {3}, {511, 1, 7}));
}

}  // namespace
}  // namespace runnel::test
