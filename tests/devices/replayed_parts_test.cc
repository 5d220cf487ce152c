// Runs that a GPU replays in parts, in lanes, or beside each other give what the CPU gives.
#include <thread>

#include "graph/function_builder.h"
#include "graph/graph.h"
#include "runtime/device.h"
#include "runtime/plugins.h"
#include "session/session.h"
#include "support/op_test.h"

namespace runnel::test {
namespace {

using Values = std::vector<Value>;

constexpr int64_t kWords = 24;
constexpr int64_t kMaxTurns = 9;

Value weight(Scope& s, int seed) { return s.constant(Random(seed).tensor(DType::kFloat, {kWords, kWords})); }

// With branches, and enough kernels to be a part.
Value layers(Scope& s, Value x) {
  for (int layer = 0; layer < 5; ++layer) {
    const auto product = [&](int seed) { return s.op("MatMul", {x, weight(s, 3 * layer + seed)}); };
    const Values branches = {product(0), product(1), product(2)};
    x = s.op("Tanh", {s.op("AddN", branches) * 0.25});
  }
  return x;
}

// Like a model that generates text: it has a cache that grows, slices that move, an assertion and a gather on each
// word, and it ends when it picks the word that is fed.
struct Generator {
  explicit Generator(bool uses_gpu) : g("", {.gpu_count = uses_gpu ? 1 : 0}) {
    const Values start = {g.scalar_int(0), first, last, offset, g.constant(Tensor::zeros(DType::kFloat, {1, kWords}))};
    std::vector<Parameter> parameters = parameters_like(start);
    const auto function = [&](const FunctionRecipe& recipe) {
      return define_function(g.graph().library(), "f", parameters, recipe);
    };
    const FunctionRef test = function([](Scope& s, const Values& v) {
      return Values{
          s.op("LogicalAnd", {s.op("Less", {v[0], s.scalar_int(kMaxTurns)}), s.op("NotEqual", {v[1], v[2]})})};
    });
    const FunctionRef body = function([](Scope& s, const Values& v) {
      const Value embedded = s.op("Gather", {weight(s, 100), s.reshape(v[1] + v[3], s.ints({1}))});
      s.node("Assert", {s.op("GreaterEqual", {v[3], s.scalar_int(0)}), v[3]});
      const Value place = s.op("Slice", {weight(s, 101), s.op("Pack", {v[0], s.scalar_int(0)}), s.ints({1, kWords})});
      const Value past = s.op("Mean", {v[4], s.ints({0})}, {{"keep_dims", true}});
      const Value state = layers(s, embedded + place + past);
      const Value word =
          s.op("ArgMax", {s.reshape(state, s.ints({-1})), s.scalar_int(0)}, {{"output_type", DType::kInt32}});
      return Values{v[0] + 1, word, v[2], v[3], s.op("ConcatV2", {v[4], state, s.scalar_int(0)})};
    });
    const std::vector<PartialShape> shapes = {Dims{}, Dims{}, Dims{}, Dims{}, Dims{-1, kWords}};
    results = g.op_outputs("While", start, {{"cond", test}, {"body", body}, {"output_shapes", shapes}});
  }

  std::vector<Tensor> run(int first_word, int last_word, int added = 0) {
    return g.run(
        results,
        {{first, Tensor::scalar(first_word)}, {last, Tensor::scalar(last_word)}, {offset, Tensor::scalar(added)}});
  }

  TestGraph g;
  Value first = g.placeholder(DType::kInt32, Dims{});
  Value last = g.placeholder(DType::kInt32, Dims{});
  Value offset = g.placeholder(DType::kInt32, Dims{});
  Values results;
};

class ReplayedParts : public DeviceTest {
 protected:
  static bool is_gpu() { return device() == kGpu; }
  static uint64_t replays() { return has_gpu() ? gpu_device(0).replay_count.load() : 0; }

  template <class Work>
  static void on_threads(Work work) {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 0; thread < 4; ++thread) threads.emplace_back(work, thread);
  }
};
RUNNEL_ON_EACH_DEVICE(ReplayedParts);

TEST_P(ReplayedParts, FollowALoopThatItsDataEnds) {
  Generator generator(is_gpu());
  Generator reference(false);
  for (int i = 0; i < 8; ++i) generator.run(i, -1);
  const uint64_t replays_before = replays();
  std::set<int64_t> lengths;
  uint64_t turns = 0;
  for (int i = 0; i < 3 * kWords; ++i) {
    const std::vector<Tensor> expected = reference.run(i % kWords, i * 7 / 3 % kWords);
    EXPECT_EQ(generator.run(i % kWords, i * 7 / 3 % kWords), expected) << i;
    lengths.insert(expected[0].to_int());
    turns += expected[0].to_int();
  }
  EXPECT_GT(lengths.size(), 2U);
  EXPECT_EQ(replays() - replays_before, is_gpu() ? turns : 0);
}

TEST_P(ReplayedParts, ReportTheFirstErrorAndGoOn) {
  Generator generator(is_gpu());
  const std::vector<Tensor> expected = generator.run(1, -1);
  for (int i = 0; i < 8; ++i) {
    EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"= 101"}, [&] { generator.run(1, -1, 100); }));
    EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"assertion"}, [&] { generator.run(1, -1, -1); }));
    EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"= -4"}, [&] { generator.run(1, -1, -5); }));
    EXPECT_EQ(generator.run(1, -1), expected);
  }
}

TEST_P(ReplayedParts, ServeSeveralThreads) {
  Generator generator(is_gpu());
  Generator reference(false);
  on_threads([&](int thread) {
    for (int i = 0; i < 40; ++i) EXPECT_EQ(generator.run(i % kWords, thread), reference.run(i % kWords, thread));
  });
}

// The two halves of the variable are always equal, and only grow.
TEST_P(ReplayedParts, NeverShowThreadsAVariableHalfWritten) {
  TestGraph g(device());
  const Value handle = g.variable(Tensor::zeros(DType::kFloat, {2, 1 << 17}));
  const Value x = g.placeholder(DType::kFloat);
  const Value y = g.op("Min", {g.read(handle) + x, g.ints({1})});
  Node* add = g.node("AssignAddVariableOp", {handle, g.op("Fill", {g.ints({2, 1 << 17}), x})});
  g.execute(add, {{x, floats({}, {1})}});
  const uint64_t replays_before = replays();
  on_threads([&](int thread) {
    float least = 0;
    for (int i = 1; i <= 200; ++i) {
      if (thread == 0 && i % 25 == 0) {
        g.execute(add, {{x, floats({}, {1})}});
        ++least;
      }
      const Tensor seen = g.fetch(y, {{x, floats({}, {thread * 100.0})}});
      EXPECT_EQ(seen.data<float>()[0], seen.data<float>()[1]);
      EXPECT_GE(seen.data<float>()[0], least);
      least = seen.data<float>()[0];
      EXPECT_EQ(static_cast<int>(least) / 100, thread);
    }
  });
  EXPECT_EQ(replays() > replays_before, is_gpu());
}

}  // namespace
}  // namespace runnel::test
