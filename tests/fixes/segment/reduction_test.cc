// Segment reductions give exactly the documented order's bits, on every device and with any number of threads.
#include <cmath>
#include <limits>

#include "fixes/segment/reference.h"

namespace runnel::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Case {
  const char* name;
  Reduction reduction;
  Finish finish = Finish::kStore;
};
constexpr Case kSum{"Sum", Reduction::kSum};
constexpr Case kMean{"Mean", Reduction::kSum, Finish::kMean};
constexpr Case kSqrtN{"SqrtN", Reduction::kSum, Finish::kSqrtN};
constexpr Case kProd{"Prod", Reduction::kProduct};
constexpr Case kMin{"Min", Reduction::kMinimum};
constexpr Case kMax{"Max", Reduction::kMaximum};

// On both sides of each chunk boundary, with long segments next to each other.
Dims boundary_sizes() { return {1, 127, 128, 129, 130, 3, 255, 256, 257, 2, 385, 5}; }

Tensor expected(const Case& op, const Tensor& data, const Dims& ids, int64_t count) {
  return reference_reduce(op.reduction, op.finish, data, ids, Tensor::zeros(data.dtype(), {count, data.dim(1)}));
}

using SegmentReduction = DeviceTest;
RUNNEL_ON_EACH_DEVICE(SegmentReduction);

TEST_P(SegmentReduction, SortedAndUnsortedFollowTheOrderForEveryDType) {
  Random random(1);
  const Dims sorted = sorted_ids(boundary_sizes());
  const Dims unsorted = shuffled(random, sorted);
  const int64_t count = boundary_sizes().size();
  for (const Case& op : {kSum, kMean, kProd, kMin, kMax}) {
    for (const DType dtype : dtypes_for(op.reduction)) {
      for (const int64_t width : {1, 8}) {
        SCOPED_TRACE(cat(op.name, " of ", dtype, ", width ", width));
        const Tensor data = values_for(op.reduction, random, dtype, {sorted.size(), width});
        const DType id_dtype = random.between(0, 1) ? DType::kInt32 : DType::kInt64;
        EXPECT_EQ(run(cat("Segment", op.name), {data, Tensor::from_ints(sorted, id_dtype)}),
                  expected(op, data, sorted, count));
        if (op.finish == Finish::kMean) continue;
        EXPECT_EQ(
            run(cat("UnsortedSegment", op.name), {data, Tensor::from_ints(unsorted, id_dtype), scalar_int(count)}),
            expected(op, data, unsorted, count));
      }
    }
  }
}

TEST_P(SegmentReduction, EveryWidthFollowsTheOrder) {
  Random random(2);
  const Dims ids = shuffled(random, sorted_ids({7, 0, 131, 2}));
  for (const int64_t width : {2, 3, 5, 15, 16, 17, 36, 67, 2052}) {
    for (const Case& op : {kSum, kProd, kMin, kMax}) {
      SCOPED_TRACE(cat(op.name, ", width ", width));
      const Tensor data = values_for(op.reduction, random, DType::kFloat, {ids.size(), width});
      const Tensor result = run(cat("UnsortedSegment", op.name), {data, Tensor::from_ints(ids), scalar_int(4)});
      EXPECT_EQ(rows_at(result, {0, 2, 3}), rows_at(expected(op, data, ids, 4), {0, 2, 3}));
    }
  }
}

TEST_P(SegmentReduction, SegmentsOfThreeLevelsFollowTheOrder) {
  Random random(3);
  const Dims sorted = sorted_ids({3, 16384, 16385, 0, 16513, 33000, 200});
  const Dims unsorted = shuffled(random, sorted);
  for (const DType dtype : {DType::kFloat, DType::kBfloat16}) {
    for (const int64_t width : {1, 4}) {
      const Tensor data = random.tensor(dtype, {sorted.size(), width});
      EXPECT_EQ(run("SegmentMean", {data, Tensor::from_ints(sorted)}), expected(kMean, data, sorted, 7));
      EXPECT_EQ(run("UnsortedSegmentSum", {data, Tensor::from_ints(unsorted), scalar_int(7)}),
                expected(kSum, data, unsorted, 7));
    }
  }
}

