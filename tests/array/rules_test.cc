// Static shapes and gradients of the array, sparse and ragged ops.
#include "array/helpers.h"

namespace runnel::test {
namespace {

TEST(StaticShapes, FollowArithmeticOnPartlyKnownShapes) {
  TestGraph graph;
  const Value x = graph.placeholder(DType::kFloat, Dims{kUnknownDim, 4, 6});
  const Value shape = graph.shape_of(x);
  const auto as_shape = [&](const Value& sizes) { return cat(graph.zeros(sizes, DType::kFloat).shape()); };
  EXPECT_EQ(
      cat(graph.reshape(x, graph.op("Pack", {graph.element(shape, 0), graph.element(shape, -1), graph.scalar_int(4)}))
              .shape()),
      "[?,6,4]");
  EXPECT_EQ(as_shape(graph.concat({graph.tail(shape, 1), graph.head(shape, 1)})), "[4,6,?]");
  EXPECT_EQ(as_shape(graph.op("Slice", {shape, graph.ints({1}), graph.ints({-1})})), "[4,6]");
  EXPECT_EQ(as_shape(graph.op("Gather", {shape, graph.ints({2, 0})})), "[6,?]");
  EXPECT_EQ(as_shape(graph.op_outputs("Split", {graph.scalar_int(0), shape}, {{"num_split", 3}})[2]), "[6]");
  const Value four = graph.op_outputs("Unpack", {shape}, {{"num", 3}})[1];
  EXPECT_EQ(as_shape(graph.op("Range", {graph.scalar_int(1), four, graph.scalar_int(1)})), "[1,2,3]");
  EXPECT_EQ(as_shape(graph.op("Fill", {graph.ints({2}), four})), "[4,4]");
  const Value paddings = graph.op("Pack", {shape, graph.ints({0, 0, 1})}, {{"axis", 1}});
  EXPECT_EQ(cat(graph.op("Pad", {x, paddings}).shape()), "[?,8,13]");
}

TEST(StaticShapes, KeepWhatUnknownParametersCannotChange) {
  const PartialShape x = Dims{kUnknownDim, 4, 6};
  const auto unknown = [](const Dims& shape) { return StaticInput(PartialShape(shape), DType::kInt32); };
  EXPECT_EQ(static_shape("ConcatV2", {x, PartialShape(Dims{3, 1, kUnknownDim}), number(1)}), "[3,5,6]");
  EXPECT_EQ(static_shape("ConcatV2", {x, PartialShape(), unknown({})}), "[?,?,?]");
  EXPECT_EQ(static_shape("Slice", {x, unknown({3}), list({2, -1, 3})}), "[2,?,3]");
  EXPECT_EQ(static_shape("StridedSlice", {x, unknown({2}), unknown({2}), list({1, 2})},
                         {{"shrink_axis_mask", 1}, {"begin_mask", 2}, {"end_mask", 2}}),
            "[2,6]");
  EXPECT_EQ(static_shape("Transpose", {PartialShape(), unknown({2})}), "[?,?]");
  EXPECT_EQ(static_shape("GatherV2", {x, unknown({5, 7}), number(1)}, {{"batch_dims", 1}}), "[5,7,6]");
  EXPECT_EQ(static_shape("SpaceToBatchND", {PartialShape(Dims{2, 4, 6}), list({3}), unknown({1, 2})}), "[6,?,6]");
  EXPECT_EQ(static_shape("BroadcastTo", {x, unknown({4})}), "[?,?,4,6]");
  EXPECT_EQ(static_shape("TopKV2", {x, number(2)}, {}, 1), "[?,4,2]");
  EXPECT_EQ(static_shape("MatrixDiagPartV3", {x, list({0, 3}), floats({}, {0})}), "[?,4,4]");
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"incompatible"}, [&] {
    static_shape("Pack", {x, PartialShape(Dims{1, 4, 5})});
  }));
}

class ArrayGradients : public ::testing::TestWithParam<DType> {
 protected:
  Tensor any(const Dims& shape) { return random_.tensor(GetParam(), shape); }

  // Squaring the output makes the second order pass through the gradient's own gradient.
  static ::testing::AssertionResult match(std::string_view op, const Tensors& inputs, const Attrs& attrs = {},
                                          int output = 0) {
    const auto squared = [&](Scope& scope, const std::vector<Value>& arguments) {
      const Value y = scope.op_outputs(op, arguments, attrs)[output];
      return y * y;
    };
    return gradients_match(squared, inputs) << " for " << op;
  }

