#include "compile/emit.h"

#include <algorithm>
#include <cstdio>

#include "base/stack.h"
#include "compile/buffer_tracker.h"
#include "compile/gpu_preferences.h"
#include "graph/node_order.h"
#include "passes/pipeline.h"
#include "runtime/builtin_table.h"
#include "runtime/card_parts.h"
#include "runtime/control_flow.h"
#include "runtime/side_by_side.h"

namespace runnel {
namespace {

// See Recorder. Text may come from a file, and a kernel with no variable for its state keeps that on the host.
bool is_recordable(const Block& block, const Instruction& instruction, const Placement& placement) {
  const auto has = [&](const ValueIds& ids, DType dtype) {
    return std::ranges::any_of(ids, [&](ValueId id) { return block.values[id].dtype == dtype; });
  };
  if (has(instruction.outputs, DType::kString)) return false;
  if (!instruction.is_stateful) return true;
  return placement.builtin ? placement.builtin->is_recordable : has(instruction.inputs, DType::kResource);
}

// Its kernel waits for the card, to learn the size of its result.
bool is_sized_by_data(std::string_view op) {
  constexpr std::string_view kFamilies[] = {"Where", "Unique", "Segment", "SparseSegment", "Dynamic", "NonMax"};
  return std::ranges::any_of(kFamilies, [&](std::string_view family) { return op.starts_with(family); });
}

// A weight that a step reads is recorded by its address, where as a part's argument it would be copied.
Step::Role role_of(const Block& block, const Instruction& instruction, const Placement& placement) {
  if (!is_repeatable(instruction) || !is_recordable(block, instruction, placement)) return Step::Role::kInTurn;
  const std::vector<DType> outputs = block.dtypes(instruction.outputs);
  if (placement.kernel && placement.device > 0) {
    return is_sized_by_data(instruction.op) ? Step::Role::kInTurn : Step::Role::kCardWork;
  }
  if (instruction.op == "ReadVariableOp" && is_inexact(outputs[0])) return Step::Role::kCardWork;
  const bool has_only_numbers =
      std::ranges::all_of(outputs, is_plain) && std::ranges::all_of(block.dtypes(instruction.inputs), is_plain);
  return has_only_numbers && !instruction.is_stateful ? Step::Role::kHostWork : Step::Role::kAheadOfCard;
}

// Adds a step that lacks only its operation.
Step& add_step(const Instruction& instruction, Operands& operands, Program& program) {
  Step& step = program.steps.emplace_back();
  step.node = instruction.name;
  step.op = instruction.op;
  if (instruction.op == kContractionOp || instruction.op == "Einsum")
    step.equation = instruction.attrs.get_string("equation");
  step.input_count = instruction.inputs.size();
  step.operands.reserve(instruction.inputs.size() + instruction.guards.size());
  for (const ValueId input : instruction.inputs) step.operands.push_back(operands.use(input));
  for (const ValueId guard : instruction.guards) step.operands.push_back(operands.use(guard));
  for (const ValueId output : instruction.outputs) step.outputs.push_back(operands.define(output));
  program.widest_step = std::max(program.widest_step, step.operands.size() + step.outputs.size());
  const bool takes_dead_inputs = is_merge(instruction.op) || instruction.op == kFrameOp;
  step.liveness = takes_dead_inputs ? Step::Liveness::kAlways : Step::Liveness::kAllInputs;
  return step;
}

void set_operation(Step& step, Environment& environment, const Block& block, const Instruction& instruction,
                   const Placement& placement, AttributeCompiler* attributes = nullptr) {
  step.device = placement.kernel ? environment.placer.open(placement.device) : nullptr;
  step.operation = environment.operation_for(block, instruction, placement, attributes);
  if (step.device) step.host_inputs = placement.kernel->host_inputs;
  if (!step.device || instruction.is_stateful || instruction.unfused) return;
  const Placement otherwise = environment.placer.place(instruction, false);
  if (otherwise.device > 0 || !otherwise.kernel) return;
  step.operation =
      make_host_fallback(std::move(step.operation), environment.operation_for(block, instruction, otherwise));
}

Program unfused_program(Environment& environment, const Block& block, bool prefers_gpu) {
  Program program;
  Operands operands(block, program);
  for (const ValueId argument : block.arguments) program.arguments.push_back(operands.define(argument));
  for (const Instruction& instruction : block.instructions) {
    Step& step = add_step(instruction, operands, program);
    try {
      const Placement placement = environment.placer.place(instruction, prefers_gpu);
      if (!placement.builtin && !placement.kernel) {
        fail(Code::kNotFound, environment.placer.describe_missing_kernel(instruction));
      }
      set_operation(step, environment, block, instruction, placement);
    } catch (const Error&) {
      rethrow_with_context(step.description());
    }
  }
  for (const ValueId result : block.results) program.results.push_back(operands.use(result));
  return program;
}

// Makes one step of the last two, which are those of these loops.
void join_twins(const Instruction& first, const Instruction& second, Program& program) {
  const auto twin = [](const Instruction& loop, const Step& step) {
    return TwinLoop{step.operation, step.input_count, step.outputs.size(),
                    static_cast<size_t>(loop.attrs.get_int(kTwinState)), loop.attrs.get_int(kTwinRows)};
  };
  const Step last = std::move(program.steps.back());
  program.steps.pop_back();
  Step& step = program.steps.back();
  step.operation = make_side_by_side(twin(first, step), twin(second, last));
  step.operands.insert(step.operands.end(), last.operands.begin(), last.operands.end());
  step.outputs.insert(step.outputs.end(), last.outputs.begin(), last.outputs.end());
  step.input_count += last.input_count;
  program.widest_step = std::max(program.widest_step, step.operands.size() + step.outputs.size());
}

void log_placement(const Instruction& instruction, const DeviceDescription& device) {
  if (!instruction.unfused) {
    std::fprintf(stderr, "%s: (%s): %s\n", instruction.name.c_str(), instruction.op.c_str(), device.name.c_str());
    return;
  }
  for (const Instruction& part : instruction.unfused->instructions) log_placement(part, device);
}

}  // namespace

void Emitter::emit(const Block& block, Program& program, int depth, bool plans_memory) {
  require_stack_room(depth);
  const std::vector<bool> prefers_gpu = gpu_preferences(block, environment_.placer);
  Operands operands(block, program, plan_.sizes, plan_.views);
  std::optional<BufferTracker> buffers;
  if (plans_memory && environment_.config.optimize) buffers.emplace(block, operands, plan_.sizes, plan_.memory);
  for (const ValueId argument : block.arguments) program.arguments.push_back(operands.define(argument));
  program.steps.reserve(block.instructions.size());
  bool may_start_again = depth == 0;
  size_t position = 0;
  const Instruction* first_twin = nullptr;
  for (const Instruction& instruction : block.instructions) {
    const bool goes_to_gpu = prefers_gpu[position++];
    if (!operands.takes_step(instruction)) {
      if (listener_) listener_(instruction, nullptr);
      continue;
    }
    Step& step = add_step(instruction, operands, program);
    step.commits = may_start_again && !is_repeatable(instruction);
    may_start_again &= !step.commits;
    const bool is_twin = !instruction.regions.empty() && instruction.attrs.has(kTwinRows);
    Placement placement;
    try {
      // The arena belongs to one thread.
      step.operation = control_flow_for(block, instruction, depth, plans_memory && !is_twin);
      if (step.operation) {
        step.kind = Step::Kind::kControl;
      } else {
        placement = set_kernel(step, block, instruction, goes_to_gpu);
      }
    } catch (const Error&) {
      if (!instruction.regions.empty()) throw;
      rethrow_with_context(step.description());
    }
    if (buffers) buffers->follow(instruction, placement, step);
    if (listener_) listener_(instruction, &step);
    if (is_twin && first_twin) join_twins(*first_twin, instruction, program);
    first_twin = is_twin && !first_twin ? &instruction : nullptr;
  }
  if (buffers) buffers->finish();
  for (const ValueId result : block.results) program.results.push_back(operands.use(result));
}

std::unique_ptr<Operation> Emitter::control_flow_for(const Block& block, const Instruction& instruction, int depth,
                                                     bool plans_memory) {
  const std::string_view op = instruction.op;
  if (op == kCallOp) return make_call(find_function_(block, instruction));
  if (instruction.regions.empty()) return nullptr;
  std::vector<const Program*> regions;
  for (const Block& region : instruction.regions) {
    Program& program = plan_.programs.emplace_back();
    emit(region, program, depth + 1, plans_memory);
    regions.push_back(&program);
  }
  if (op == kIfOp) return make_if(*regions[0], *regions[1]);
  if (op == kCaseOp) return make_case(std::move(regions));
  if (op == kWhileOp) return make_while(*regions[0], *regions[1]);
  if (op == kRepeatOp) return make_counted_loop(*regions[0]);
  return make_frame(*regions[0], instruction.attrs.at("is_invariant").as_bools());
}

// Leaves the step without an operation, and notes the reason, if there is no kernel.
Placement Emitter::set_kernel(Step& step, const Block& block, const Instruction& instruction, bool prefers_gpu) {
  if (instruction.op == kUnknownOp) {
    missing_.emplace(cat("Op type not registered '", instruction.attrs.get_string("op"), "'"), instruction.name);
    return {};
  }
  const Placer& placer = environment_.placer;
  const Placement placement = placer.place(instruction, prefers_gpu);
  if (!placement.builtin && !placement.kernel) {
    missing_.emplace(placer.describe_missing_kernel(instruction), instruction.name);
    return {};
  }
  if (environment_.config.log_device_placement) log_placement(instruction, placer.devices()[placement.device]);
  set_operation(step, environment_, block, instruction, placement, &attributes_);
  if (step.device) card_ = step.device;
  is_recordable_ &= is_recordable(block, instruction, placement);
  if (placer.has_gpu()) step.role = role_of(block, instruction, placement);
  if (instruction.unfused) {
    step.kind = Step::Kind::kFused;
    step.operation = make_fallback(
        std::move(step.operation), step.description(),
        [&environment = environment_, unfused = instruction.unfused, is_on_card = step.device != nullptr] {
          return unfused_program(environment, *unfused, is_on_card);
        });
  }
  return placement;
}

void Emitter::finish() {
  if (card_) plan_.memory.clear();  // a card has a pool of its own
  if (card_ && environment_.config.optimize) {
    plan_.replayer = std::make_unique<Replayer>(is_recordable_ ? &plan_.programs[0] : nullptr, plan_.premises, *card_);
    for (Program& program : plan_.programs) join_card_parts(program, *plan_.replayer);
  }
  if (missing_.empty()) return;
  std::vector<std::string> reasons;
  for (const auto& [reason, node] : missing_) reasons.push_back(cat(reason, " (needed by node '", node, "')"));
  fail(Code::kNotFound, "this run needs what Runnel lacks: ", join(reasons, "; "));
}

}  // namespace runnel
