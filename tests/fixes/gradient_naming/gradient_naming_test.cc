#include "graph/function.h"
#include "graph/function_builder.h"
#include "graph/gradients.h"
#include "graph/graph.h"
#include "graph/graph_def.h"
#include "support/op_test.h"

namespace runnel::test {
namespace {

class GradientNaming : public DeviceTest {
 protected:
  Output with_prefix(const std::string& prefix) {
    const Output y = product;
    const Output wanted = x;
    return add_gradients(g.graph(), prefix, {&y, 1}, {&wanted, 1}, {})[0];
  }

  // Everything that an export would show.
  std::string contents() {
    const GraphDef def = export_graph(g.graph());
    std::string text;
    for (const NodeDef& node : def.nodes)
      text += cat(node.name, ' ', node.op, ' ', join(node.inputs), node.attrs, '\n');
    for (const auto& function : def.functions) text += function->name() + '\n';
    return text;
  }

  TestGraph g{device()};
  Value x = g.scalar(3, DType::kFloat);
  Value y = g.scalar(7, DType::kFloat);
  Value product = x * y;
};
RUNNEL_ON_EACH_DEVICE(GradientNaming);

// The helper ops of a gradient need not all have kernels on the device.
std::vector<Tensor> run_softly(Graph& source, const std::vector<Value>& fetches, const std::string& device) {
  TestGraph copy(device, {.allow_soft_placement = true});
  import_graph(copy.graph(), export_graph(source), {.default_device = device});
  std::vector<Value> copied;
  for (const Value& fetch : fetches) copied.push_back(copy.wrap(copy.graph().find_output(cat(fetch))));
  return copy.run(copied);
}

TEST_P(GradientNaming, SeparateCallsGetSeparateNames) {
  const Value dx = g.gradients({product}, {x})[0];
  const Value dy = g.gradients({product}, {y})[0];
  EXPECT_TRUE(dx.node->name.starts_with("gradients/"));
  EXPECT_TRUE(dy.node->name.starts_with("gradients_1/"));
  EXPECT_EQ(run_softly(g.graph(), {dx, dy}, device()), (std::vector{floats({}, {7}), floats({}, {3})}));
  for (int call = 2; call < 30; ++call) {
    EXPECT_TRUE(g.gradients({product}, {x})[0].node->name.starts_with(cat("gradients_", call, '/')));
  }
}

TEST_P(GradientNaming, EveryPrefixOfAUsersNameIsTaken) {
  for (const char* name : {"gradients/OnesLike", "gradients_1/x/y", "gradients_2"}) g.graph().add({name, "NoOp"});
  const Value dx = g.gradients({product}, {x})[0];
  EXPECT_TRUE(dx.node->name.starts_with("gradients_3/")) << dx.node->name;
  EXPECT_EQ(run_softly(g.graph(), {dx}, device())[0], floats({}, {7}));
}

TEST_P(GradientNaming, AnImportedGraphsGradientsAreLeftAlone) {
  const Value dx = g.gradients({product}, {x})[0];
  TestGraph other(device());
  import_graph(other.graph(), export_graph(g.graph()));
  const auto same = [&](const Value& value) { return other.wrap(other.graph().find_output(cat(value))); };
  const Value dy = other.gradients({same(product)}, {same(y)})[0];
  EXPECT_TRUE(dy.node->name.starts_with("gradients_1/"));
  EXPECT_EQ(run_softly(other.graph(), {same(dx), dy}, device()), (std::vector{floats({}, {7}), floats({}, {3})}));
}

TEST_P(GradientNaming, AScopeNeverRepeatsAName) {
  std::vector<std::string> names;
  for (const char* wanted : {"foo", "foo", "foo_1", "foo_2", "foo", "foo_2"}) names.push_back(g.unique_name(wanted));
  EXPECT_EQ(join(names), "foo, foo_1, foo_1_1, foo_2, foo_3, foo_2_1");
}

TEST_P(GradientNaming, APrefixInUseIsRefused) {
  g.graph().add({"outer/inner/node", "NoOp"});
  EXPECT_TRUE(with_prefix("slope").node->name.starts_with("slope/"));
  EXPECT_TRUE(with_prefix("out").node->name.starts_with("out/"));
  const std::string before = contents();
  for (const char* prefix : {"slope", "outer", "outer/inner", "outer/inner/node"}) {
    EXPECT_TRUE(fails_with(Code::kInvalidArgument, {prefix}, [&] { with_prefix(prefix); }));
  }
  EXPECT_EQ(contents(), before);
}

TEST_P(GradientNaming, AFailedCallLeavesTheGraphUnchanged) {
  const FunctionRef cube =
      define_function(g.graph().library(), "cube", parameters_like({&x, 1}),
                      [](Scope&, const std::vector<Value>& in) { return std::vector{in[0] * in[0] * in[0]}; });
  const Value result = call_function(g, cube, {x})[0] + g.op("StopGradient", {y});
  const std::string before = contents();
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {cat(y)}, [&] { g.gradients({result}, {x, y}); }));
  EXPECT_EQ(contents(), before);
  const Value dx = g.gradients({result}, {x})[0];
  EXPECT_TRUE(dx.node->name.starts_with("gradients/"));
  EXPECT_EQ(run_softly(g.graph(), {dx}, device())[0], floats({}, {27}));
}

}  // namespace
}  // namespace runnel::test
