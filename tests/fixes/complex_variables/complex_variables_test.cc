// Complex variables on each device. In TensorFlow, AssignAddVariableOp after Conj crashed on the GPU, because the
// complex types were missing from a list that was kept by hand.
#include "support/op_test.h"

namespace runnel::test {
namespace {

enum class Kind { kResource, kReference };

// A variable of either kind, and the names of its ops.
class TestVariable {
 public:
  TestVariable(TestGraph& graph, Kind kind, const Tensor& initial) : graph_(graph), kind_(kind) {
    if (kind == Kind::kResource) {
      variable_ = graph.variable(initial);
    } else {
      variable_ = graph.op("VariableV2", {}, {{"dtype", initial.dtype()}, {"shape", PartialShape(initial.shape())}});
      apply("AssignVariableOp", "Assign", {graph.constant(initial)});
    }
  }

  const Value& input() const { return variable_; }
  Tensor value() const { return graph_.fetch(kind_ == Kind::kResource ? graph_.read(variable_) : variable_); }

  void apply(const char* resource_op, const char* reference_op, std::vector<Value> operands) const {
    operands.insert(operands.begin(), variable_);
    graph_.execute(graph_.node(kind_ == Kind::kResource ? resource_op : reference_op, operands));
  }

 private:
  TestGraph& graph_;
  Kind kind_;
  Value variable_;
};

class ComplexVariables : public DeviceTest {
 protected:
  // Each complex dtype, in each kind of variable. It starts as {1 + 2i, 3 - 4i, -5 + 6i}.
  template <class Body>
  void for_each_variable(Body body) {
    for (const DType dtype : {DType::kComplex64, DType::kComplex128}) {
      for (const Kind kind : {Kind::kResource, Kind::kReference}) {
        SCOPED_TRACE(cat(dtype, kind == Kind::kResource ? " resource" : " reference"));
        dtype_ = dtype;
        TestGraph graph(device());
        body(graph, TestVariable(graph, kind, complexes({1, 2, 3, -4, -5, 6})));
      }
    }
  }

  Tensor complexes(const std::vector<double>& parts) const { return tensor(dtype_, {std::ssize(parts) / 2}, parts); }

 private:
  DType dtype_ = DType::kInvalid;
};
RUNNEL_ON_EACH_DEVICE(ComplexVariables);

TEST_P(ComplexVariables, AreAssigned) {
  for_each_variable([&](TestGraph& graph, const TestVariable& variable) {
    EXPECT_EQ(variable.value(), complexes({1, 2, 3, -4, -5, 6}));
    variable.apply("AssignVariableOp", "Assign", {graph.constant(complexes({9, 8, 7, 6, 5, 4}))});
    EXPECT_EQ(variable.value(), complexes({9, 8, 7, 6, 5, 4}));
  });
}

TEST_P(ComplexVariables, AreAddedToAndSubtractedFrom) {
  for_each_variable([&](TestGraph& graph, const TestVariable& variable) {
    variable.apply("AssignAddVariableOp", "AssignAdd", {graph.constant(complexes({10, 20, 30, 40, 50, 60}))});
    EXPECT_EQ(variable.value(), complexes({11, 22, 33, 36, 45, 66}));
    variable.apply("AssignSubVariableOp", "AssignSub", {graph.constant(complexes({1, -1, 2, -2, 3, -3}))});
    EXPECT_EQ(variable.value(), complexes({10, 23, 31, 38, 42, 69}));
  });
}

TEST_P(ComplexVariables, TakeAssignAddAfterConj) {
  for_each_variable([&](TestGraph& graph, const TestVariable& variable) {
    // Through a variable, so that Conj runs on the device and is not folded.
    const Value other = graph.read(graph.variable(complexes({1, 2, 3, 4, 5, 7})));
    variable.apply("AssignAddVariableOp", "AssignAdd", {graph.op("Conj", {other})});
    EXPECT_EQ(variable.value(), complexes({2, 0, 6, -8, 0, -1}));
    EXPECT_EQ(graph.fetch(other), complexes({1, 2, 3, 4, 5, 7}));
  });
}

TEST_P(ComplexVariables, AreGatheredFrom) {
  for_each_variable([&](TestGraph& graph, const TestVariable& variable) {
    const Tensor expected = complexes({-5, 6, 1, 2, -5, 6});
    const bool is_resource = variable.input().dtype() == DType::kResource;
    const Attrs attrs = is_resource ? Attrs{{"dtype", expected.dtype()}} : Attrs{};
    const Value rows = graph.ints({2, 0, 2});
    const Value points = graph.constant(ints({3, 1}, {2, 0, 2}));
    EXPECT_EQ(graph.fetch(graph.op(is_resource ? "ResourceGather" : "Gather", {variable.input(), rows}, attrs)),
              expected);
    EXPECT_EQ(graph.fetch(graph.op(is_resource ? "ResourceGatherNd" : "GatherNd", {variable.input(), points}, attrs)),
              expected);
  });
}

TEST_P(ComplexVariables, AreScatteredInto) {
  for_each_variable([&](TestGraph& graph, const TestVariable& variable) {
    const std::vector<Value> operands = {graph.ints({2, 0, 2}), graph.constant(complexes({1, 1, 2, -2, 0, 3}))};
    variable.apply("ResourceScatterAdd", "ScatterAdd", operands);
    EXPECT_EQ(variable.value(), complexes({3, 0, 3, -4, -4, 10}));
    variable.apply("ResourceScatterSub", "ScatterSub", operands);
    EXPECT_EQ(variable.value(), complexes({1, 2, 3, -4, -5, 6}));
    variable.apply("ResourceScatterUpdate", "ScatterUpdate", operands);
    EXPECT_EQ(variable.value(), complexes({2, -2, 3, -4, 0, 3}));
  });
}

TEST_P(ComplexVariables, DescendAGradientAtAComplexRate) {
  for_each_variable([&](TestGraph& graph, const TestVariable& variable) {
    const Value rate = graph.constant(complexes({0.5, 2}).reshaped({}));
    const Value grad = graph.constant(complexes({2, 0, 0, 2, 2, -2}));
    variable.apply("ResourceApplyGradientDescent", "ApplyGradientDescent", {rate, grad});
    EXPECT_EQ(variable.value(), complexes({0, -2, 7, -5, -10, 3}));
  });
}

TEST_P(ComplexVariables, KeepTheirValueWhenAnUpdateDoesNotFit) {
  TestGraph graph(device());
  const Tensor initial = tensor(DType::kComplex64, {2}, {1, 2, 3, 4});
  const Value handle = graph.variable(initial);
  const auto add = [&](const Tensor& update) {
    const Value fed = graph.placeholder(update.dtype());
    graph.execute(graph.node("AssignAddVariableOp", {handle, fed}), {{fed, update}});
  };
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"complex64", "complex128"}, [&] {
    add(tensor(DType::kComplex128, {2}, {1, 1, 1, 1}));
  }));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"[2]", "[1]"}, [&] { add(tensor(DType::kComplex64, {1}, {1, 1})); }));
  EXPECT_EQ(graph.fetch(graph.read(handle)), initial);
}

}  // namespace
}  // namespace runnel::test
