// A forked child can use and delete what it inherited, whatever the parent's other threads were doing.
#include <sys/wait.h>
#include <unistd.h>

#include "lifecycle/lifecycle_test.h"
#include "support/process.h"

namespace runnel {
namespace {

constexpr int kSide = 256;

class Forking : public LifecycleTest {
 protected:
  // The child reports by its exit status, and is stopped if it hangs.
  template <class Check>
  static testing::AssertionResult holds_in_child(Check check) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(120);
      [&]() noexcept { _exit(check() ? 0 : 1); }();  // an exception must not unwind the parent's test
    }
    int outcome = -1;
    waitpid(child, &outcome, 0);
    return testing::AssertionResult(outcome == 0) << "the child's status is " << outcome;
  }

  // A child cannot use its parent's GPU.
  Session on_cpu(int threads) const {
    const std::string config = std::string("\x0a\x07\x0a\x03GPU\x10\x00\x10", 10) + static_cast<char>(threads);
    const auto options = own(TF_NewSessionOptions(), TF_DeleteSessionOptions);
    detail::checked(TF_SetConfig, options.get(), config.data(), config.size());
    return Session(detail::checked(TF_NewSession, graph.get(), options.get()));
  }

  static Tensor ones(int side) { return Tensor::of<float>({side, side}, Floats(side * side, 1)); }
  bool multiplies(const Session& session, int side = kSide) const {
    return values_of(session.run({{x, ones(side)}}, {square})[0]) == Floats(side * side, static_cast<float>(side));
  }

  const Operation x = root.placeholder(TF_FLOAT, {-1, -1});
  const Operation square = root.op("MatMul", {x, x});
};

TEST_F(Forking, AChildComputesOnAllItsThreadsAndDeletesWhatItInherited) {
  auto inherited = std::make_unique<Session>(on_cpu(3));
  ASSERT_TRUE(multiplies(*inherited));
  EXPECT_TRUE(holds_in_child([&] {
    const bool uses_inherited = multiplies(*inherited) && test::worker_count() == 2;
    const Session fresh(graph, 4);
    const bool uses_fresh = multiplies(fresh) && test::worker_count() == 3;
    inherited.reset();
    return uses_inherited && uses_fresh && holds_in_child([&] { return multiplies(fresh); });
  }));
  EXPECT_TRUE(holds_in_child([&] { return inherited.reset(), true; }));
  EXPECT_TRUE(multiplies(*inherited));
}

TEST_F(Forking, AnEndlessRunHoldsUpNeitherTheForkNorTheChild) {
  const TF_Output end = endless_loop();
  auto session = std::make_unique<Session>(on_cpu(2));
  std::future<TF_Code> run = start_run(session->get(), end);
  EXPECT_TRUE(holds_in_child([&] {
    const bool works = multiplies(*session);
    session.reset();
    return works;
  }));
  session.reset();
  EXPECT_EQ(run.get(), TF_CANCELLED);
}

TEST_F(Forking, AChildFindsNoLockHeldAndNoVariableHalfUpdated) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the child may find a lock of AddressSanitizer's own allocator held";
#endif
  const Operation handle = root.op("VarHandleOp", {}, {{"dtype", TF_FLOAT}, Attr::shape("shape", {kSide, kSide})});
  const Operation value = read(handle);
  const Operation update = root.op("AssignAddVariableOp", {handle, x});
  const Operation spectrum = root.op("RFFT", {x, root.constant(Tensor::of<int32_t>({1}, {kSide}))});
  auto session = std::make_unique<Session>(on_cpu(3));
  session->run({{x, ones(kSide)}}, {}, {root.op("AssignVariableOp", {handle, x})});

  const Tensor all_ones = ones(kSide);
  const std::function<void()> chores[] = {
      [&] {
        session->run({{x, all_ones}}, {}, {update});
      },
      [&] {
        session->run({{x, all_ones}}, {square, spectrum});
      },
      [&] {
        on_cpu(2).run({{x, all_ones}}, {square});
      },
  };
  std::atomic<bool> is_over = false;
  std::vector<std::jthread> threads;
  for (const auto& chore : chores) {
    threads.emplace_back([&] {
      while (!is_over) chore();
    });
  }
  for (int attempt = 0; attempt < 25 && !HasFailure(); ++attempt) {
    EXPECT_TRUE(holds_in_child([&] {
      for (const auto& chore : chores) chore();
      const Floats values = values_of(session->run({}, {value})[0]);
      const bool works = values == Floats(values.size(), values[0]) && multiplies(*session, 100);
      session.reset();
      return works;
    }));
  }
  is_over = true;
}

