// Ops that generate, look up, search and sort, and those of sparse and ragged tensors.
#include <algorithm>
#include <limits>
#include <numeric>

#include "array/helpers.h"

namespace runnel::test {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Tensor real(float value) { return Tensor::scalar(value); }
Tensor bools(const std::vector<double>& values) { return tensor(DType::kBool, {std::ssize(values)}, values); }

using Indexing = ArrayTest;
RUNNEL_ON_EACH_DEVICE(Indexing);

TEST_P(Indexing, RangeStopsBeforeItsLimit) {
  EXPECT_EQ(run("Range", {number(7), number(0), number(-3)}), list({7, 4, 1}));
  EXPECT_EQ(run("Range", {real(0), real(1), real(0.25)}), floats({4}, {0, 0.25, 0.5, 0.75}));
  const auto wide = [](int64_t value) { return Tensor::scalar(value); };
  EXPECT_EQ(run("Range", {wide(-INT64_MAX), wide(INT64_MAX), wide(INT64_MAX)}), longs({-INT64_MAX, 0}));
  EXPECT_TRUE(refuses("Range", {number(0), number(1), number(0)}, "delta"));
  EXPECT_TRUE(refuses("Range", {number(2), number(1), number(1)}, "never reaches"));
  EXPECT_TRUE(refuses("Range", {real(0), real(kNan), real(1)}, "too long"));
  EXPECT_EQ(run("LinSpace", {real(1), real(2), number(3)}), floats({3}, {1, 1.5, 2}));
  EXPECT_EQ(run("LinSpace", {real(1), real(2), number(1)}), floats({1}, {1}));
}

TEST_P(Indexing, OneHotLeavesIndicesOutOfRangeOff) {
  const Tensors inputs = {list({2, -1, 0, 3}), number(3), real(5), real(1)};
  EXPECT_EQ(run("OneHot", inputs), floats({4, 3}, {1, 1, 5, 1, 1, 1, 5, 1, 1, 1, 1, 1}));
  EXPECT_EQ(run("OneHot", inputs, {{"axis", 0}}), floats({3, 4}, {1, 1, 5, 1, 1, 1, 1, 1, 5, 1, 1, 1}));
}

TEST_P(Indexing, BitcastSplitsAndJoinsElements) {
  const Tensor bytes = tensor(DType::kUint8, {1, 4}, {0, 0, 0x80, 0x3f});
  EXPECT_EQ(run("Bitcast", {floats({1}, {1})}, {{"type", DType::kUint8}}), bytes);
  EXPECT_EQ(run("Bitcast", {bytes}, {{"type", DType::kFloat}}), floats({1}, {1}));
  EXPECT_TRUE(refuses("Bitcast", {bytes}, "must be 8", {{"type", DType::kDouble}}));
}

TEST(Gather, NamesABadIndex) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(refuses("Gather", {x, ints({2, 1}, {0, 2})}, "indices[1,0] = 2 is not in [0, 2)"));
  EXPECT_TRUE(refuses("GatherV2", {x, number(-1), number(1)}, "indices = -1"));
  EXPECT_TRUE(refuses("GatherV2", {x, counting({3, 1}), number(1)}, "batch axes", {{"batch_dims", 1}}));
  EXPECT_TRUE(refuses("GatherNd", {x, pairs({1, 2, 0, 3})}, "indices[1] = [0,3]"));
  EXPECT_EQ(run("GatherNd", {x, pairs({1, 2, 0, 3})}, {{"bad_indices_policy", "IGNORE"}}), list({5, 0}));
  EXPECT_EQ(run("GatherNd", {x, ints({1, 0}, {})}), counting({1, 2, 3}));
}

TEST(Gather, ReadsAVariableOfTheRightDtype) {
  TestGraph graph;
  const Value handle = graph.variable(floats({3, 1}, {4, 5, 6}));
  const Value rows = graph.op("ResourceGather", {handle, graph.ints({2, 0, 2})}, {{"dtype", DType::kFloat}});
  EXPECT_EQ(rows.shape(), PartialShape(Dims{3, 1}));
  EXPECT_EQ(graph.fetch(rows), floats({3, 1}, {6, 4, 6}));
  EXPECT_EQ(graph.fetch(graph.gradients({rows}, {handle})[0]), floats({3, 1}, {1, 0, 2}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"float", "double"}, [&] {
    graph.fetch(graph.op("ResourceGatherNd", {handle, graph.ints({0})}, {{"dtype", DType::kDouble}}));
  }));
}

