// Compares a graph's results with the optimiser on and off.
#pragma once

#include "session/session.h"
#include "support/op_test.h"
#include "support/step_log.h"

namespace runnel::test {

using Values = std::vector<Value>;
using Build = std::function<Values(TestGraph&, const Values&)>;

// Each run has its own feeds, of the first run's shapes. Returns the ops of the last, with the optimiser on.
inline std::string expect_same_bits(const std::vector<std::vector<Tensor>>& runs, const Build& build, int threads = 3) {
  const auto log = std::make_shared<StepLog>();
  std::vector<std::vector<Tensor>> expected;
  for (const bool optimize : {false, true}) {
    TestGraph g(kCpu, {.intra_op_threads = threads, .optimize = optimize, .gpu_count = 0});
    Values inputs;
    for (const Tensor& feed : runs[0]) inputs.push_back(g.placeholder(feed.dtype(), feed.shape()));
    const Values results = build(g, inputs);
    if (optimize) g.session().observe(log);
    for (size_t run = 0; run < runs.size(); ++run) {
      TestGraph::Feeds feeds;
      for (size_t i = 0; i < inputs.size(); ++i) feeds.emplace_back(inputs[i], runs[run][i]);
      log->ops.clear();
      const std::vector<Tensor> values = g.run(results, feeds);
      if (!optimize) expected.push_back(values);
      EXPECT_EQ(values, expected[run]) << "run " << run << " on " << cat(runs[0][0].dtype(), runs[0][0].shape());
    }
  }
  return log->ops;
}

// Twice, since a kernel may learn from its first run.
inline std::string expect_same_bits(DType dtype, const std::vector<Dims>& shapes, const Build& build, int threads = 3) {
  return expect_same_bits({random_tensors(dtype, shapes), random_tensors(dtype, shapes)}, build, threads);
}

}  // namespace runnel::test