TEST_F(Forking, AChildCanTakeOverAPartialRun) {
  const TF_Output fetches[] = {endless_loop(), scalar(2.F)};
  const Session session(graph, 1);
  const char* handle = nullptr;
  EXPECT_OK(TF_SessionPRunSetup(session.get(), nullptr, 0, fetches, 2, nullptr, 0, &handle, status));
  const auto step = [&](int fetch, TF_Status* own_status) {
    TF_Tensor* result = nullptr;
    TF_SessionPRun(session.get(), handle, nullptr, nullptr, 0, &fetches[fetch], &result, 1, nullptr, 0, own_status);
    return result && values_of(Tensor(result)) == Floats{2};
  };
  std::future<TF_Code> run = start([&](TF_Status* own_status) { step(0, own_status); });
  EXPECT_TRUE(holds_in_child([&] { return step(1, status); }));
  EXPECT_OK(TF_CloseSession(session.get(), status));
  EXPECT_EQ(run.get(), TF_CANCELLED);
  TF_DeletePRunHandle(handle);
}

TEST_F(Forking, AnObserverMayForkInTheMidstOfARun) {
  const Session session = on_cpu(3);
  const Operation cube = root.op("MatMul", {square, x});
  pid_t child = -1;
  RN_ObserveSteps(
      session.get(), 0,
      [](void* user, const RN_Step* /*step*/) {
        if (pid_t& forked = *static_cast<pid_t*>(user); forked < 0) forked = fork();
      },
      &child);
  const bool is_right = values_of(session.run({{x, ones(kSide)}}, {cube})[0]) == Floats(kSide * kSide, kSide * kSide);
  if (child == 0) _exit(is_right ? 0 : 1);
  int outcome = -1;
  waitpid(child, &outcome, 0);
  EXPECT_EQ(outcome, 0);
  EXPECT_TRUE(is_right);
}

class ForkingWithAGpu : public Forking {
 protected:
  void SetUp() override {
    const auto devices = own(TF_SessionListDevices(session->get(), status), TF_DeleteDeviceList);
    if (TF_DeviceListCount(devices.get()) < 2) GTEST_SKIP() << "no GPU";
  }

  template <class Run>
  static bool is_refused(Run run) {
    try {
      run();
    } catch (const Error& error) {
      return error.code() == TF_FAILED_PRECONDITION && contains(error.what(), "forked");
    }
    return false;
  }

  std::unique_ptr<Session> session = std::make_unique<Session>(graph);
};

TEST_F(ForkingWithAGpu, AChildGetsAStatusAndThenUsesTheCpu) {
  // Before the plan is recorded, and after.
  for (int run = 0; run < 5; ++run) {
    ASSERT_TRUE(multiplies(*session));
    EXPECT_TRUE(holds_in_child([&] {
      const bool fails = is_refused([&] { multiplies(*session); });
      session.reset();
      return fails && multiplies(Session(graph));
    }));
  }
}

TEST_F(ForkingWithAGpu, ARunThatIsUnderWayEndsWithAStatusInTheChild) {
  // The second step works in place, so no allocation comes before its launch.
  const Operation result = root.op("Neg", {root.op("Cumsum", {x, scalar(0)})});
  pid_t child = -1;
  RN_ObserveSteps(
      session->get(), 0,
      [](void* user, const RN_Step* /*step*/) {
        if (pid_t& forked = *static_cast<pid_t*>(user); forked < 0) forked = fork();
      },
      &child);
  const bool fails = is_refused([&] { session->run({{x, ones(kSide)}}, {result}); });
  if (child == 0) {
    session.reset();
    _exit(fails ? 0 : 1);
  }
  int outcome = -1;
  waitpid(child, &outcome, 0);
  EXPECT_EQ(outcome, 0);
  EXPECT_FALSE(fails);
}

}  // namespace
}  // namespace runnel
