// Shape rules, and gradients against finite differences.
#include "fixes/segment/reference.h"

namespace runnel::test {
namespace {

Tensor doubles(const Dims& shape, const std::vector<double>& values) { return tensor(DType::kDouble, shape, values); }

Tensor gradient_of(const char* op, const std::vector<Tensor>& inputs, int wanted) {
  TestGraph graph;
  std::vector<Value> values;
  for (const Tensor& input : inputs) values.push_back(graph.constant(input));
  return graph.fetch(graph.gradients({graph.op(op, values)}, {values[wanted]})[0]);
}

TEST(SegmentShapes, FollowFromWhatIsKnown) {
  const StaticInput ids(Dims{-1}, DType::kInt32);
  const StaticInput count(Dims{}, DType::kInt32);
  const StaticInput data(Dims{6, 2, -1});
  EXPECT_EQ(static_shape("SegmentSum", {data, ids}), "[?,2,?]");
  EXPECT_EQ(static_shape("SegmentSum", {data, ints({6}, {0, 0, 1, 1, 3, 3})}), "[4,2,?]");
  EXPECT_EQ(static_shape("UnsortedSegmentMax", {data, {Dims{6, 2}, DType::kInt32}, scalar_int(9)}), "[9,?]");
  EXPECT_EQ(static_shape("SparseSegmentMeanWithNumSegments", {data, ids, ids, scalar_int(3)}), "[3,2,?]");
  EXPECT_EQ(static_shape("SparseSegmentMeanGradV2", {data, ids, ids, scalar_int(3)}), "[?,2,?]");
  EXPECT_EQ(static_shape("DenseBincount", {{Dims{5, 7}, DType::kInt32}, count, floats({0}, {})}), "[5,?]");
  EXPECT_EQ(static_shape("ScatterNd", {{Dims{6, 1}, DType::kInt32}, data, ints({3}, {8, 2, 3})}), "[8,2,3]");
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"updates must have shape"}, [&] {
    static_shape("ScatterNd", {{Dims{6, 2}, DType::kInt32}, data, ints({3}, {8, 2, 3})});
  }));
}

TEST(SegmentGradients, OfDenseReductionsMatchFiniteDifferences) {
  Random random(1);
  const Tensor sorted = ints({5}, {0, 0, 0, 2, 2});
  const Tensor unsorted = tensor(DType::kInt64, {5}, {1, -3, 0, 1, 1});
  for (const DType dtype : {DType::kDouble, DType::kComplex128}) {
    const Tensor data = random.tensor(dtype, {5, 2}, 0.5, 1.5);
    EXPECT_TRUE(op_gradients_match("SegmentMean", {data, sorted}));
    for (const std::string name : {"Sum", "Prod", "Min", "Max"}) {
      if (is_complex(dtype) && name.starts_with("M")) continue;
      SCOPED_TRACE(cat(name, " of ", dtype));
      EXPECT_TRUE(op_gradients_match("Segment" + name, {data, sorted}));
      EXPECT_TRUE(op_gradients_match("Segment" + name + "V2", {data, ints({5}, {0, 0, 0, 1, 1}), scalar_int(2)}));
      EXPECT_TRUE(op_gradients_match("UnsortedSegment" + name, {data, unsorted, scalar_int(2)}));
    }
  }
}

TEST(SegmentGradients, OfSparseReductionsMatchFiniteDifferences) {
  Random random(2);
  const Tensor data = random.tensor(DType::kDouble, {4, 2});
  const Tensor indices = ints({5}, {3, 0, 3, 3, 1});
  const Tensor ids = ints({5}, {0, 0, 2, 2, 2});
  for (const std::string op : {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}) {
    EXPECT_TRUE(op_gradients_match(op, {data, indices, ids}, {}, 3)) << op;
    for (const char* suffix : {"WithNumSegments", "Grad", "GradV2"}) {
      EXPECT_TRUE(op_gradients_match(op + suffix, {data, indices, ids, scalar_int(5)})) << op << suffix;
    }
  }
}

TEST(SegmentGradients, OfScattersMatchFiniteDifferences) {
  Random random(3);
  const Tensor start = random.tensor(DType::kDouble, {2, 2, 2});
  const Tensor indices = ints({2, 2, 2}, {1, 0, 0, 1, 1, 0, 1, 0});
  const Tensor updates = random.tensor(DType::kDouble, {2, 2, 2});
  EXPECT_TRUE(op_gradients_match("ScatterNd", {indices, updates, ints({3}, {2, 2, 2})}));
  for (const char* op : {"TensorScatterAdd", "TensorScatterSub", "TensorScatterMin", "TensorScatterMax",
                         "TensorScatterUpdate", "ScatterNdNonAliasingAdd"}) {
    EXPECT_TRUE(op_gradients_match(op, {start, indices, updates})) << op;
  }
}

TEST(SegmentGradients, OfBinWeightsMatchFiniteDifferences) {
  Random random(4);
  const std::vector inputs{ints({2, 3}, {1, 1, 9, 0, 3, 2}), scalar_int(3), random.tensor(DType::kDouble, {2, 3})};
  EXPECT_TRUE(op_gradients_match("Bincount", inputs));
  EXPECT_TRUE(op_gradients_match("DenseBincount", inputs));
  EXPECT_EQ(gradient_of("Bincount", {inputs[0], inputs[1], doubles({0}, {})}, 2), doubles({0}, {}));
}

TEST(SegmentGradients, HandleZerosInProductsAndShareTies) {
  const Tensor ids = ints({6}, {0, 0, 0, 1, 1, 1});
  EXPECT_EQ(numbers(gradient_of("SegmentProd", {doubles({6}, {2, 0, 3, 0, 0, 5}), ids}, 0)),
            std::vector<double>({0, 6, 0, 0, 0, 0}));
  EXPECT_EQ(gradient_of("UnsortedSegmentMax", {doubles({6}, {2, 1, 2, 0, 7, 5}), ids, scalar_int(3)}, 0),
            doubles({6}, {0.5, 0, 0.5, 0, 1, 0}));
  EXPECT_EQ(gradient_of("TensorScatterMin", {doubles({2}, {1, 4}), ints({2, 1}, {0, 1}), doubles({2}, {1, 3})}, 2),
            doubles({2}, {0.5, 1}));
}

}  // namespace
}  // namespace runnel::test