TEST_P(SegmentReduction, LargeSkewedSumsRepeatExactly) {
  Random random(4);
  const bool is_gpu = device() == kGpu;
  const int64_t elements = is_gpu ? 1 << 22 : 1 << 18;
  for (const auto& [width, count] : {std::pair{1, 2}, {1, 1000}, {16, 5000}, {128, 300}}) {
    SCOPED_TRACE(cat("width ", width, ", ", count, " segments"));
    const Dims ids = skewed_ids(random, elements / width, count);
    const Tensor data = random.tensor(DType::kFloat, {ids.size(), width});
    const Tensor wanted = expected(kSum, data, ids, count);
    for (const int threads : is_gpu ? std::vector{1} : std::vector{1, 2, 7}) {
      TestGraph graph(device(), {.intra_op_threads = threads});
      const Value sum =
          graph.op("UnsortedSegmentSum",
                   {graph.read(graph.variable(data)), graph.constant(Tensor::from_ints(ids)), graph.scalar_int(count)});
      for (int repeat = 0; repeat < (is_gpu ? 100 : 2); ++repeat) {
        ASSERT_TRUE(identical(graph.fetch(sum), wanted)) << threads << " threads, repeat " << repeat;
      }
    }
  }
}

TEST_P(SegmentReduction, FewRowsReachTheirPlacesAmongManySegments) {
  Random random(5);
  const Dims ids{90001, 3, -1, 90001, 4100, 3, 90001, 0};
  const Tensor data = random.tensor(DType::kDouble, {ids.size(), 2});
  EXPECT_EQ(run("UnsortedSegmentSum", {data, Tensor::from_ints(ids), scalar_int(90002)}),
            expected(kSum, data, ids, 90002));
}

TEST_P(SegmentReduction, HalfTypesAccumulateInFloat) {
  for (const DType dtype : {DType::kHalf, DType::kBfloat16}) {
    const Tensor ids = Tensor::zeros(DType::kInt32, {4096});
    EXPECT_EQ(run("UnsortedSegmentSum", {filled(dtype, {4096}, 1), ids, scalar_int(1)}), filled(dtype, {1}, 4096));
    EXPECT_EQ(run("SegmentMean", {filled(dtype, {4096}, 1024), ids}), filled(dtype, {1}, 1024));
  }
}

TEST_P(SegmentReduction, EveryHalfValueIsWidenedExactly) {
  for (const DType dtype : {DType::kHalf, DType::kBfloat16}) {
    const Tensor data(dtype, {1, 1 << 16});
    for (int bits = 0; bits < data.size(); ++bits) data.data<uint16_t>()[bits] = static_cast<uint16_t>(bits);
    EXPECT_TRUE(identical(run("SegmentSum", {data, ints({1}, {0})}), expected(kSum, data, {0}, 1))) << cat(dtype);
  }
}

TEST_P(SegmentReduction, ExtremaPropagateNanAndKeepInfinities) {
  const Tensor ids = ints({6}, {0, 0, 1, 1, 2, 3});
  for (const DType dtype : kFloatDTypes) {
    const Tensor data = tensor(dtype, {6}, {kNan, 1, 1, -kNan, -kInfinity, kInfinity});
    const Tensor wanted = tensor(dtype, {4}, {kNan, kNan, -kInfinity, kInfinity});
    for (const char* name : {"Min", "Max"}) {
      EXPECT_EQ(run(cat("Segment", name), {data, ids}), wanted);
      EXPECT_EQ(run(cat("UnsortedSegment", name), {data, ids, scalar_int(4)}), wanted);
    }
  }
}

TEST_P(SegmentReduction, EmptySegmentsHaveTensorFlowsValues) {
  const Tensor ids = ints({1}, {1});
  const std::pair<DType, double> limits[] = {{DType::kFloat, std::numeric_limits<float>::max()},
                                             {DType::kDouble, std::numeric_limits<double>::max()},
                                             {DType::kHalf, 65504},
                                             {DType::kBfloat16, 0x1.fep127},
                                             {DType::kInt32, INT32_MAX}};
  for (const auto& [dtype, highest] : limits) {
    const Tensor data = tensor(dtype, {1}, {5});
    const double lowest = is_integer(dtype) ? -highest - 1 : -highest;
    const std::pair<const char*, double> fills[] = {{"Sum", 0}, {"Prod", 1}, {"Min", highest}, {"Max", lowest}};
    for (const auto& [name, fill] : fills) {
      const Tensor wanted = tensor(dtype, {3}, {fill, 5, fill});
      EXPECT_EQ(run(cat("UnsortedSegment", name), {data, ids, scalar_int(3)}), wanted);
      EXPECT_EQ(run(cat("Segment", name, "V2"), {data, ids, scalar_int(3)}), wanted);
      EXPECT_EQ(run(cat("Segment", name), {data, ids}), tensor(dtype, {2}, {fill == 1 ? 1.0 : 0.0, 5}));
    }
  }
}

