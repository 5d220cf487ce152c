// Scatters reduce duplicates in the segment order, let the last assignment win, and check before they write.
#include "fixes/segment/reference.h"

namespace runnel::test {
namespace {

struct Case {
  const char* name;
  Reduction reduction;
  Finish finish = Finish::kCombine;
};
constexpr Case kReducingCases[] = {{"Add", Reduction::kSum},
                                   {"Sub", Reduction::kSum, Finish::kSubtract},
                                   {"Mul", Reduction::kProduct},
                                   {"Min", Reduction::kMinimum},
                                   {"Max", Reduction::kMaximum}};

// A resource variable, or an old-style one for the ops that take a reference.
class Target {
 public:
  Target(const std::string& device, std::string op, const Tensor& initial) : graph_(device), op_(std::move(op)) {
    if (op_.starts_with("Resource")) {
      variable_ = graph_.variable(initial);
      value_ = graph_.read(variable_);
      return;
    }
    variable_ = graph_.op("VariableV2", {}, {{"dtype", initial.dtype()}, {"shape", PartialShape(initial.shape())}});
    value_ = variable_;
    graph_.execute(graph_.node("Assign", {variable_, graph_.constant(initial)}));
  }

  Target& scatter(const Tensor& indices, const Tensor& updates) {
    const Value fed_indices = graph_.placeholder(indices.dtype());
    const Value fed_updates = graph_.placeholder(updates.dtype());
    graph_.execute(graph_.node(op_, {variable_, fed_indices, fed_updates}),
                   {{fed_indices, indices}, {fed_updates, updates}});
    return *this;
  }
  Tensor value() { return graph_.fetch(value_); }

