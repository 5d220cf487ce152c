#include "planner/frozen_variables.h"

#include "graph/function.h"
#include "graph/graph.h"
#include "runtime/builtin_table.h"
#include "runtime/plugins.h"
#include "runtime/variable.h"

namespace runnel {
namespace {

bool writes_variables(std::string_view op) {
  const auto builtin = builtin_table().rows().find(op);
  bool writes = builtin != builtin_table().rows().end() && builtin->second.writes_variable;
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

FrozenVariables::FrozenVariables(const Block& entry, FunctionLibrary& library) {
  for (const Instruction& instruction : entry.instructions) {
    if (!writes_variables(instruction.op)) continue;
    for (const ValueId input : instruction.inputs) {
      if (entry.values[input].dtype != DType::kResource) continue;
      if (!entry.constant(input)) return;  // it could be any variable
      written_.insert(entry.constant(input)->to_object().get());
    }
  }
  is_enabled_ = !has_nested_writer(entry, library);
}

Tensor FrozenVariables::freeze(const Tensor& handle) {
  if (!is_enabled_ || handle.size() != 1) return {};
  auto variable = std::dynamic_pointer_cast<const Variable>(handle.to_object());
  if (!variable || written_.contains(variable.get())) return {};
  // In this order, a write in between makes the plan stale rather than wrong.
  const uint64_t version = variable->version();
  Tensor value = variable->peek();
  if (!value.has_value() || value.device()) return {};
  snapshots_.push_back({std::move(variable), version});
  return value;
}

bool FrozenVariables::are_current() const {
  for (const Snapshot& snapshot : snapshots_) {
    if (snapshot.variable->version() != snapshot.version) return false;
  }
  return true;
}

}  // namespace runnel