TEST_P(Indexing, DynamicStitchUndoesAPartitionAndLetsTheLastRowWin) {
  const Tensors parts = run_all("DynamicPartition", {counting({3, 2}), list({2, 0, 2})}, {{"num_partitions", 3}});
  EXPECT_EQ(parts, (Tensors{ints({1, 2}, {2, 3}), ints({0, 2}, {}), ints({2, 2}, {0, 1, 4, 5})}));
  EXPECT_EQ(run("DynamicStitch", {list({1}), list({0, 2}), parts[0], parts[2]}), counting({3, 2}));
  EXPECT_EQ(run("DynamicStitch", {list({2, 0}), number(2), list({7, 8}), number(9)}), list({8, 0, 9}));
  EXPECT_EQ(run("DynamicStitch", {Tensor::zeros(DType::kInt32, {5000}), counting({5000})}), list({4999}));
  EXPECT_TRUE(refuses("DynamicPartition", {list({1}), list({2})}, "partition 2", {{"num_partitions", 2}}));
  EXPECT_TRUE(refuses("DynamicStitch", {list({-1}), list({2})}, "negative"));
}

TEST_P(Indexing, WhereListsNonzeroElementsInOrder) {
  EXPECT_EQ(run("Where", {floats({2, 2}, {-0.0, kNan, 3, 0})}), pairs({0, 1, 1, 0}, DType::kInt64));
  const Tensor many = Random(1).tensor(DType::kInt8, {3000, 101}, 0, 2);
  Dims expected;
  for (int i = 0; i < many.size(); ++i) {
    if (many.data<int8_t>()[i] != 0) expected.append({i / 101, i % 101});
  }
  EXPECT_EQ(run("Where", {many}), pairs(expected, DType::kInt64));
}

TEST(UnravelIndex, GivesARowForEachAxis) {
  EXPECT_EQ(run("UnravelIndex", {list({5, 1}), list({2, 3})}), pairs({1, 0, 2, 1}));
  EXPECT_TRUE(refuses("UnravelIndex", {number(6), list({2, 3})}, "out of bounds"));
}

TEST(Unique, ComparesAsEqualityDoes) {
  EXPECT_EQ(run_op("UniqueWithCounts", {floats({6}, {0, kNan, 2, -0.0, kNan, 2})}),
            (Tensors{floats({4}, {0, kNan, 2, kNan}), list({0, 1, 2, 0, 3, 2}), list({2, 1, 2, 1})}));
  EXPECT_EQ(run("Unique", {longs({INT64_MAX, INT64_MAX})}), longs({INT64_MAX}));
  EXPECT_EQ(run_op("UniqueV2", {strings({2, 3}, {"a", "a", "a", "b", "c", "b"}), list({-1})}),
            (Tensors{strings({2, 2}, {"a", "a", "b", "c"}), list({0, 1, 0})}));
  EXPECT_EQ(run_op("ListDiff", {list({4, 1, 4, 3}), list({3, 9, 1})}), (Tensors{list({4, 4}), list({0, 2})}));
}

TEST_P(Indexing, SortedSearchPlacesTiesOnEitherSide) {
  const Tensors inputs = {floats({2, 3}, {-1, 0, 0, 1, 2, 3}), floats({2, 2}, {-0.0, -5, 2, 9})};
  EXPECT_EQ(run("LowerBound", inputs), pairs({1, 0, 1, 3}));
  EXPECT_EQ(run("UpperBound", inputs), pairs({3, 0, 2, 3}));
}

TEST(Bucketize, PutsABoundaryInTheBucketAbove) {
  const auto between = [](std::vector<float> boundaries) { return Attrs{{"boundaries", std::move(boundaries)}}; };
  EXPECT_EQ(run("Bucketize", {list({-1, 0, 5, 99})}, between({0, 10})), list({0, 1, 1, 2}));
  EXPECT_TRUE(refuses("Bucketize", {list({1})}, "sorted", between({2, 1})));
}

