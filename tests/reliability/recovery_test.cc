// A session goes on after an error, among threads, and after its process is killed.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "reliability/reliability_test.h"

namespace runnel {
namespace {

class Recovery : public ReliabilityTest {
 protected:
  Operation vector_variable(int64_t length) {
    return root.op("VarHandleOp", {}, {{"dtype", TF_FLOAT}, Attr::shape("shape", {length})});
  }
  Operation filled(int length, TF_Output value) {
    return root.op("Fill", {root.constant(Tensor::of<int32_t>({1}, {length})), value});
  }
};

TEST_F(Recovery, AFailedUpdateLeavesTheVariableAsItWas) {
  const Operation weights = vector_variable(3);
  const Operation values = root.op("Placeholder", {}, {{"dtype", TF_FLOAT}});
  const Operation indices = root.op("Placeholder", {}, {{"dtype", TF_INT32}});
  const Operation add = root.op("AssignAddVariableOp", {weights, values});
  const Operation scatter = root.op("ResourceScatterAdd", {weights, indices, values});
  const Operation descend = root.op("ResourceApplyGradientDescent", {weights, scalar(1.0F), values});
  const Operation reload = root.op("AssignVariableOp", {weights, restore(scratch / "absent")});
  const Operation current = read(weights);
  const Session session(graph);
  const Feed ones = {values, Tensor::of<float>({3}, {1, 1, 1})};
  const Feed too_few = {values, Tensor::of<float>({2}, {1, 1})};
  EXPECT_TRUE(fails_with(TF_FAILED_PRECONDITION, {"uninitialized"}, [&] { session.run({ones}, {}, {add}); }));
  session.run({ones}, {}, {root.op("AssignVariableOp", {weights, values})});

  const std::pair<std::vector<Feed>, Operation> failures[] = {
      {{too_few}, add},
      {{}, add},
      {{{values, Tensor::of<double>({3}, {1, 1, 1})}}, add},
      {{too_few}, descend},
      {{too_few, {indices, Tensor::of<int32_t>({2}, {0, 3})}}, scatter},
      {{}, reload}};
  float expected = 1;
  for (const auto& failure : failures) {
    EXPECT_THROW(session.run(failure.first, {current}, {failure.second}), Error);
    EXPECT_EQ(values_of(session.run({}, {current})[0]), Floats(3, expected));
    session.run({ones}, {}, {add});
    ++expected;
  }
}

TEST_F(Recovery, EightThreadsLoseNoUpdate) {
  constexpr int kThreads = 8;
  constexpr int kRounds = 100;
  constexpr int kLength = 40'000;  // enough for the pool to share each update
  const Operation counts = vector_variable(kLength);
  const Operation ones = filled(kLength, scalar(1.0F));
  const Operation all = root.op("Range", {scalar(0), scalar(kLength), scalar(1)});
  const Operation updates[] = {root.op("AssignAddVariableOp", {counts, ones}),
                               root.op("ResourceScatterAdd", {counts, all, ones}),
                               root.op("ResourceApplyGradientDescent", {counts, scalar(-1.0F), ones})};
  const Operation failing = root.op("ResourceScatterAdd", {counts, scalar(kLength), scalar(1.0F)});
  const Operation current = read(counts);
  const Operation spread = root.op("Sub", {root.op("Max", {current, scalar(0)}), root.op("Min", {current, scalar(0)})});
  const Session session(graph, 2);
  session.run({}, {}, {root.op("AssignVariableOp", {counts, filled(kLength, scalar(0.0F))})});
  std::vector<std::thread> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = 0; round < kRounds; ++round) {
        session.run({}, {}, {updates[(thread + round) % 3]});
        EXPECT_EQ(values_of(session.run({}, {spread})[0]), Floats{0}) << "a read saw half an update";
        EXPECT_THROW(session.run({}, {}, {failing}), Error);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(values_of(session.run({}, {current})[0]), Floats(kLength, kThreads * kRounds));
}

// tests/formats stops a save at each of its steps. This kills a real one, at whatever point it has reached.
TEST_F(Recovery, AKillDuringASaveLeavesAWholeCheckpoint) {
  constexpr int kLength = 500'000;
  const Operation version = root.placeholder(TF_FLOAT, {});
  const Operation saving = save(scratch / "c", filled(kLength, version));
  const Operation restored = restore(scratch / "c");
  Session(graph, 1).run({{version, Tensor::scalar(1.0F)}}, {}, {saving});
  for (int attempt = 0; attempt < 12; ++attempt) {
    int started[2];
    ASSERT_EQ(pipe(started), 0);
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      const Session session(graph, 1);
      close(started[1]);
      for (int step = 2; step < 1000; ++step) session.run({{version, Tensor::scalar<float>(step)}}, {}, {saving});
      _exit(0);
    }
    close(started[1]);
    char byte = 0;
    EXPECT_EQ(::read(started[0], &byte, 1), 0);
    close(started[0]);
    usleep(1500 * attempt);
    kill(child, SIGKILL);
    int outcome = 0;
    waitpid(child, &outcome, 0);
    EXPECT_TRUE(WIFSIGNALED(outcome));
    const Floats values = values_of(Session(graph, 1).run({}, {restored})[0]);
    EXPECT_EQ(values, Floats(kLength, values.at(0)));
  }
}

}  // namespace
}  // namespace runnel