 private:
  Random random_{4};
};

INSTANTIATE_TEST_SUITE_P(, ArrayGradients, ::testing::Values(DType::kDouble, DType::kComplex128),
                         [](const auto& info) { return std::string(dtype_name(info.param)); });

TEST_P(ArrayGradients, OfJoiningAndSlicing) {
  EXPECT_TRUE(match("ConcatV2", {any({2, 1}), any({2, 3}), number(-1)}));
  EXPECT_TRUE(match("Concat", {number(0), any({1, 2}), any({0, 2})}));
  EXPECT_TRUE(match("Pack", {any({2}), any({2})}, {{"axis", -1}}));
  EXPECT_TRUE(match("Unpack", {any({2, 3})}, {{"axis", 1}, {"num", 3}}, 1));
  EXPECT_TRUE(match("Split", {number(1), any({2, 4})}, {{"num_split", 2}}, 1));
  EXPECT_TRUE(match("SplitV", {any({3}), list({3}), number(0)}, {{"num_split", 1}}));
  EXPECT_TRUE(match("Slice", {any({3, 3}), longs({1, 0}), longs({-1, 2})}));
  EXPECT_TRUE(
      match("StridedSlice", {any({3, 4}), list({1, 3}), list({0, 0}), list({1, -2})}, {{"shrink_axis_mask", 1}}));
  EXPECT_TRUE(match("TensorStridedSliceUpdate", {any({3, 2}), list({0}), list({3}), list({2}), any({2})}));
  EXPECT_TRUE(match("PadV2", {any({2, 2}), pairs({1, 0, 0, 2}), any({})}));
  EXPECT_TRUE(match("MirrorPad", {any({3, 3}), pairs({2, 1, 0, 2})}, {{"mode", "REFLECT"}}));
  EXPECT_TRUE(match("MirrorPad", {any({2, 2}), pairs({2, 1, 1, 2})}, {{"mode", "SYMMETRIC"}}));
}

TEST_P(ArrayGradients, OfRearranging) {
  EXPECT_TRUE(match("ConjugateTranspose", {any({2, 3, 2}), list({1, -1, 0})}));
  EXPECT_TRUE(match("Reverse", {any({2, 3}), tensor(DType::kBool, {2}, {0, 1})}));
  EXPECT_TRUE(match("ReverseSequence", {any({3, 2}), list({2, 3})}, {{"seq_dim", 0}, {"batch_dim", 1}}));
  EXPECT_TRUE(match("Roll", {any({5}), number(2), number(0)}));
  EXPECT_TRUE(match("Tile", {any({2, 2}), longs({3, 2})}));
  EXPECT_TRUE(match("BroadcastTo", {any({2, 1}), list({2, 2, 3})}));
  EXPECT_TRUE(match("Fill", {list({2, 3}), any({})}));
  EXPECT_TRUE(match("OneHot", {list({1, 5}), number(3), any({}), any({})}));
  EXPECT_TRUE(match("SpaceToBatch", {any({1, 3, 2, 1}), pairs({1, 0, 0, 0})}, {{"block_size", 2}}));
  EXPECT_TRUE(match("BatchToSpaceND", {any({4, 3}), list({2}), pairs({1, 2})}));
  EXPECT_TRUE(match("DepthToSpace", {any({1, 4, 1, 2})}, {{"block_size", 2}, {"data_format", "NCHW"}}));
  EXPECT_TRUE(match(
      "ExtractImagePatches", {any({2, 3, 3, 2})},
      {{"ksizes", Dims{1, 2, 2, 1}}, {"strides", Dims{1, 1, 2, 1}}, {"rates", Dims{1, 2, 1, 1}}, {"padding", "SAME"}}));
}

TEST_P(ArrayGradients, OfGathering) {
  EXPECT_TRUE(match("Gather", {any({3, 2}), pairs({2, 0, 2, 2})}));
  EXPECT_TRUE(match("GatherV2", {any({2, 3, 2}), number(1), number(-2)}));
  EXPECT_TRUE(match("GatherV2", {any({2, 2, 3}), pairs({2, 2, 0, 1}), number(2)}, {{"batch_dims", -1}}));
  EXPECT_TRUE(match("GatherNd", {any({2, 2, 2}), pairs({1, 0, 1, 0, 0, 1}, DType::kInt16)}));
  EXPECT_TRUE(match("DynamicPartition", {any({2, 2, 2}), pairs({1, 0, 1, 1})}, {{"num_partitions", 3}}, 1));
  EXPECT_TRUE(match("DynamicStitch", {list({3, 0}), number(1), any({2, 2}), any({2})}));
  if (GetParam() != DType::kDouble) return;
  EXPECT_TRUE(match("TopKV2", {any({2, 2, 4}), number(2)}));
}