TEST_P(Indexing, TopKMatchesAStableSort) {
  for (const auto& [dtype, length] :
       {std::pair{DType::kFloat, 700}, {DType::kInt8, 4200}, {DType::kBfloat16, 700}, {DType::kDouble, 50}}) {
    const Tensor x = Random(2).tensor(dtype, {5, length}, -50, 50);
    const std::vector<double> values = numbers(x);
    for (const int k : {0, 1, 40, length}) {
      std::vector<double> largest, columns;
      for (auto row = values.begin(); row != values.end(); row += length) {
        std::vector<int> order(length);
        std::iota(order.begin(), order.end(), 0);
        std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return row[a] > row[b]; });
        columns.insert(columns.end(), order.begin(), order.begin() + k);
        for (int i = 0; i < k; ++i) largest.push_back(row[order[i]]);
      }
      EXPECT_EQ(run_all("TopKV2", {x, number(k)}), (Tensors{tensor(dtype, {5, k}, largest), ints({5, k}, columns)}));
    }
  }
  EXPECT_EQ(run_all("TopK", {floats({3}, {1, kNan, 2})}, {{"k", 2}})[1], list({1, 2}));
  EXPECT_TRUE(refuses("TopKV2", {counting({40000}), number(1)}, "39999 does not fit", {{"index_type", DType::kInt16}}));
  EXPECT_TRUE(refuses("TopKV2", {list({1, 2}), number(3)}, "k must be"));
  EXPECT_EQ(run("InTopKV2", {floats({4, 2}, {1, 1, 1, 2, 5, kNan, 1, 2}), list({1, 0, 0, 2}), number(1)}),
            bools({1, 0, 0, 0}));
}

TEST_P(Indexing, DiagonalsPackBandsWithEitherAlignment) {
  const Tensor x = counting({3, 4});
  const Tensor k = list({-1, 2});
  const Tensor packed = run("MatrixDiagPartV3", {x, k, number(-1)});
  EXPECT_EQ(packed, ints({4, 3}, {-1, 2, 7, 1, 6, 11, 0, 5, 10, 4, 9, -1}));
  EXPECT_EQ(run("MatrixDiagPartV3", {x, k, number(-1)}, {{"align", "LEFT_RIGHT"}}),
            ints({4, 3}, {2, 7, -1, 1, 6, 11, 0, 5, 10, -1, 4, 9}));
  const Tensor band = ints({3, 4}, {0, 1, 2, 0, 4, 5, 6, 7, 0, 9, 10, 11});
  EXPECT_EQ(run("MatrixDiagV3", {packed, k, number(3), number(4), number(0)}), band);
  EXPECT_EQ(run("MatrixSetDiagV3", {Tensor::zeros(DType::kInt32, {3, 4}), packed, k}), band);
  EXPECT_EQ(run("MatrixBandPart", {x, number(1), number(2)}), band);
  EXPECT_EQ(run("MatrixDiag", {ints({1, 2}, {7, 8})}), ints({1, 2, 2}, {7, 0, 0, 8}));
  EXPECT_EQ(run("DiagPart", {run("Diag", {x})}), x);
  EXPECT_TRUE(refuses("MatrixDiagPartV2", {x, number(4), number(0)}, "no diagonal 4"));
  EXPECT_TRUE(refuses("MatrixDiagV3", {packed, k, number(2), number(4), number(0)}, "do not have length"));
  EXPECT_TRUE(refuses("MatrixSetDiag", {x, list({1, 2})}, "must have shape [3]"));
}

TEST_P(Indexing, ExtractImagePatchesPadsWithZeros) {
  const Attrs attrs = {
      {"ksizes", Dims{1, 2, 2, 1}}, {"strides", Dims{1, 2, 2, 1}}, {"rates", Dims{1, 1, 1, 1}}, {"padding", "SAME"}};
  EXPECT_EQ(run("ExtractImagePatches", {counting({2, 2, 3, 1})}, attrs),
            ints({2, 1, 2, 4}, {0, 1, 3, 4, 2, 0, 5, 0, 6, 7, 9, 10, 8, 0, 11, 0}));
}

Tensor places(const Dims& values) { return pairs(values, DType::kInt64); }

