// A GPU finds a bad index long after the kernel was queued. A caller must not be able to tell.
#include <thread>

#include "support/op_test.h"

namespace runnel::test {
namespace {

class Failures : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    table_ = graph_.read(graph_.variable(floats({3}, {10, 20, 30})));
    indices_ = graph_.placeholder(DType::kInt64);
    gathered_ = graph_.op("Gather", {table_, indices_});
  }

  TestGraph::Feeds feed(const Dims& indices) const { return {{indices_, Tensor::from_ints(indices, DType::kInt64)}}; }

  TestGraph graph_{has_gpu() ? device() : kCpu};
  Value table_;
  Value indices_;
  Value gathered_;
};
RUNNEL_ON_EACH_DEVICE(Failures);

TEST_P(Failures, NameTheNodeAndTheFirstBadIndex) {
  Dims indices = Dims::filled(100000, 1);
  for (int i = 777; i < indices.size(); i += 3) indices[i] = INT64_MAX - i;
  indices[776] = -(int64_t{1} << 50) - 5;
  const std::string message = cat("indices[776] = ", indices[776], " is not in [0, 3)");
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {gathered_.node->name, message},
                         [&] { graph_.fetch(-gathered_, feed(indices)); }));
  EXPECT_EQ(graph_.fetch(gathered_, feed({2, 0})), floats({2}, {30, 10}));
}

TEST_P(Failures, ReportTheEarlierOfTwoNodes) {
  const Value second = graph_.op("Gather", {gathered_, graph_.ints({9})});
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"indices[1] = 3"}, [&] { graph_.fetch(second, feed({0, 3})); }));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {second.node->name, "indices[0] = 9"}, [&] {
    graph_.fetch(second, feed({0, 1}));
  }));
}

TEST_P(Failures, ComeBeforeALaterOneOnTheHost) {
  const Value misshapen = graph_.reshape(gathered_, graph_.ints({5}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"indices[1] = 3"}, [&] { graph_.fetch(misshapen, feed({0, 3})); }));
}

TEST_P(Failures, ReachNoVariable) {
  const Value handle = graph_.variable(floats({2}, {1, 2}));
  const std::vector<Node*> updates = {
      graph_.node("AssignVariableOp", {handle, gathered_}),
      graph_.node("AssignAddVariableOp", {handle, gathered_}),
      graph_.node("ResourceApplyGradientDescent", {handle, graph_.scalar(1, DType::kFloat), gathered_}),
      graph_.node("ResourceScatterAdd", {handle, graph_.ints({1, 0}), gathered_}),
  };
  for (Node* update : updates) {
    EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"indices[1] = 3"}, [&] { graph_.execute(update, feed({0, 3})); }));
    EXPECT_EQ(graph_.fetch(graph_.read(handle)), floats({2}, {1, 2})) << update->op;
  }
}

TEST_P(Failures, StayInTheirOwnRun) {
  std::thread failing([&] {
    for (int i = 0; i < 50; ++i) {
      EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"= 7"}, [&] { graph_.fetch(gathered_, feed({7})); }));
    }
  });
  for (int i = 0; i < 50; ++i) EXPECT_NO_THROW(EXPECT_EQ(graph_.fetch(gathered_, feed({1})), floats({1}, {20})));
  failing.join();
}

TEST_P(Failures, OfMemoryLeaveTheSessionUsable) {
  const Value filled = graph_.op("Fill", {indices_, graph_.scalar(7, DType::kFloat)});
  EXPECT_TRUE(fails_with(Code::kResourceExhausted, {}, [&] { graph_.fetch(filled, feed({int64_t{1} << 46})); }));
  EXPECT_EQ(graph_.fetch(filled, feed({2})), floats({2}, {7, 7}));
}

}  // namespace
}  // namespace runnel::test