 private:
  TestGraph graph_;
  std::string op_;
  Value variable_;
  Value value_;
};

Tensor column_of(const Dims& indices) { return Tensor::from_ints(indices).reshaped({indices.size(), 1}); }

using Scatter = DeviceTest;
RUNNEL_ON_EACH_DEVICE(Scatter);

TEST_P(Scatter, DuplicatesAreReducedInTheSegmentOrder) {
  Random random(1);
  const Dims indices = shuffled(random, sorted_ids({0, 300, 1, 0, 129, 5}));
  for (const Case& op : kReducingCases) {
    for (const DType dtype : dtypes_for(op.reduction)) {
      SCOPED_TRACE(cat(op.name, " of ", dtype));
      const int64_t width = dtype == DType::kInt32 ? 1 : 12;
      const Tensor start = values_for(op.reduction, random, dtype, {7, width});
      const Tensor updates = values_for(op.reduction, random, dtype, {indices.size(), width});
      const Tensor wanted = reference_reduce(op.reduction, op.finish, updates, indices, start);
      for (const char* form : {"ResourceScatter", "Scatter"}) {
        EXPECT_EQ(Target(device(), cat(form, op.name), start).scatter(Tensor::from_ints(indices), updates).value(),
                  wanted);
        if (op.reduction == Reduction::kProduct) continue;
        EXPECT_EQ(Target(device(), cat(form, "Nd", op.name), start).scatter(column_of(indices), updates).value(),
                  wanted);
      }
      if (op.reduction == Reduction::kProduct) continue;
      EXPECT_EQ(run(cat("TensorScatter", op.name), {start, column_of(indices), updates}), wanted);
    }
  }
}

TEST_P(Scatter, FewUpdatesToALargeTargetFollowTheSameOrder) {
  Random random(2);
  Dims rows = shuffled(random, sorted_ids({17000, 1, 128, 129, 2}));
  Dims coordinates;
  for (int64_t& row : rows) {
    row = row * 19997 + 11;
    coordinates.append({row / 400, row % 400});
  }
  const Tensor indices = Tensor::from_ints(coordinates, DType::kInt64).reshaped({rows.size(), 2});
  for (const int64_t width : {1, 3}) {
    const Tensor start = random.tensor(DType::kFloat, {80000, width});
    const Tensor updates = random.tensor(DType::kFloat, {rows.size(), width});
    const Dims shape{200, 400, width};
    const auto sum_onto = [&](const Tensor& base) {
      return reference_reduce(Reduction::kSum, Finish::kCombine, updates, rows, base).reshaped(shape);
    };
    EXPECT_TRUE(identical(run("TensorScatterAdd", {start.reshaped(shape), indices, updates}), sum_onto(start)));
    EXPECT_TRUE(identical(run("ScatterNd", {indices, updates, Tensor::from_ints(shape, DType::kInt64)}),
                          sum_onto(Tensor::zeros(DType::kFloat, start.shape()))));
  }
}

TEST_P(Scatter, TheLastAssignmentWins) {
  Random random(3);
  const Dims indices = shuffled(random, sorted_ids({2500, 1, 40, 500}));
  Dims winners = Dims::filled(4, 0);
  for (int i = 0; i < indices.size(); ++i) winners[indices[i]] = i;
  for (const DType dtype : {DType::kUint8, DType::kHalf, DType::kFloat, DType::kInt64, DType::kComplex128}) {
    for (const int64_t width : {1, 19}) {
      SCOPED_TRACE(cat(dtype, ", width ", width));
      const Tensor start = Tensor::zeros(dtype, {4, width});
      const Tensor updates = random.tensor(dtype, {indices.size(), width}, 0, 100);
      const Tensor wanted = rows_at(updates, winners);
      EXPECT_EQ(run("TensorScatterUpdate", {start, column_of(indices), updates}), wanted);
      for (const char* op : {"ResourceScatterUpdate", "ScatterUpdate"}) {
        EXPECT_EQ(Target(device(), op, start).scatter(Tensor::from_ints(indices), updates).value(), wanted);
      }
      for (const char* op : {"ResourceScatterNdUpdate", "ScatterNdUpdate"}) {
        EXPECT_EQ(Target(device(), op, start).scatter(column_of(indices), updates).value(), wanted);
      }
    }
  }
}

TEST_P(Scatter, UpdatesDivideInTurn) {
  const auto divide = [&](const Tensor& start, const Tensor& updates) {
    return Target(device(), "ResourceScatterDiv", start).scatter(ints({3}, {2, 0, 2}), updates).value();
  };
  // The divisors' product would overflow.
  EXPECT_EQ(divide(floats({3}, {1, 5, 0x1p120}), floats({3}, {0x1p100, 4, 0x1p100})), floats({3}, {0.25, 5, 0x1p-80}));
  EXPECT_EQ(divide(ints({3}, {INT32_MIN, 5, -47}), ints({3}, {2, -1, 5})), ints({3}, {INT32_MIN, 5, -4}));
  const auto complexes = [](const std::vector<double>& parts) { return tensor(DType::kComplex64, {3}, parts); };
  EXPECT_EQ(divide(complexes({-5, 10, 5, 5, 8, 4}), complexes({2, 0, 1, 2, 0, 2})), complexes({3, 4, 5, 5, 1, -2}));
}

TEST_P(Scatter, AScalarStandsForEveryUpdate) {
  const std::pair<const char*, std::vector<double>> cases[] = {{"Update", {2, 2, 3, 4, 2, 2}},
                                                               {"Add", {3, 4, 3, 4, 9, 10}},
                                                               {"Mul", {2, 4, 3, 4, 20, 24}},
                                                               {"Div", {0.5, 1, 3, 4, 1.25, 1.5}}};
  for (const auto& [name, wanted] : cases) {
    Target target(device(), cat("ResourceScatter", name), floats({3, 2}, {1, 2, 3, 4, 5, 6}));
    EXPECT_EQ(target.scatter(ints({1, 3}, {2, 0, 2}), floats({}, {2})).value(), floats({3, 2}, wanted)) << name;
  }
}

TEST_P(Scatter, BadInputLeavesTheVariableUntouched) {
  const Tensor start = ints({3}, {10, 20, 30});
  const Tensor updates = ints({3}, {2, 0, 5});
  const auto refuses = [&](const std::string& op, const Tensor& indices, const Tensor& given,
                           std::string_view fragment) {
    Target target(device(), op, start);
    EXPECT_TRUE(fails_with(Code::kInvalidArgument, {fragment}, [&] { target.scatter(indices, given); })) << op;
    EXPECT_EQ(target.value(), start) << op;
  };
  for (const char* name : {"Update", "Add", "Sub", "Mul", "Div", "Min", "Max"}) {
    refuses(cat("ResourceScatter", name), ints({3}, {0, 1, 3}), updates, "indices[2] = 3");
    refuses(cat("Scatter", name), ints({3}, {0, -1, 3}), updates, "indices[1] = -1");
  }
  refuses("ResourceScatterNdAdd", ints({3, 1}, {0, 1, 3}), updates, "indices[2] = 3");
  refuses("ResourceScatterDiv", ints({3}, {0, 1, 2}), updates, "division by zero");
  refuses("ResourceScatterAdd", ints({2}, {0, 1}), updates, "updates must have shape [2]");
  refuses("ResourceScatterAdd", ints({1}, {0}), floats({1}, {1}), "float");
}

TEST_P(Scatter, CoordinatesAreCheckedOneByOneOrIgnored) {
  const std::vector inputs{ints({3, 2}, {0, 1, 0, 2, 1, 1}), floats({3}, {1, 2, 4}), ints({2}, {2, 2})};
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"indices[1, 1] = 2"}, [&] { run("ScatterNd", inputs); }));
  const Attrs ignore{{"bad_indices_policy", "IGNORE"}};
  EXPECT_EQ(run("ScatterNd", inputs, ignore), floats({2, 2}, {0, 1, 0, 4}));
  EXPECT_EQ(run("TensorScatterUpdate", {floats({2, 2}, {9, 9, 9, 9}), inputs[0], inputs[1]}, ignore),
            floats({2, 2}, {9, 1, 9, 4}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"bad_indices_policy"}, [&] {
    run("ScatterNd", inputs, {{"bad_indices_policy", "maybe"}});
  }));
}