TEST_P(Indexing, SparseToDenseChecksItsIndicesOrLetsTheLastValueWin) {
  const Tensor shape = longs({2, 2});
  const Tensor values = floats({3}, {1, 2, 3});
  const Tensor repeated = places({0, 1, 1, 0, 1, 0});
  EXPECT_EQ(run("SparseToDense", {places({0, 1, 1, 0}), shape, real(5), real(9)}), floats({2, 2}, {9, 5, 5, 9}));
  EXPECT_EQ(run("SparseToDense", {repeated, shape, values, real(9)}, {{"validate_indices", false}}),
            floats({2, 2}, {9, 1, 3, 9}));
  EXPECT_TRUE(refuses("SparseToDense", {repeated, shape, values, real(9)}, "indices[2] = [1,0] is repeated"));
  EXPECT_TRUE(refuses("SparseToDense", {places({1, 0, 0, 1}), shape, real(5), real(9)}, "out of order"));
  EXPECT_TRUE(refuses("SparseToDense", {places({0, 2}), shape, real(5), real(9)}, "out of bounds for shape [2,2]"));
}

TEST(Sparse, ConvertsAndReorders) {
  const Tensor unsorted = places({2, 1, 0, 1, 2, 0});
  const Tensor values = strings({3}, {"a", "b", "c"});
  const Tensor filler = Tensor::from_string("-");
  const Tensor shape = longs({4, 2});
  EXPECT_EQ(run("SparseToDense", {unsorted, shape, values, filler}, {{"validate_indices", false}}),
            strings({4, 2}, {"-", "b", "-", "-", "c", "a", "-", "-"}));
  EXPECT_EQ(run_op("SparseReorder", {unsorted, values, shape}),
            (Tensors{places({0, 1, 2, 0, 2, 1}), strings({3}, {"b", "c", "a"})}));
  EXPECT_EQ(run_op("SparseReshape", {unsorted, shape, longs({-1, 4})}),
            (Tensors{places({1, 1, 0, 1, 1, 0}), longs({2, 4})}));
  EXPECT_EQ(run_op("SparseFillEmptyRows", {unsorted, values, shape, filler}),
            (Tensors{places({0, 1, 1, 0, 2, 1, 2, 0, 3, 0}), strings({5}, {"b", "-", "a", "c", "-"}),
                     bools({0, 1, 0, 1}), longs({2, 0, 3})}));
  EXPECT_TRUE(refuses("SparseToDense", {unsorted, shape, values, filler}, "out of order"));
  EXPECT_TRUE(refuses("SparseToDense", {unsorted, longs({2, 2}), values, filler}, "out of bounds"));
  EXPECT_TRUE(refuses("SparseReshape", {unsorted, shape, longs({3, -1})}, "cannot reshape"));
  EXPECT_TRUE(refuses("SparseFillEmptyRows", {unsorted, values, longs({2, 2}), filler}, "row 2"));
}

TEST(Sparse, MultipliesAsItsDenseFormDoes) {
  Random random(3);
  const Tensor indices = places({0, 0, 0, 3, 2, 1, 2, 2, 2, 3});
  for (const DType dtype : {DType::kFloat, DType::kComplex128}) {
    const Tensor values = random.tensor(dtype, {5});
    const Tensor dense = run("SparseToDense", {indices, longs({3, 4}), values, Tensor::zeros(dtype, {})});
    for (const int flags : {0, 1, 2, 3}) {
      const bool adjoint_a = (flags & 1) != 0;
      const bool adjoint_b = (flags & 2) != 0;
      const int64_t inner = adjoint_a ? 3 : 4;
      const Tensor b = random.tensor(dtype, adjoint_b ? Dims{37, inner} : Dims{inner, 37});
      EXPECT_TRUE(near(run("SparseTensorDenseMatMul", {indices, values, longs({3, 4}), b},
                           {{"adjoint_a", adjoint_a}, {"adjoint_b", adjoint_b}}),
                       run("BatchMatMulV2", {dense, b}, {{"adj_x", adjoint_a}, {"adj_y", adjoint_b}})));
    }
  }
  EXPECT_TRUE(
      refuses("SparseTensorDenseMatMul", {indices, counting({5}), longs({3, 3}), counting({3, 1})}, "out of bounds"));
}

