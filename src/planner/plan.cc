#include "planner/plan.h"

#include <cstdio>

#include "graph/function.h"
#include "graph/function_gradient.h"
#include "graph/node_order.h"
#include "planner/assign_slots.h"
#include "planner/engine_state.h"
#include "planner/lower.h"
#include "planner/optimize.h"
#include "runtime/control_flow.h"
#include "runtime/run_state.h"

namespace runnel {
namespace {

// A function is compiled apart for each caller that knows something of its arguments, but recursion must end.
constexpr int kMaxCopiesOfAFunction = 4;

std::vector<DType> dtypes_of(const Block& block, std::span<const ValueId> ids) {
  std::vector<DType> dtypes;
  for (const ValueId id : ids) dtypes.push_back(block.values[id].dtype);
  return dtypes;
}

class Compiler {
 public:
  Compiler(Engine::State& engine, FunctionLibrary& library, Plan& plan)
      : engine_(engine), library_(library), plan_(plan) {}

  // Blocks wait in a queue, because functions may call each other to any depth.
  void run(Block block, const Assumptions& assumptions) {
    remove_unused_instructions(block);
    for (size_t i = 0; i < assumptions.arguments.size(); ++i) {
      block.values[block.arguments[i]].shape = assumptions.arguments[i].shape();
    }
    if (engine_.config.optimize && assumptions.variables != Freezing::kNothing) {
      resolve_variable_handles(block, engine_);
      plan_.frozen = FrozenVariables(block, library_, assumptions.variables);
    }
    enqueue(std::move(block), true);
    for (; !queue_.empty(); queue_.pop_front()) compile(queue_.front());
    for (const Tensor& argument : assumptions.arguments) {
      if (uses_shapes_) plan_.argument_shapes.push_back(argument.shape());
    }
    if (missing_.empty()) return;
    std::vector<std::string> reasons;
    for (const auto& [reason, node] : missing_) reasons.push_back(cat(reason, " (needed by node '", node, "')"));
    fail(Code::kNotFound, "this run needs what Runnel lacks: ", join(reasons, "; "));
  }

 private:
  struct Job {
    Block block;
    Program& program;
    bool optimize;
  };

  struct SharedFunction {
    const Program* program = nullptr;  // the one that assumes nothing of its arguments
    int copies = 0;
  };

  const Program& enqueue(Block block, bool optimize) {
    queue_.push_back({std::move(block), plan_.programs.emplace_back(), optimize});
    return plan_.programs.back();
  }

  void compile(Job& job) {
    Block& block = job.block;
    remove_unused_instructions(block);
    const bool optimize = job.optimize && engine_.config.optimize;
    if (optimize) uses_shapes_ |= simplify(block, engine_, plan_.frozen);
    const bool prefer_gpu = job.optimize && engine_.placer.prefers_gpu(block);
    if (optimize && !prefer_gpu) fuse_for_cpu(block);
    for (Instruction& instruction : block.instructions) {
      Step& step = job.program.steps.emplace_back();
      const std::string description = cat("node '", instruction.name, "' (", instruction.op, ")");
      try {
        step.operation = control_flow_for(block, instruction);
        if (!step.operation) {
          step.operation = kernel_for(block, instruction, prefer_gpu);
          if (instruction.blocks.empty()) step.description = description;
        }
      } catch (const Error&) {
        rethrow_with_context(description);
      }
      const bool takes_dead_inputs = is_merge(instruction.op) || instruction.op == kFrameOp;
      step.liveness = takes_dead_inputs ? Step::Liveness::kAlways : Step::Liveness::kAllInputs;
    }
    assign_slots(block, job.program);
  }

  // Tells `body` the constants and shapes of the arguments that are `stable`: the same on every run of it.
  static bool pass_knowledge(const Block& caller, std::span<const ValueId> arguments, const std::vector<bool>& stable,
                             Block& body) {
    bool any = false;
    for (size_t i = 0; i < stable.size(); ++i) {
      const BlockValue& outer = caller.values[arguments[i]];
      if (!stable[i] || !outer.shape.has_rank()) continue;
      BlockValue& inner = body.values[body.arguments[i]];
      inner = {outer.dtype, inner.may_be_dead && !outer.constant.has_value(), outer.constant, outer.shape,
               outer.is_frozen};
      any = true;
    }
    return any;
  }

  const Program& function(const FunctionRef& callee, const Block& block, const Instruction& caller,
                          const std::vector<bool>& stable, const std::vector<DType>& results) {
    const std::span<const ValueId> arguments = std::span(caller.inputs).last(stable.size());
    const std::shared_ptr<const FunctionBody> body = library_.instantiate(callee);
    check_signature(*body, callee.name, dtypes_of(block, arguments), results);
    SharedFunction& shared = functions_[{body, caller.device}];
    const bool may_specialise = engine_.config.optimize && shared.copies < kMaxCopiesOfAFunction;
    if (shared.program && !may_specialise) return *shared.program;
    Block lowered = lower_function(*body, callee.name, caller.device);
    ++shared.copies;
    if (may_specialise && pass_knowledge(block, arguments, stable, lowered)) return enqueue(std::move(lowered), true);
    shared.copies = kMaxCopiesOfAFunction;
    return *(shared.program = &enqueue(std::move(lowered), true));
  }