TEST_P(SegmentReduction, TakesIdsOfAnyRankAndEmptyTensors) {
  const Tensor data = floats({2, 2}, {1, 2, 4, 8});
  EXPECT_EQ(run("UnsortedSegmentSum", {data, tensor(DType::kInt16, {2, 2}, {1, -7, 0, 1}), scalar_int(2)}),
            floats({2}, {4, 9}));
  EXPECT_EQ(run("UnsortedSegmentSum", {data, scalar_int(1), scalar_int(2)}),
            floats({2, 2, 2}, {0, 0, 0, 0, 1, 2, 4, 8}));
  EXPECT_EQ(run("UnsortedSegmentSum", {data, ints({2}, {-1, -1}), scalar_int(0)}), floats({0, 2}, {}));
  EXPECT_EQ(run("UnsortedSegmentProd", {floats({0}, {}), ints({0}, {}), scalar_int(2)}), floats({2}, {1, 1}));
  EXPECT_EQ(run("SegmentSum", {floats({0, 3}, {}), ints({0}, {})}), floats({0, 3}, {}));
  EXPECT_EQ(run("SegmentSum", {floats({2, 0}, {}), ints({2}, {0, 4})}), floats({5, 0}, {}));
  EXPECT_EQ(run("SparseSegmentMeanWithNumSegments", {data, ints({0}, {}), ints({0}, {}), scalar_int(1)}),
            floats({1, 2}, {0, 0}));
  EXPECT_EQ(run("SparseSegmentMeanGradV2", {data, ints({0}, {}), ints({0}, {}), scalar_int(3)}), floats({0, 2}, {}));
}

TEST_P(SegmentReduction, SparseReductionsAreThoseOfTheGatheredRows) {
  Random random(6);
  const Dims ids = sorted_ids({0, 4, 300, 0, 1});
  const Dims indices = skewed_ids(random, ids.size(), 40);
  for (const Case& op : {kSum, kMean, kSqrtN}) {
    for (const DType dtype : kFloatDTypes) {
      SCOPED_TRACE(cat(op.name, " of ", dtype));
      const Tensor data = random.tensor(dtype, {40, 12});
      std::vector inputs{data, Tensor::from_ints(indices), Tensor::from_ints(ids, DType::kInt64)};
      EXPECT_EQ(run(cat("SparseSegment", op.name), inputs), expected(op, rows_at(data, indices), ids, 5));
      inputs.push_back(scalar_int(7));
      EXPECT_EQ(run(cat("SparseSegment", op.name, "WithNumSegments"), inputs),
                expected(op, rows_at(data, indices), ids, 7));
    }
  }
}

TEST_P(SegmentReduction, ASumOfAGatherIsThatOfTheGatheredRows) {
  Random random(12);
  const Dims ids = skewed_ids(random, 3000, 9);
  Dims indices = skewed_ids(random, ids.size(), 40);
  const Tensor data = random.tensor(DType::kFloat, {40, 12});
  const auto sum = [&] {
    TestGraph graph(device());
    const Value fed = graph.placeholder(DType::kInt32);
    const Value rows = graph.op("GatherV2", {graph.constant(data), fed, graph.scalar_int(0)});
    return graph.fetch(
        graph.op("UnsortedSegmentSum", {rows, graph.constant(Tensor::from_ints(ids)), graph.scalar_int(11)}),
        {{fed, Tensor::from_ints(indices)}});
  };
  EXPECT_EQ(sum(), expected(kSum, rows_at(data, indices), ids, 11));
  indices[70] = 40;
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"indices[70] = 40"}, sum));
}

TEST_P(SegmentReduction, ASumOfAMaskedGatherTakesTheOtherOperandForBlankedRows) {
  TestGraph graph(device());
  const Value indices = graph.placeholder(DType::kInt32);
  const Value mask = graph.placeholder(DType::kBool);
  const Value rows =
      graph.op("GatherV2", {graph.constant(floats({2, 2}, {1, 2, 10, 20})), indices, graph.scalar_int(0)});
  const Value masked = graph.op("SelectV2", {mask, rows, graph.scalar(100, DType::kFloat)});
  const Value sums = graph.op("UnsortedSegmentSum", {masked, graph.ints({1, 0, 1, -1}), graph.scalar_int(2)});
  EXPECT_EQ(graph.fetch(sums, {{indices, ints({4}, {0, 1, 1, 0})}, {mask, tensor(DType::kBool, {4, 1}, {1, 1, 0, 1})}}),
            floats({2, 2}, {10, 20, 101, 102}));
}