// [[[0, 1], []], [], [[2], [3, 4, 5]]]
class Ragged : public ::testing::Test {
 protected:
  Tensor outer = longs({0, 2, 2, 4});
  Tensor inner = longs({0, 2, 2, 3, 6});
  Tensor values = counting({6});
};

TEST_F(Ragged, BecomesDenseOrSparse) {
  const auto by = [](std::vector<std::string> types) { return Attrs{{"row_partition_types", std::move(types)}}; };
  const Tensor dense = ints({3, 2, 2}, {0, 1, 9, 9, 9, 9, 9, 9, 2, 9, 3, 4});
  const Tensor shape = list({-1, -1, 2});
  EXPECT_EQ(run("RaggedTensorToTensor", {shape, values, number(9), outer, inner}, by({"ROW_SPLITS", "ROW_SPLITS"})),
            dense);
  EXPECT_EQ(run("RaggedTensorToTensor",
                {shape, values, number(9), Tensor::scalar(int64_t{3}), longs({0, 0, 2, 2}), longs({0, 0, 2, 3, 3, 3})},
                by({"FIRST_DIM_SIZE", "VALUE_ROWIDS", "VALUE_ROWIDS"})),
            dense);
  EXPECT_EQ(
      run("RaggedTensorToTensor", {number(-1), counting({1, 2}), list({8, 9}), longs({0, 0, 1})}, by({"ROW_SPLITS"})),
      ints({2, 1, 2}, {8, 9, 0, 1}));
  EXPECT_EQ(run_op("RaggedTensorToSparse", {outer, inner, values}),
            (Tensors{longs({0, 0, 0, 0, 0, 1, 2, 0, 0, 2, 1, 0, 2, 1, 1, 2, 1, 2}).reshaped({6, 3}), values,
                     longs({3, 2, 3})}));
  EXPECT_TRUE(refuses("RaggedTensorToSparse", {longs({0, 7}), values}, "only 6"));
  EXPECT_TRUE(
      refuses("RaggedTensorToTensor", {number(-1), values, number(0), longs({0, 3, 2})}, "sorted", by({"ROW_SPLITS"})));
}

TEST_F(Ragged, IsGeneratedAndGathered) {
  EXPECT_EQ(run_op("RaggedRange", {list({0, 5, 2}), number(4), number(2)}),
            (Tensors{longs({0, 2, 2, 3}), list({0, 2, 2})}));
  const auto gather = [&](const Tensor& indices, int rank) {
    return run_op("RaggedGather", {outer, inner, values, indices}, {{"OUTPUT_RAGGED_RANK", rank}});
  };
  EXPECT_EQ(gather(number(2), 1), (Tensors{longs({0, 1, 4}), list({2, 3, 4, 5})}));
  EXPECT_EQ(gather(ints({1, 2}, {1, 0}), 3),
            (Tensors{longs({0, 2}), longs({0, 0, 2}), longs({0, 2, 2}), list({0, 1})}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"index 3"}, [&] { gather(list({3}), 2); }));
}

TEST_F(Ragged, SurvivesEncodingAsVariants) {
  for (const bool is_batched : {false, true}) {
    TestGraph graph;
    const Value encoded =
        graph.op("RaggedTensorToVariant", {graph.constant(outer), graph.constant(inner), graph.constant(values)},
                 {{"batched_input", is_batched}});
    const auto decode = [&](const Value& variants, int rank, DType dtype = DType::kInt32) {
      return graph.run(graph.op_outputs("RaggedTensorFromVariant", {variants},
                                        {{"input_ragged_rank", -1}, {"output_ragged_rank", rank}, {"Tvalues", dtype}}));
    };
    EXPECT_EQ(decode(encoded, 2), (Tensors{outer, inner, values}));
    EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"int32", "float"}, [&] { decode(encoded, 2, DType::kFloat); }));
    if (!is_batched) continue;
    EXPECT_EQ(decode(graph.reshape(encoded, graph.ints({3, 1})), 3),
              (Tensors{longs({0, 1, 2, 3}), outer, inner, values}));
  }
}

}  // namespace
}  // namespace runnel::test
