// Compiles blocks into programs.
#pragma once

#include <deque>
#include <memory>

#include "planner/block.h"
#include "planner/engine.h"
#include "planner/frozen_variables.h"
#include "runtime/program.h"

namespace runnel {

// What a plan may take for granted.
struct Assumptions {
  std::span<const Tensor> arguments = {};  // later ones will have these shapes
  Freezing variables = Freezing::kNothing;
};

// Immutable, and independent of the graph that it came from.
struct Plan {
  std::deque<Program> programs;       // the entry point, then the functions and loops that it reaches
  std::vector<Dims> argument_shapes;  // empty unless it depends on them
  FrozenVariables frozen;

  bool accepts(std::span<const Tensor> arguments) const;
  std::vector<Tensor> run(Engine::State& engine, std::span<const Tensor> arguments, int64_t timeout_ms) const;
};

// Fails with NOT_FOUND, listing them all, if ops or kernels are missing.
std::shared_ptr<const Plan> compile_plan(Engine::State& engine, FunctionLibrary& library, Block block,
                                         const Assumptions& assumptions = {});

}  // namespace runnel