TEST_P(SegmentReduction, SparseGradientsSumEachRowsShares) {
  Random random(7);
  const Dims ids = sorted_ids({16, 0, 256, 1, 4});  // sizes that divide exactly, and have exact roots
  const Dims used{2, 5, 6, 70};
  Dims indices = skewed_ids(random, ids.size(), 5);
  for (int64_t& index : indices) index = used[index];
  for (const Case& op : {kSum, kMean, kSqrtN}) {
    for (const DType dtype : {DType::kFloat, DType::kDouble, DType::kBfloat16}) {
      SCOPED_TRACE(cat(op.name, " of ", dtype));
      const Tensor gradient = random.tensor(dtype, {5, 4});
      std::vector<double> shares = numbers(rows_at(gradient, ids));
      for (size_t i = 0; i < shares.size() && op.finish != Finish::kStore; ++i) {
        const double size = Dims{16, 0, 256, 1, 4}[ids[i / 4]];
        shares[i] /= op.finish == Finish::kMean ? size : std::sqrt(size);
      }
      const Tensor dense = expected(kSum, tensor(dtype, {ids.size(), 4}, shares), indices, 72);
      const std::vector inputs{gradient, Tensor::from_ints(indices, DType::kInt64), Tensor::from_ints(ids),
                               scalar_int(72)};
      EXPECT_EQ(run(cat("SparseSegment", op.name, "Grad"), inputs), dense);
      EXPECT_EQ(run_all(cat("SparseSegment", op.name, "GradV2"), inputs),
                std::vector({rows_at(dense, used), Tensor::from_ints(used, DType::kInt64)}));
    }
  }
}

// As TensorFlow's Python builds them, from two sums.
TEST_P(SegmentReduction, UnsortedMeanAndSqrtNFollowTheOrder) {
  Random random(8);
  const Dims ids = shuffled(random, sorted_ids({900, 0, 3, 140}));
  const Tensor data = random.tensor(DType::kFloat, {ids.size(), 20});
  TestGraph graph(device());
  const Value fed = graph.placeholder(DType::kFloat);
  const auto sum = [&](const Value& rows) {
    return graph.op("UnsortedSegmentSum", {rows, graph.constant(Tensor::from_ints(ids)), graph.scalar_int(4)});
  };
  const Value sizes = graph.op("Maximum", {sum(graph.ones_like(fed)), graph.scalar(1, DType::kFloat)});
  EXPECT_EQ(graph.fetch(sum(fed) / sizes, {{fed, data}}), expected(kMean, data, ids, 4));
  EXPECT_EQ(graph.fetch(sum(fed) / graph.op("Sqrt", {sizes}), {{fed, data}}), expected(kSqrtN, data, ids, 4));
}

TEST_P(SegmentReduction, GradientsOfGathersFollowTheOrder) {
  Random random(9);
  const Dims indices = skewed_ids(random, 6000, 50);
  const Tensor table = random.tensor(DType::kFloat, {50, 16});
  const Tensor weights = random.tensor(DType::kFloat, {6000, 16});
  TestGraph graph(device());
  const Value fed = graph.placeholder(DType::kFloat);
  const Value chosen = graph.constant(Tensor::from_ints(indices));
  const Value handle = graph.variable(table);
  const Value plain = graph.constant(table);
  const std::pair<Value, Value> gathers[] = {
      {plain, graph.op("Gather", {plain, chosen})},
      {plain, graph.op("GatherV2", {plain, chosen, graph.scalar_int(0)})},
      {handle, graph.op("ResourceGather", {handle, chosen}, {{"dtype", DType::kFloat}})}};
  for (const auto& [source, gathered] : gathers) {
    EXPECT_EQ(graph.fetch(graph.gradients({gathered * fed}, {source})[0], {{fed, weights}}),
              expected(kSum, weights, indices, 50))
        << gathered.node->op;
  }
}