  std::unique_ptr<Operation> control_flow_for(const Block& block, Instruction& instruction) {
    const std::string_view op = instruction.op;
    const Attrs& attrs = instruction.attrs;
    if (op == kFrameOp) {
      const std::vector<bool>& is_invariant = attrs.at("is_invariant").as_bools();
      if (engine_.config.optimize) pass_knowledge(block, instruction.inputs, is_invariant, instruction.blocks[0]);
      return make_frame(enqueue(std::move(instruction.blocks[0]), true), is_invariant);
    }
    const auto called = [&](const FunctionRef& callee, size_t first_argument) -> const Program& {
      return function(callee, block, instruction, std::vector(instruction.inputs.size() - first_argument, true),
                      dtypes_of(block, instruction.outputs));
    };
    if (op == kCallOp) return make_call(called(attrs.get_function("f"), 0));
    if (op == "If" || op == "StatelessIf") {
      const Program& then_branch = called(attrs.get_function("then_branch"), 1);
      return make_if(then_branch, called(attrs.get_function("else_branch"), 1));
    }
    if (op == "Case" || op == "StatelessCase") {
      std::vector<const Program*> branches;
      for (const FunctionRef& branch : attrs.get_functions("branches")) branches.push_back(&called(branch, 1));
      return make_case(std::move(branches));
    }
    return op == "While" || op == "StatelessWhile" ? loop_for(block, instruction) : nullptr;
  }

  std::unique_ptr<Operation> loop_for(const Block& block, const Instruction& loop) {
    const FunctionRef& condition = loop.attrs.get_function("cond");
    const FunctionRef& body = loop.attrs.get_function("body");
    const std::vector<Output> verdict = library_.instantiate(condition)->results;
    require(verdict.size() == 1, "the condition '", condition.name, "' must return one value");
    std::vector<bool> invariant = invariant_variables(library_, body);
    invariant.resize(loop.inputs.size());  // a mismatch is reported with the signatures
    const Program& test = function(condition, block, loop, invariant, {verdict[0].dtype()});
    return make_while(test, function(body, block, loop, invariant, dtypes_of(block, loop.outputs)));
  }

  // Null, with the reason noted, if there is none.
  std::shared_ptr<const Operation> kernel_for(const Block& block, Instruction& instruction, bool prefer_gpu) {
    if (!instruction.is_known) {
      missing_.emplace(cat("Op type not registered '", instruction.op, "'"), instruction.name);
      return nullptr;
    }
    const Placement placement = engine_.placer.place(block, instruction, prefer_gpu);
    if (!placement.builtin && !placement.kernel) {
      missing_.emplace(engine_.placer.describe_missing_kernel(instruction), instruction.name);
      return nullptr;
    }
    if (engine_.config.log_device_placement) {
      std::fprintf(stderr, "%s: (%s): %s\n", instruction.name.c_str(), instruction.op.c_str(),
                   engine_.placer.devices()[placement.device].name.c_str());
    }
    std::shared_ptr<const Operation> operation = engine_.operation_for(block, instruction, placement);
    if (instruction.blocks.empty()) return operation;
    return make_fallback(std::move(operation), enqueue(std::move(instruction.blocks[0]), false));
  }

  Engine::State& engine_;
  FunctionLibrary& library_;
  Plan& plan_;
  std::deque<Job> queue_;
  std::map<std::pair<std::shared_ptr<const FunctionBody>, std::string>, SharedFunction> functions_;  // by device too
  bool uses_shapes_ = false;
  std::map<std::string, std::string> missing_;  // each reason, with the first node that it applies to
};

}  // namespace

bool Plan::accepts(std::span<const Tensor> arguments) const {
  for (size_t i = 0; i < argument_shapes.size(); ++i) {
    if (arguments[i].shape() != argument_shapes[i]) return false;
  }
  return true;
}

std::vector<Tensor> Plan::run(Engine::State& engine, std::span<const Tensor> arguments, int64_t timeout_ms) const {
  RunState state(engine.threads, engine.config.optimize,
                 timeout_ms > 0 ? timeout_ms : engine.config.operation_timeout_ms);
  std::vector<Tensor> inputs(arguments.begin(), arguments.end());
  std::vector<Tensor> results(programs[0].results.size());
  try {
    programs[0].run(inputs, results, state);
  } catch (const Error&) {
    state.check_devices();  // what a card found in an earlier step is the first failure, and may be the cause
    throw;
  }
  state.check_devices();
  return results;
}

std::shared_ptr<const Plan> compile_plan(Engine::State& engine, FunctionLibrary& library, Block block,
                                         const Assumptions& assumptions) {
  auto plan = std::make_shared<Plan>();
  Compiler(engine, library, *plan).run(std::move(block), assumptions);
  return plan;
}

}  // namespace runnel