TEST_P(ArrayGradients, OfDiagonals) {
  EXPECT_TRUE(match("Diag", {any({2, 1})}));
  EXPECT_TRUE(match("MatrixDiag", {any({2, 2})}));
  EXPECT_TRUE(match("MatrixDiagV3", {any({2, 2}), list({0, 1}), number(3), number(2), any({})}));
  EXPECT_TRUE(match("MatrixDiagPartV2", {any({3, 2}), list({-2, 0}), any({})}));
  EXPECT_TRUE(match("MatrixSetDiagV3", {any({2, 3}), any({2, 2}), list({1, 2})}, {{"align", "RIGHT_RIGHT"}}));
  EXPECT_TRUE(match("MatrixBandPart", {any({3, 3}), number(0), number(1)}));
}

TEST_P(ArrayGradients, OfSparseTensors) {
  const Tensor indices = pairs({2, 1, 0, 1, 2, 0}, DType::kInt64);
  const Tensor shape = longs({3, 2});
  EXPECT_TRUE(match("SparseToDense", {indices, shape, any({3}), any({})}, {{"validate_indices", false}}));
  EXPECT_TRUE(match("SparseToDense", {list({0, 2}), list({4}), any({}), any({})}));
  EXPECT_TRUE(match("SparseReorder", {indices, any({3}), shape}, {}, 1));
  EXPECT_TRUE(match("SparseFillEmptyRows", {indices, any({3}), shape, any({})}, {}, 1));
  EXPECT_TRUE(match("SparseTensorDenseMatMul", {indices, any({3}), shape, any({2, 2})}));
  EXPECT_TRUE(match("SparseTensorDenseMatMul", {indices, any({3}), shape, any({2, 3})},
                    {{"adjoint_a", true}, {"adjoint_b", true}}));
}

TEST_P(ArrayGradients, OfRaggedTensors) {
  const Tensor splits = longs({0, 2, 2, 3});
  EXPECT_TRUE(match("RaggedGather", {splits, any({3, 2}), list({0, 1, 0})}, {{"OUTPUT_RAGGED_RANK", 1}}, 1));
  EXPECT_TRUE(match("RaggedTensorToSparse", {splits, any({3, 2})}, {}, 1));
  EXPECT_TRUE(match("RaggedTensorToTensor", {list({-1, 1, -1}), any({3, 2}), any({2}), splits},
                    {{"row_partition_types", std::vector<std::string>{"ROW_SPLITS"}}}));
  const auto through_variants = [](Scope& scope, const std::vector<Value>& arguments) {
    const Value encoded = scope.op("RaggedTensorToVariant", arguments, {{"batched_input", true}});
    const Attrs attrs = {{"input_ragged_rank", 0}, {"output_ragged_rank", 1}, {"Tvalues", arguments[1].dtype()}};
    const Value values = scope.op_outputs("RaggedTensorFromVariant", {encoded}, attrs)[1];
    return values * values;
  };
  EXPECT_TRUE(gradients_match(through_variants, {splits, any({3, 2})}, 1));
}

TEST(ArrayGradient, TakesAxesThatAreKnownOnlyAtRunTime) {
  TestGraph graph;
  const Value a = graph.placeholder(DType::kFloat);
  const Value b = graph.placeholder(DType::kFloat);
  const Value axis = graph.placeholder(DType::kInt32);
  const Value order = graph.placeholder(DType::kInt32);
  const Value joined = graph.op("Transpose", {graph.op("ConcatV2", {a, b, axis}), order});
  const Value weighted =
      graph.op("GatherV2", {joined, graph.ints({0, 0}), axis}) * graph.constant(floats({3, 1}, {1, 2, 3}));
  const TestGraph::Feeds feeds = {
      {a, floats({2, 1}, {0, 0})}, {b, floats({2, 2}, {0, 0, 0, 0})}, {axis, number(-1)}, {order, list({-1, 0})}};
  EXPECT_EQ(graph.run(graph.gradients({weighted}, {a, b}), feeds),
            (Tensors{floats({2, 1}, {2, 0}), floats({2, 2}, {4, 6, 0, 0})}));
}

}  // namespace
}  // namespace runnel::test
