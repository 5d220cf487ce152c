#include <algorithm>
#include <unordered_map>

#include "graph/function.h"
#include "graph/graph.h"
#include "graph/node_order.h"
#include "ops/builtin_ops.h"
#include "planner/block_shapes.h"
#include "planner/engine_state.h"
#include "planner/frozen_variables.h"
#include "planner/optimize.h"
#include "runtime/resource_name.h"
#include "runtime/run_state.h"

namespace runnel {
namespace {

// A plan keeps its constants for good, so folding must not trade much memory for little time.
constexpr size_t kMaxFoldedGrowth = size_t{1} << 20;
constexpr size_t kMaxMergedConstantBytes = 64;
// Every link of a folded chain is held until the block is compiled, so their sum is bounded too.
constexpr size_t kSpareFoldedBytes = size_t{64} << 20;
constexpr size_t kFoldedBytesPerConstantByte = 4;
// Nodes that differ in their attributes alone are compared one by one.
constexpr int kMaxAlikeExpressions = 16;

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

// A failure is left for the run to report, which may never reach this instruction.
bool evaluate(const Block& block, const Instruction& instruction, Engine::State& engine, std::span<Tensor> inputs,
              std::span<Tensor> outputs) {
  try {
    const Placement placement = engine.placer.place(instruction, false);
    if (placement.device != 0 || (!placement.builtin && !placement.kernel)) return false;
    RunState state(engine.threads, false);
    OpCall call{inputs, outputs, state};
    engine.operation_for(block, instruction, placement)->run(call);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Calls are left out, since a function's signature may understate its effects.
bool is_pure(const Instruction& instruction) {
  if (instruction.op == "ReadFile") return false;  // its schema does not say that files change
  return is_known(instruction) && !instruction.is_stateful && !instruction.inputs.empty() &&
         functions_in(instruction.attrs).empty();
}

void drop(Instruction& instruction) {
  instruction.is_root = false;
  instruction.outputs.clear();
}

class Simplifier {
 public:
  Simplifier(Block& block, Engine::State& engine, FrozenVariables& frozen)
      : block_(block), engine_(engine), frozen_(frozen), replacements_(block.values.size()) {
    for (ValueId id = 0; id < std::ssize(replacements_); ++id) replacements_[id] = block.constant(id) ? merged(id) : id;
    for (const BlockValue& value : block.values) {
      if (value.constant.has_value()) foldable_bytes_ += kFoldedBytesPerConstantByte * value.constant.byte_size();
    }
  }

  bool run() {
    const Graph ops(builtin_ops());
    for (Instruction& instruction : block_.instructions) {
      for (ValueId& input : instruction.inputs) input = replacements_[input];
      for (ValueId& guard : instruction.guards) guard = replacements_[guard];
      std::erase_if(instruction.guards, [&](ValueId guard) { return !block_.values[guard].may_be_dead; });
      if (freeze_read(instruction)) {
        drop(instruction);
        continue;
      }
      infer_output_shapes(block_, instruction, ops);
      if (is_pure(instruction) && (reuse_earlier(instruction) || fold(instruction) || use_shape(instruction))) {
        drop(instruction);
      }
    }
    for (ValueId& result : block_.results) result = replacements_[result];
    remove_unused_instructions(block_);
    uses_shapes_ |= drop_idle_work(block_);
    uses_shapes_ |= narrow_broadcasts(block_);
    return uses_shapes_;
  }

 private:
  struct Expression {
    Instruction* instruction;
    std::vector<ValueId> outputs;  // which the instruction loses if it is folded
  };

  void define_constant(ValueId id, Tensor value, bool is_frozen) {
    block_.set_constant(id, std::move(value));
    block_.values[id].is_frozen = is_frozen;
    replacements_[id] = merged(id);
  }

  bool freeze_read(const Instruction& read) {
    if (read.op != "ReadVariableOp" || !read.guards.empty() || !block_.constant(read.inputs[0])) return false;
    const auto [entry, is_new] = variables_.try_emplace(read.inputs[0]);
    if (is_new) entry->second = frozen_.freeze(*block_.constant(read.inputs[0]));
    const BlockValue& known = entry->second;
    BlockValue& output = block_.values[read.outputs[0]];
    if (known.dtype != output.dtype) return false;
    output.shape = known.shape;
    if (known.is_frozen) define_constant(read.outputs[0], known.constant, true);
    return known.is_frozen;
  }

  // Answers a question about a known shape, or removes a reshaping that changes nothing.
  bool use_shape(const Instruction& instruction) {
    const std::string_view op = instruction.op;
    if (!instruction.guards.empty()) return false;
    if (op == "Shape" || op == "ShapeN" || op == "Size" || op == "Rank") return answer_from_shapes(instruction);
    const BlockValue& input = block_.values[instruction.inputs[0]];
    if (instruction.outputs.size() != 1 || !input.shape.is_fully_known()) return false;
    const ValueId output = instruction.outputs[0];
    if ((op == "Reshape" || op == "BroadcastTo" || op == "EnsureShape" || op == "Squeeze") &&
        block_.values[output].shape == input.shape &&
        (instruction.inputs.size() == 1 || block_.constant(instruction.inputs[1]))) {
      replacements_[output] = instruction.inputs[0];
      uses_shapes_ = true;
      return !instruction.is_root;  // a root stays, to keep its input computed
    }
    return false;
  }

  bool answer_from_shapes(const Instruction& question) {
    const std::string_view op = question.op;
    std::vector<Tensor> answers;
    try {
      for (const ValueId id : question.inputs) {
        const BlockValue& input = block_.values[id];
        if (input.may_be_dead || !input.shape.is_fully_known()) return false;
        const Dims& sizes = input.shape.dims();
        const DType dtype = block_.values[question.outputs[0]].dtype;
        answers.push_back(
            op.starts_with("Shape")
                ? Tensor::from_ints(sizes, dtype)
                : Tensor::from_ints({op == "Size" ? element_count(sizes) : sizes.size()}, dtype).reshaped({}));
      }
    } catch (const Error&) {
      return false;
    }
    for (size_t i = 0; i < answers.size(); ++i) define_constant(question.outputs[i], std::move(answers[i]), false);
    return uses_shapes_ = true;
  }

  // The first small constant with the same contents.
  ValueId merged(ValueId id) {
    const Tensor& value = *block_.constant(id);
    if (!is_plain(value.dtype()) || value.byte_size() > kMaxMergedConstantBytes) return id;
    std::string key = cat(value.dtype(), value.shape());
    append_bytes(key, value.data<char>(), value.byte_size());
    return constants_.emplace(std::move(key), id).first->second;
  }

  // A variable stays in memory beside whatever is folded from it, so its size earns no allowance.
  bool fold(const Instruction& instruction) {
    if (!instruction.guards.empty() || is_switch(instruction.op)) return false;
    std::vector<Tensor> inputs;
    size_t allowance = kMaxFoldedGrowth;
    bool is_frozen = false;
    for (const ValueId id : instruction.inputs) {
      const BlockValue& input = block_.values[id];
      if (!input.constant.has_value()) return false;
      inputs.push_back(input.constant);
      is_frozen |= input.is_frozen;
      if (!input.is_frozen) allowance += input.constant.byte_size();
    }
    allowance = std::min(allowance, foldable_bytes_);
    const auto is_affordable = [&](DType dtype, const PartialShape& shape) {
      double bytes = static_cast<double>(element_size(dtype));
      for (const int64_t size : shape.dims()) bytes *= static_cast<double>(size < 0 ? 1 : size);
      const bool is_view = instruction.op == "Reshape" || instruction.op == "ExpandDims" || instruction.op == "Squeeze";
      return !holds_objects(dtype) && (is_view || bytes <= static_cast<double>(allowance));
    };
    for (const ValueId id : instruction.outputs) {
      if (!is_affordable(block_.values[id].dtype, block_.values[id].shape)) return false;
    }
    std::vector<Tensor> outputs(instruction.outputs.size());
    if (!evaluate(block_, instruction, engine_, inputs, outputs)) return false;
    for (const Tensor& output : outputs) {
      if (!output.has_value() || !is_affordable(output.dtype(), output.shape())) return false;
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i].buffer()->is_long_lived()) foldable_bytes_ -= std::min(foldable_bytes_, outputs[i].byte_size());
      define_constant(instruction.outputs[i], std::move(outputs[i]), is_frozen);
    }
    return true;
  }

  bool reuse_earlier(Instruction& instruction) {
    std::string key = cat(instruction.op, ' ', instruction.device, ' ', instruction.inputs.size(), ' ');
    append_bytes(key, instruction.inputs.data(), instruction.inputs.size());
    append_bytes(key, instruction.guards.data(), instruction.guards.size());
    int alike = 0;
    for (auto [entry, end] = expressions_.equal_range(key); entry != end; ++entry, ++alike) {
      const auto& [earlier, outputs] = entry->second;
      if (!same_meaning(earlier->attrs, instruction.attrs)) continue;
      const bool was_dropped = earlier->outputs.size() != outputs.size();
      if (was_dropped && instruction.is_root) return false;  // it may have to keep its input computed
      earlier->is_root |= instruction.is_root;
      for (size_t i = 0; i < outputs.size(); ++i) replacements_[instruction.outputs[i]] = replacements_[outputs[i]];
      return true;
    }
    if (alike < kMaxAlikeExpressions) {
      expressions_.emplace(std::move(key), Expression{&instruction, instruction.outputs});
    }
    return false;
  }

  Block& block_;
  Engine::State& engine_;
  FrozenVariables& frozen_;
  bool uses_shapes_ = false;
  size_t foldable_bytes_ = kSpareFoldedBytes;
  std::unordered_map<ValueId, BlockValue> variables_;  // by handle
  std::unordered_map<std::string, ValueId> constants_;
  std::unordered_multimap<std::string, Expression> expressions_;
  std::vector<ValueId> replacements_;
};

}  // namespace

void resolve_variable_handles(Block& block, Engine::State& engine) {
  for (Instruction& instruction : block.instructions) {
    const std::string_view op = instruction.op;
    if ((op != "VarHandleOp" && op != "VariableV2" && op != "Variable") || !instruction.guards.empty()) continue;
    Tensor handle;
    if (resource_name(instruction.attrs, instruction.name) == kAnonymousName) continue;
    if (!evaluate(block, instruction, engine, {}, {&handle, 1})) continue;
    block.set_constant(instruction.outputs[0], std::move(handle));
    drop(instruction);
  }
  remove_unused_instructions(block);
}

bool simplify(Block& block, Engine::State& engine, FrozenVariables& frozen) {
  return Simplifier(block, engine, frozen).run();
}

}  // namespace runnel
