#include "planner/frozen_variables.h"

#include "graph/function.h"
#include "graph/graph.h"
#include "runtime/builtin_table.h"
#include "runtime/device.h"
#include "runtime/plugins.h"
#include "runtime/variable.h"

namespace runnel {
namespace {

// A plan that held a large buffer would make the next update copy it, and then keep the old value alive.
constexpr size_t kMaxFrozenBytes = size_t{256} << 10;

Tensor on_host(const Tensor& value) { return value.device() ? copy_to(value, nullptr) : value; }

bool replaces_variables(std::string_view op) {
  const auto builtin = builtin_table().rows().find(op);
  return builtin != builtin_table().rows().end() && builtin->second.writes_variable;
}

bool writes_variables(std::string_view op) {
  bool writes = replaces_variables(op);
  for (const RnKernelRow* row : cpu_plugin().rows_for(op)) writes |= row->updated_inputs != 0;
  return writes;
}

// Whether any loop or function that `entry` reaches writes a variable. Which one is not worked out.
bool has_nested_writer(const Block& entry, FunctionLibrary& library) {
  std::vector<const Block*> blocks = {&entry};
  std::vector<FunctionRef> functions;
  while (!blocks.empty()) {
    const Block* block = blocks.back();
    blocks.pop_back();
    for (const Instruction& instruction : block->instructions) {
      if (block != &entry && writes_variables(instruction.op)) return true;
      for (const Block& inner : instruction.blocks) blocks.push_back(&inner);
      for (FunctionRef& function : functions_in(instruction.attrs)) functions.push_back(std::move(function));
    }
  }
  std::set<std::shared_ptr<const FunctionBody>> seen;
  while (!functions.empty()) {
    const FunctionRef function = std::move(functions.back());
    functions.pop_back();
    if (!library.find(function.name)) continue;  // an error, if it is ever called
    const auto [body, is_new] = seen.insert(library.instantiate(function));
    for (int id = 0; is_new && id < (*body)->graph->node_count(); ++id) {
      const Node& node = *(*body)->graph->node(id);
      if (writes_variables(node.op)) return true;
      for (FunctionRef& callee : functions_of(node)) functions.push_back(std::move(callee));
    }
  }
  return false;
}

}  // namespace

FrozenVariables::FrozenVariables(const Block& entry, FunctionLibrary& library, Freezing level) {
  for (const Instruction& instruction : entry.instructions) {
    if (!writes_variables(instruction.op)) continue;
    for (const ValueId input : instruction.inputs) {
      if (entry.values[input].dtype != DType::kResource) continue;
      if (!entry.constant(input)) return;  // it could be any variable
      (replaces_variables(instruction.op) ? replaced_ : updated_).insert(entry.constant(input)->to_object().get());
    }
  }
  if (!has_nested_writer(entry, library)) level_ = level;
}

BlockValue FrozenVariables::freeze(const Tensor& handle) {
  if (level_ == Freezing::kNothing || handle.size() != 1) return {};
  auto variable = std::dynamic_pointer_cast<const Variable>(handle.to_object());
  if (!variable || replaced_.contains(variable.get())) return {};
  // In this order, a write in between makes the plan stale rather than wrong.
  const Snapshot of_value{variable, &Variable::write_count, variable->write_count()};
  const Snapshot of_shape{variable, &Variable::reshape_count, variable->reshape_count()};
  const Tensor value = variable->peek();
  if (!value.has_value()) return {};
  const bool keeps_value =
      level_ == Freezing::kValues && !updated_.contains(variable.get()) && value.byte_size() <= kMaxFrozenBytes;
  snapshots_.push_back(keeps_value ? of_value : of_shape);
  return {value.dtype(), false, keeps_value ? on_host(value) : Tensor(), value.shape(), keeps_value};
}

bool FrozenVariables::are_current() const {
  for (const Snapshot& snapshot : snapshots_) {
    if ((*snapshot.variable.*snapshot.counter)() != snapshot.count) return false;
  }
  return true;
}

}  // namespace runnel
