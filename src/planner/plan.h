// Compiles blocks into programs.
#pragma once

#include <deque>
#include <memory>

#include "planner/block.h"
#include "planner/engine.h"
#include "runtime/program.h"

namespace runnel {

// Immutable, and independent of the graph that it came from.
struct Plan {
  std::deque<Program> programs;  // the entry point, then the functions and loops that it reaches

  std::vector<Tensor> run(Engine::State& engine, std::span<const Tensor> arguments, int64_t timeout_ms) const;
};

// Fails with NOT_FOUND, listing them all, if ops or kernels are missing.
std::shared_ptr<const Plan> compile_plan(Engine::State& engine, FunctionLibrary& library, Block block);

}  // namespace runnel
