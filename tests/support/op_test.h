// Fixtures that run ops and graphs. A test is written once and runs on each device:
//
//   using Negation = DeviceTest;
//   RUNNEL_ON_EACH_DEVICE(Negation);
//   TEST_P(Negation, FlipsTheSign) { EXPECT_EQ(run("Neg", {floats({1}, {2})}), floats({1}, {-2})); }
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/attrs.h"
#include "base/session_config.h"
#include "graph/scope.h"
#include "support/tensors.h"

namespace runnel {
class Session;
}

namespace runnel::test {

inline constexpr const char* kCpu = "/device:CPU:0";
inline constexpr const char* kGpu = "/device:GPU:0";

bool has_gpu();

// A graph under construction and a session on it.
class TestGraph : private std::shared_ptr<Graph>, public Scope {
 public:
  using Feeds = std::vector<std::pair<Value, Tensor>>;

  explicit TestGraph(const std::string& device = kCpu, const SessionConfig& config = {});
  ~TestGraph();

  Session& session() { return *session_; }
  Value placeholder(DType dtype, const PartialShape& shape = {});
  Value variable(const Tensor& initial);  // a resource variable's handle, initialised at once
  Value read(const Value& handle);

  std::vector<Tensor> run(const std::vector<Value>& fetches, const Feeds& feeds = {},
                          const std::vector<Node*>& targets = {});
  Tensor fetch(const Value& value, const Feeds& feeds = {}) { return run({value}, feeds)[0]; }
  void execute(Node* target, const Feeds& feeds = {}) { run({}, feeds, {target}); }
  std::vector<Value> gradients(const std::vector<Value>& ys, const std::vector<Value>& xs);

 private:
  std::unique_ptr<Session> session_;
};

// Runs one op with its type attributes inferred, on 1 thread and on 3. It adds a test failure unless both runs give
// the same bits, leave the inputs unchanged and agree with the op's shape rule, for known and unknown input shapes.
// Off the CPU, the result must also have the CPU's bits.
std::vector<Tensor> run_op(std::string_view op, const std::vector<Tensor>& inputs, const Attrs& attrs = {},
                           const std::string& device = kCpu);

// The static shape of an op's output, for float inputs of these shapes. A Tensor stands for a constant input.
struct StaticInput {
  StaticInput(PartialShape shape, DType dtype = DType::kFloat) : shape(std::move(shape)), dtype(dtype) {}
  StaticInput(Tensor constant) : constant(std::move(constant)) {}

  PartialShape shape;
  DType dtype = DType::kInvalid;
  Tensor constant;
};
std::string static_shape(std::string_view op, const std::vector<StaticInput>& inputs, const Attrs& attrs = {},
                         int output = 0);  // as "[2,?]"

// Compares the gradients of `build`'s result with central differences, up to `order`, for every real or complex
// input. Use double where the op has it; float needs a `step` near 1e-2 and a tolerance to match.
using Formula = std::function<Value(Scope&, const std::vector<Value>&)>;
::testing::AssertionResult gradients_match(const Formula& build, const std::vector<Tensor>& inputs, int order = 2,
                                           double tolerance = 1e-6, double step = 1e-5);
::testing::AssertionResult op_gradients_match(std::string_view op, const std::vector<Tensor>& inputs,
                                              const Attrs& attrs = {}, int order = 2, double tolerance = 1e-6,
                                              double step = 1e-5);

// Skips itself on a device that is absent.
class DeviceTest : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override;
  static std::string device() { return GetParam(); }
  static std::vector<Tensor> run_all(std::string_view op, const std::vector<Tensor>& inputs, const Attrs& attrs = {}) {
    return run_op(op, inputs, attrs, device());
  }
  static Tensor run(std::string_view op, const std::vector<Tensor>& inputs, const Attrs& attrs = {}) {
    return run_all(op, inputs, attrs).at(0);
  }
};

std::string device_label(const ::testing::TestParamInfo<const char*>& info);

#define RUNNEL_ON_EACH_DEVICE(Suite)                                                               \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values(::runnel::test::kCpu, ::runnel::test::kGpu), \
                           ::runnel::test::device_label)

}  // namespace runnel::test
