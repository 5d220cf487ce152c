#include <thread>

#include "graph/function.h"
#include "graph/function_builder.h"
#include "graph/graph.h"
#include "runtime/device.h"
#include "support/op_test.h"

namespace runnel::test {
namespace {

constexpr DType kFloat = DType::kFloat;

using CopyOnWrite = DeviceTest;
RUNNEL_ON_EACH_DEVICE(CopyOnWrite);

Value blank_variable(Scope& scope, DType dtype, const char* name = "") {
  return scope.op("VarHandleOp", {}, {{"dtype", dtype}, {"shape", PartialShape()}, {"shared_name", name}});
}

Node* add_one(Scope& scope, const Value& variable) {
  return scope.node("AssignAddVariableOp", {variable, scope.constant(floats({2}, {1, 1}))});
}

TEST_P(CopyOnWrite, OneValueInitialisesTwoVariables) {
  for (const bool is_computed : {false, true}) {
    TestGraph g(device());
    const Value start = is_computed ? -g.read(g.variable(floats({2}, {-1, -2}))) : g.constant(floats({2}, {1, 2}));
    const Value a = blank_variable(g, kFloat);
    const Value b = blank_variable(g, kFloat);
    g.run({}, {}, {g.node("AssignVariableOp", {a, start}), g.node("AssignVariableOp", {b, start})});
    g.execute(add_one(g, a));
    EXPECT_EQ(g.run({g.read(a), g.read(b), start}),
              (std::vector{floats({2}, {2, 3}), floats({2}, {1, 2}), floats({2}, {1, 2})}));
  }
}

TEST_P(CopyOnWrite, AssignmentSharesAndASoleOwnerWritesInPlace) {
  TestGraph g(device(), {.optimize = false});  // an optimised plan may hold a small variable's value
  const Tensor start = floats({2}, {1, 2});
  const Value variable = g.variable(start);
  EXPECT_EQ(g.fetch(g.read(variable)).raw(), start.raw());
  g.set_device(kCpu);  // a fetch from a GPU is a copy, which would hide the address
  Node* update = add_one(g, variable);
  g.execute(update);
  const void* own = g.fetch(g.read(variable)).raw();
  EXPECT_NE(own, start.raw());
  g.execute(update);
  EXPECT_EQ(g.fetch(g.read(variable)).raw(), own);
}

TEST_P(CopyOnWrite, AReadNeverChangesAfterwards) {
  TestGraph g(device());
  const Value variable = g.variable(floats({2}, {0, 1}));
  g.execute(add_one(g, variable));
  const Value before = g.read(variable);
  Node* update = add_one(g, variable);
  g.graph().add_control_input(update, before.node);
  const Value after = g.read(variable);
  const std::vector<Tensor> first = g.run({before, after}, {}, {update});
  g.execute(update);
  EXPECT_EQ(first, (std::vector{floats({2}, {1, 2}), floats({2}, {2, 3})}));
}

TEST_P(CopyOnWrite, TheCallersTensorsAndTheVariableNeverAffectEachOther) {
  TestGraph g(device());
  const Value variable = blank_variable(g, kFloat);
  const Value input = g.placeholder(kFloat);
  const Tensor fed = hand_over(floats({2}, {1, 2}));
  g.execute(g.node("AssignVariableOp", {variable, input}), {{input, fed}});
  fed.data<float>()[0] = 50;
  const Tensor fetched = hand_over(g.fetch(g.read(variable)));
  fetched.data<float>()[1] = 60;
  g.execute(add_one(g, variable));
  EXPECT_EQ(g.fetch(g.read(variable)), floats({2}, {2, 3}));
  EXPECT_EQ(fed, floats({2}, {50, 2}));
  EXPECT_EQ(fetched, floats({2}, {1, 60}));
}

TEST_P(CopyOnWrite, TheFirstAssignmentCreatesTheVariable) {
  TestGraph g(device());
  const Value variable = blank_variable(g, kFloat, "weights");
  const Value exists = g.op("VarIsInitializedOp", {variable});
  EXPECT_EQ(g.fetch(exists), Tensor::scalar(false));
  EXPECT_TRUE(fails_with(Code::kFailedPrecondition, {"weights"}, [&] { g.fetch(g.read(variable)); }));
  EXPECT_TRUE(fails_with(Code::kFailedPrecondition, {"weights"}, [&] { g.execute(add_one(g, variable)); }));
  g.execute(g.node("AssignVariableOp", {variable, g.scalar(4, kFloat)}));
  EXPECT_EQ(g.run({exists, g.read(variable)}), (std::vector{Tensor::scalar(true), floats({}, {4})}));
}

TEST_P(CopyOnWrite, AWrongDtypeIsRefusedByNameAndTheValueStays) {
  TestGraph g(device());
  const Value variable = blank_variable(g, kFloat, "shared");
  const Value alias = blank_variable(g, DType::kInt32, "shared");
  const Value integers = g.constant(ints({2}, {7, 8}));
  g.execute(g.node("AssignVariableOp", {variable, g.constant(floats({2}, {1, 2}))}));
  const auto refused = [&](const char* op, const Value& handle, const Attrs& attrs) {
    return fails_with(Code::kInvalidArgument, {"float", "int32"}, [&] {
      g.execute(g.node(op, {handle, integers}, attrs));
    });
  };
  EXPECT_TRUE(refused("AssignVariableOp", variable, {{"dtype", kFloat}}));
  EXPECT_TRUE(refused("AssignVariableOp", variable, {}));
  EXPECT_TRUE(refused("AssignVariableOp", alias, {}));
  EXPECT_TRUE(refused("AssignAddVariableOp", alias, {}));
  EXPECT_EQ(g.fetch(g.read(variable)), floats({2}, {1, 2}));
}

TEST_P(CopyOnWrite, ConcurrentUpdatesLoseNothingAndReadsAreWhole) {
  constexpr int kThreads = 8;
  constexpr int kUpdates = 200;
  TestGraph g(device());
  const Value variable = g.variable(floats({2}, {0, 0}));
  const Value read = g.read(variable);
  Node* update = add_one(g, variable);
  std::vector<std::thread> threads;
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&] {
      for (int round = 0; round < kUpdates; ++round) {
        const std::vector<double> seen = numbers(g.run({read}, {}, {update})[0]);
        ASSERT_EQ(seen[0], seen[1]);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(g.fetch(read), floats({2}, {kThreads * kUpdates, kThreads * kUpdates}));
}

TEST_P(CopyOnWrite, AFunctionMarkedForXlaSimplyRuns) {
  TestGraph g(device());
  const Value variable = g.variable(floats({2}, {1, 2}));
  const FunctionRef bump = define_function(g.graph().library(), "bump", parameters_like({&variable, 1}),
                                           [](Scope& s, const std::vector<Value>& in) {
                                             add_one(s, in[0]);
                                             return std::vector<Value>();
                                           });
  g.execute(g.node("StatefulPartitionedCall", {variable},
                   {{"f", bump}, {"Tout", AttrValue::empty_list()}, {"_XlaMustCompile", true}}));
  EXPECT_EQ(g.fetch(g.read(variable)), floats({2}, {2, 3}));
}

// Without a card the device is missing; with one, it has no kernel for strings.
TEST(Placement, ADeviceThatCannotRunAnOpIsAStatusUnlessPlacementIsSoft) {
  for (const char* device : {kGpu, "/gpu:99", "/device:TPU:0"}) {
    const auto run = [&](bool is_soft) {
      TestGraph g(device, {.allow_soft_placement = is_soft});
      const Value text = g.placeholder(DType::kString);
      return g.fetch(g.op("StringJoin", {text, text}), {{text, strings({}, {"ab"})}});
    };
    EXPECT_TRUE(
        fails_with(Code::kInvalidArgument, {"StringJoin", device, "allow_soft_placement"}, [&] { run(false); }));
    EXPECT_EQ(run(true), strings({}, {"abab"}));
  }
}

}  // namespace
}  // namespace runnel::test
