#include "planner/plan.h"

#include <cstdio>

#include "graph/function.h"
#include "graph/node_order.h"
#include "planner/assign_slots.h"
#include "planner/engine_state.h"
#include "planner/lower.h"
#include "planner/optimize.h"
#include "runtime/control_flow.h"
#include "runtime/run_state.h"

namespace runnel {
namespace {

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
  void run(Block block) {
    enqueue(std::move(block), true);
    for (; !queue_.empty(); queue_.pop_front()) compile(queue_.front());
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

  const Program& enqueue(Block block, bool optimize) {
    queue_.push_back({std::move(block), plan_.programs.emplace_back(), optimize});
    return plan_.programs.back();
  }

  void compile(Job& job) {
    Block& block = job.block;
    remove_unused_instructions(block);
    const bool optimize = job.optimize && engine_.config.optimize;
    if (optimize) simplify(block, engine_);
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

  const Program& function(const FunctionRef& callee, const Instruction& caller, const std::vector<DType>& arguments,
                          const std::vector<DType>& results) {
    const std::shared_ptr<const FunctionBody> body = library_.instantiate(callee);
    check_signature(*body, callee.name, arguments, results);
    const Program*& program = functions_[{body, caller.device}];
    if (!program) program = &enqueue(lower_function(*body, callee.name, caller.device), true);
    return *program;
  }

  std::unique_ptr<Operation> control_flow_for(const Block& block, Instruction& instruction) {
    const std::string_view op = instruction.op;
    const Attrs& attrs = instruction.attrs;
    if (op == kFrameOp) {
      return make_frame(enqueue(std::move(instruction.blocks[0]), true), attrs.at("is_invariant").as_bools());
    }
    const auto compiled = [&](const FunctionRef& callee, size_t first_argument) -> const Program& {
      return function(callee, instruction, dtypes_of(block, std::span(instruction.inputs).subspan(first_argument)),
                      dtypes_of(block, instruction.outputs));
    };
    if (op == kCallOp) return make_call(compiled(attrs.get_function("f"), 0));
    if (op == "If" || op == "StatelessIf") {
      const Program& then_branch = compiled(attrs.get_function("then_branch"), 1);
      return make_if(then_branch, compiled(attrs.get_function("else_branch"), 1));
    }
    if (op == "Case" || op == "StatelessCase") {
      std::vector<const Program*> branches;
      for (const FunctionRef& branch : attrs.get_functions("branches")) branches.push_back(&compiled(branch, 1));
      return make_case(std::move(branches));
    }
    if (op == "While" || op == "StatelessWhile") {
      const FunctionRef& condition = attrs.get_function("cond");
      const std::vector<Output> verdict = library_.instantiate(condition)->results;
      require(verdict.size() == 1, "the condition '", condition.name, "' must return one value");
      const Program& test = function(condition, instruction, dtypes_of(block, instruction.inputs), {verdict[0].dtype()});
      return make_while(test, compiled(attrs.get_function("body"), 0));
    }
    return nullptr;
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
  std::map<std::pair<std::shared_ptr<const FunctionBody>, std::string>, const Program*> functions_;  // by device too
  std::map<std::string, std::string> missing_;  // each reason, with the first node that it applies to
};

}  // namespace

std::vector<Tensor> Plan::run(Engine::State& engine, std::span<const Tensor> arguments, int64_t timeout_ms) const {
  RunState state(engine.threads, engine.config.optimize, timeout_ms > 0 ? timeout_ms : engine.config.operation_timeout_ms);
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

std::shared_ptr<const Plan> compile_plan(Engine::State& engine, FunctionLibrary& library, Block block) {
  auto plan = std::make_shared<Plan>();
  Compiler(engine, library, *plan).run(std::move(block));
  return plan;
}

}  // namespace runnel