TEST_P(Scatter, TakesEmptyTensorsAndIndicesWithoutCoordinates) {
  const Tensor start = floats({2}, {1, 2});
  EXPECT_EQ(run("TensorScatterAdd", {start, ints({0, 1}, {}), floats({0}, {})}), start);
  EXPECT_EQ(run("TensorScatterAdd", {start, ints({2, 0}, {}), floats({2, 2}, {10, 20, 100, 200})}),
            floats({2}, {111, 222}));
  EXPECT_EQ(run("ScatterNd", {ints({0, 1}, {}), floats({0}, {}), ints({1}, {2})}), floats({2}, {0, 0}));
  EXPECT_EQ(run("ScatterNd", {ints({1, 1}, {1}), floats({1, 0}, {}), ints({2}, {2, 0})}), floats({2, 0}, {}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"indices[0] = 0"}, [&] {
    run("ScatterNd", {ints({1, 1}, {0}), floats({1}, {1}), ints({1}, {0})});
  }));
}

TEST(ScatterOnCpu, MovesStringsAndCombinesBools) {
  const Tensor indices = ints({3, 1}, {2, 0, 2});
  const std::string long_text(40, 'x');
  const Tensor texts = strings({3}, {"a", "b", long_text});
  EXPECT_EQ(run_op("TensorScatterUpdate", {strings({3}, {long_text, "q", "r"}), indices, texts})[0],
            strings({3}, {"b", "q", long_text}));
  EXPECT_EQ(run_op("ScatterNd", {indices, texts, ints({1}, {3})})[0], strings({3}, {"b", "", "a" + long_text}));
  Target target(kCpu, "ResourceScatterUpdate", strings({1, 2}, {"p", "q"}));
  EXPECT_EQ(target.scatter(ints({1}, {0}), strings({}, {long_text})).value(), strings({1, 2}, {long_text, long_text}));
  EXPECT_EQ(run_op("ScatterNd", {indices, tensor(DType::kBool, {3}, {1, 0, 1}), ints({1}, {3})})[0],
            tensor(DType::kBool, {3}, {0, 0, 1}));
}

}  // namespace
}  // namespace runnel::test
