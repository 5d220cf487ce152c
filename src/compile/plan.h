// What a request is compiled to. It is immutable, and independent of the graph that it came from.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "compile/memory_plan.h"
#include "compile/operands.h"
#include "runtime/premises.h"
#include "runtime/program.h"
#include "runtime/replayer.h"

namespace runnel {

class Environment;
class KernelStates;
class StepObserver;

struct RunSettings {
  const StepObserver* observer = nullptr;
  bool results_on_host = false;
  KernelStates* kernel_states = nullptr;
};

struct Plan {
  explicit Plan(std::span<const Tensor> example) : sizes(example) {}

  // Nothing if the arguments' shapes break what the plan assumes.
  std::optional<Layout> layout_for(std::span<const Tensor> arguments) const;
  // For the arguments that it was compiled for, or for any if there were none.
  Layout example_layout() const { return lay_out(sizes.example()); }

  // Nothing if a premise has failed. The run has then changed nothing, and another plan must take its place.
  std::optional<std::vector<Tensor>> run(Environment& environment, const Layout& layout,
                                         std::span<const Tensor> arguments, const RunSettings& settings = {}) const;

  SizeTable sizes;
  Premises premises;
  std::deque<Program> programs;  // the entry point, then the regions and functions that it reaches
  ViewTable views;
  MemoryPlan memory;
  std::unique_ptr<Replayer> replayer;  // null unless it uses a card

 private:
  Layout lay_out(SizeBinding binding) const;
};

// A plan, with its layout for one set of shapes.
struct LaidOutPlan {
  std::shared_ptr<const Plan> plan;
  Layout layout;
};

}  // namespace runnel
