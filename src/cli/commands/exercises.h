// The small computations, with known results, that `runnel selfcheck` runs on each device.
#pragma once

#include "runnel/runnel.hpp"

namespace runnel::cli {

// Nodes are named, not pointed to, since each device runs a copy of the graph.
struct Exercise {
  std::string name;
  Graph graph;
  std::map<std::string, Tensor> feeds;  // data is fed, or the planner would fold it all on the host
  std::vector<std::string> steps;       // run in this order, one run each
  std::vector<std::string> results;     // then fetched together
  uint64_t expected_digest = 0;
  bool may_use_host = false;  // for ops that have no kernel on the device
};

// One for each of the five fixes, then a training run.
std::vector<Exercise> make_exercises();

// The digest of the results. `device` is a name such as "/device:GPU:0".
uint64_t run_exercise(const Exercise& exercise, const std::string& device, int threads);

}  // namespace runnel::cli