TEST_P(SegmentReduction, BincountCountsOrSumsWeights) {
  Random random(10);
  const Tensor values = ints({2, 3}, {1, 1, 9, 0, 2, 2});
  const Tensor none = floats({0}, {});
  EXPECT_EQ(run("Bincount", {values, scalar_int(4), none}), floats({4}, {1, 2, 2, 0}));
  EXPECT_EQ(run("Bincount", {values, scalar_int(0), none}), none);
  EXPECT_EQ(run("DenseBincount", {values, scalar_int(3), ints({0}, {})}), ints({2, 3}, {0, 2, 0, 1, 0, 2}));
  EXPECT_EQ(run("DenseBincount", {values, scalar_int(3), none}, {{"binary_output", true}}),
            floats({2, 3}, {0, 1, 0, 1, 0, 1}));
  EXPECT_EQ(run("DenseBincount", {values, scalar_int(2), floats({2, 3}, {1, 2, 4, 8, 16, 32})}),
            floats({2, 2}, {0, 3, 8, 0}));

  const Dims many = skewed_ids(random, 40000, 30);
  for (const DType dtype : {DType::kFloat, DType::kDouble}) {
    const Tensor weights = random.tensor(dtype, {many.size(), 1});
    EXPECT_EQ(run("Bincount", {Tensor::from_ints(many), scalar_int(30), weights.reshaped({many.size()})}),
              expected(kSum, weights, many, 30).reshaped({30}));
  }
}

TEST_P(SegmentReduction, BadInputIsAStatusThatNamesIt) {
  const Tensor data = floats({3}, {1, 2, 3});
  const Tensor good = ints({3}, {0, 0, 1});
  const auto refuses = [&](const char* op, const std::vector<Tensor>& inputs, std::string_view fragment) {
    return fails_with(Code::kInvalidArgument, {fragment}, [&] { run(op, inputs); });
  };
  EXPECT_TRUE(refuses("UnsortedSegmentSum", {data, ints({3}, {0, 7, 2}), scalar_int(2)}, "segment_ids[1] = 7"));
  EXPECT_TRUE(refuses("UnsortedSegmentMax", {data, tensor(DType::kInt64, {3}, {0, 0, 0x1p32}), scalar_int(2)},
                      "segment_ids[2] = 4294967296"));
  EXPECT_TRUE(refuses("UnsortedSegmentSum", {data, good, scalar_int(0)}, "segment_ids[0] = 0"));
  EXPECT_TRUE(refuses("UnsortedSegmentSum", {data, good, scalar_int(-1)}, "must not be negative"));
  EXPECT_TRUE(refuses("UnsortedSegmentSum", {data, ints({2}, {0, 0}), scalar_int(1)}, "must start with"));
  EXPECT_TRUE(refuses("SegmentSum", {data, ints({3}, {1, 0, 1})}, "segment_ids[1] = 0"));
  EXPECT_TRUE(refuses("SegmentSum", {data, ints({3}, {0, 900000, 1})}, "segment_ids[1] = 900000"));
  EXPECT_TRUE(refuses("SegmentMax", {data, ints({3}, {-1, 0, 1})}, "segment_ids[0] = -1"));
  EXPECT_TRUE(refuses("SegmentMax", {data, ints({3}, {-3, -3, -2})}, "must not be negative"));
  EXPECT_TRUE(refuses("SparseSegmentSum", {data, ints({3}, {0, 3, -1}), good}, "indices[1] = 3"));
  EXPECT_TRUE(refuses("SparseSegmentSumWithNumSegments", {data, good, good, scalar_int(1)}, "segment_ids[2] = 1"));
  EXPECT_TRUE(
      refuses("SparseSegmentMeanGrad", {data, good, ints({3}, {0, 1, 3}), scalar_int(2)}, "segment_ids[2] = 3"));
  EXPECT_TRUE(refuses("SparseSegmentMeanGradV2", {data, good, good, scalar_int(1)}, "indices[2] = 1"));
  EXPECT_TRUE(refuses("Bincount", {ints({3}, {0, -4, 1}), scalar_int(2), data}, "element 1 is -4"));
  EXPECT_TRUE(refuses("Bincount", {good, scalar_int(2), floats({2}, {1, 2})}, "weights"));
}

TEST(SegmentReductionOnCpu, NarrowAndUnsignedIntegersFollowTheOrder) {
  Random random(11);
  const Dims ids = sorted_ids({2, 140, 1});
  for (const DType dtype :
       {DType::kInt8, DType::kInt16, DType::kUint8, DType::kUint16, DType::kUint32, DType::kUint64}) {
    for (const Case& op : {kSum, kProd, kMin, kMax}) {
      const Tensor data = values_for(op.reduction, random, dtype, {ids.size(), 5});
      EXPECT_EQ(run_op(cat("Segment", op.name), {data, Tensor::from_ints(ids)})[0], expected(op, data, ids, 3))
          << cat(op.name, " of ", dtype);
    }
  }
}

}  // namespace
}  // namespace runnel::test
