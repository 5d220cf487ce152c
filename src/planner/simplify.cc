#include <unordered_map>

#include "graph/node_order.h"
#include "planner/engine_state.h"
#include "planner/optimize.h"
#include "runtime/run_state.h"

namespace runnel {
namespace {

// A plan keeps its constants for good, so folding must not trade much memory for little time.
constexpr size_t kMaxFoldedGrowth = size_t{1} << 20;
constexpr size_t kMaxMergedConstantBytes = 64;

template <class T>
void append_bytes(std::string& key, const T* items, size_t count) {
  key.append(reinterpret_cast<const char*>(items), count * sizeof(T));
}

// Annotations such as _output_shapes and _class do not affect what is computed.
bool same_meaning(const Attrs& a, const Attrs& b) {
  for (const auto& [name, value] : a) {
    const AttrValue* other = b.find(name);
    if (!name.starts_with('_') && !(other && *other == value)) return false;
  }
  return true;
}

class Simplifier {
 public:
  Simplifier(Block& block, Engine::State& engine) : block_(block), engine_(engine), replacements_(block.values.size()) {
    for (ValueId id = 0; id < std::ssize(replacements_); ++id) replacements_[id] = block.constant(id) ? merged(id) : id;
  }

  void run() {
    for (Instruction& instruction : block_.instructions) {
      for (ValueId& input : instruction.inputs) input = replacements_[input];
      for (ValueId& guard : instruction.guards) guard = replacements_[guard];
      if (is_pure(instruction) && (fold(instruction) || reuse_earlier(instruction))) {
        instruction.is_root = false;
        instruction.outputs.clear();
      }
    }
    for (ValueId& result : block_.results) result = replacements_[result];
    remove_unused_instructions(block_);
  }

 private:
  // Calls are left out, since a function's signature may understate its effects.
  static bool is_pure(const Instruction& instruction) {
    if (!instruction.is_known || instruction.is_stateful || instruction.inputs.empty()) return false;
    if (instruction.op == "ReadFile") return false;  // its schema does not say that files change
    for (const auto& [name, value] : instruction.attrs) {
      if (value.kind() == AttrValue::Kind::kFunction) return false;
    }
    return true;
  }

  // The first small constant with the same contents.
  ValueId merged(ValueId id) {
    const Tensor& value = *block_.constant(id);
    if (!is_plain(value.dtype()) || value.byte_size() > kMaxMergedConstantBytes) return id;
    std::string key = cat(value.dtype(), value.shape());
    append_bytes(key, value.data<char>(), value.byte_size());
    return constants_.emplace(std::move(key), id).first->second;
  }

  bool fold(const Instruction& instruction) {
    if (!instruction.guards.empty() || is_switch(instruction.op)) return false;
    std::vector<Tensor> inputs;
    size_t input_bytes = 0;
    for (const ValueId input : instruction.inputs) {
      if (!block_.constant(input)) return false;
      input_bytes += inputs.emplace_back(*block_.constant(input)).byte_size();
    }
    std::vector<Tensor> outputs(instruction.outputs.size());
    if (!evaluate(instruction, inputs, outputs)) return false;
    size_t output_bytes = 0;
    for (const Tensor& output : outputs) {
      if (!output.has_value() || holds_objects(output.dtype())) return false;
      output_bytes += output.byte_size();
    }
    if (output_bytes > input_bytes + kMaxFoldedGrowth) return false;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const ValueId id = instruction.outputs[i];
      outputs[i].buffer()->mark_long_lived();
      block_.values[id].constant = std::move(outputs[i]);
      replacements_[id] = merged(id);
    }
    return true;
  }

  // A failure is left for the run to report, which may never reach this instruction.
  bool evaluate(const Instruction& instruction, std::span<Tensor> inputs, std::span<Tensor> outputs) {
    try {
      const Placement placement = engine_.placer.place(block_, instruction, false);
      if (placement.device != 0 || (!placement.builtin && !placement.kernel)) return false;
      RunState state(engine_.threads, false);
      OpCall call{inputs, outputs, state};
      engine_.operation_for(block_, instruction, placement)->run(call);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  bool reuse_earlier(Instruction& instruction) {
    std::string key = cat(instruction.op, ' ', instruction.device, ' ', instruction.inputs.size(), ' ');
    append_bytes(key, instruction.inputs.data(), instruction.inputs.size());
    append_bytes(key, instruction.guards.data(), instruction.guards.size());
    for (auto [entry, end] = expressions_.equal_range(key); entry != end; ++entry) {
      Instruction& earlier = *entry->second;
      if (!same_meaning(earlier.attrs, instruction.attrs)) continue;
      earlier.is_root |= instruction.is_root;
      for (size_t i = 0; i < instruction.outputs.size(); ++i) replacements_[instruction.outputs[i]] = earlier.outputs[i];
      return true;
    }
    expressions_.emplace(std::move(key), &instruction);
    return false;
  }

  Block& block_;
  Engine::State& engine_;
  std::unordered_map<std::string, ValueId> constants_;
  std::unordered_multimap<std::string, Instruction*> expressions_;
  std::vector<ValueId> replacements_;
};

}  // namespace

void simplify(Block& block, Engine::State& engine) { Simplifier(block, engine).run(); }

}  // namespace runnel
