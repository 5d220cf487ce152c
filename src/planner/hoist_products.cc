// A recurrent layer multiplies each item of its input by the same weights, and at a small batch size that takes as
// long as reading the weights. One product before the loop reads them once, and gives each row the same bits.
#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "graph/function.h"
#include "planner/frozen_variables.h"
#include "planner/lower.h"
#include "planner/optimize.h"

namespace runnel {
namespace {

constexpr int64_t kMaxBatch = 16;
constexpr double kMaxProductBytes = 16 << 20;

Instruction* producer_of(Block& block, ValueId id, std::string_view op) {
  const auto found = std::ranges::find_if(block.instructions, [&](const Instruction& instruction) {
    return instruction.op == op && instruction.guards.empty() && instruction.outputs[0] == id;
  });
  return found == block.instructions.end() ? nullptr : &*found;
}

// Whether it leaves every variable alone, and calls nothing that might not.
bool only_reads(const Block& block) {
  return std::ranges::all_of(block.instructions, [](const Instruction& instruction) {
    return is_known(instruction) && (!instruction.is_stateful || instruction.op == "ReadVariableOp") &&
           functions_in(instruction.attrs).empty();
  });
}

// One loop, with its functions lowered.
class Hoister {
 public:
  Hoister(Block& outer, Instruction& loop, FunctionLibrary& library, FrozenVariables& frozen)
      : outer_(outer), loop_(loop), frozen_(frozen), test_(lower("cond", library)), body_(lower("body", library)) {}

  // Returns the instructions that must run before the loop.
  std::vector<Instruction> run() {
    if (!only_reads(test_) || !only_reads(body_) || body_.results.size() != loop_.inputs.size()) return {};
    for (Instruction& instruction : body_.instructions) {
      if (instruction.op == "MatMul" && is_fusable(instruction)) try_to_hoist(instruction);
    }
    if (before_.empty()) return {};
    remove_unused_instructions(body_);
    loop_.blocks = {std::move(body_)};
    return std::move(before_);
  }

 private:
  Block lower(const char* attribute, FunctionLibrary& library) const {
    const FunctionRef& function = loop_.attrs.get_function(attribute);
    const std::shared_ptr<const FunctionBody> body = library.instantiate(function);
    require(body->arguments.size() == loop_.inputs.size(), "the loop does not fit its functions");
    return lower_function(*body, function.name, loop_.device);
  }

  // The position of a loop variable that the body passes on unchanged.
  std::optional<size_t> invariant_position(ValueId id) const {
    for (size_t i = 0; i < body_.arguments.size(); ++i) {
      if (body_.arguments[i] == id && body_.results[i] == id) return i;
    }
    return std::nullopt;
  }

  // Whether nothing could tell if the list held other items, apart from one TensorListGetItem and its one reader.
  bool is_read_once(size_t position, ValueId item) const {
    const std::vector<int> uses = count_uses(body_);
    return uses[item] == 1 && uses[body_.arguments[position]] == 2 &&
           count_uses(test_)[test_.arguments[position]] == 0 && count_uses(outer_)[loop_.outputs[position]] == 0;
  }

  PartialShape shape_of_weights(ValueId outer_id) const {
    const BlockValue& value = outer_.values[outer_id];
    if (value.dtype != DType::kResource) return value.shape;
    const BlockValue variable = value.constant.has_value() ? frozen_.freeze(value.constant) : BlockValue();
    return variable.dtype == DType::kFloat ? variable.shape : PartialShape();
  }

  static bool is_worthwhile(const PartialShape& items, const PartialShape& weights, bool transposed) {
    if (!items.is_fully_known() || items.rank() != 3 || !weights.is_fully_known() || weights.rank() != 2) return false;
    const double rows = static_cast<double>(items.dim(0)) * static_cast<double>(items.dim(1));
    return items.dim(2) == weights.dim(transposed ? 1 : 0) && items.dim(0) > 1 && items.dim(1) <= kMaxBatch &&
           rows * static_cast<double>(weights.dim(transposed ? 0 : 1)) * sizeof(float) <= kMaxProductBytes;
  }

  void try_to_hoist(Instruction& product) {
    Instruction* get_item = producer_of(body_, product.inputs[0], "TensorListGetItem");
    if (!get_item || product.attrs.get_bool("transpose_a")) return;
    const Instruction* read = producer_of(body_, product.inputs[1], "ReadVariableOp");
    const std::optional<size_t> list = invariant_position(get_item->inputs[0]);
    const std::optional<size_t> factor = invariant_position(read ? read->inputs[0] : product.inputs[1]);
    if (!list || !factor || !is_read_once(*list, product.inputs[0])) return;
    Instruction* make_list = producer_of(outer_, loop_.inputs[*list], "TensorListFromTensor");
    if (!make_list || outer_.values[make_list->inputs[0]].dtype != DType::kFloat) return;
    const ValueId items = make_list->inputs[0];
    ValueId weights = loop_.inputs[*factor];
    const bool transposed = product.attrs.get_bool("transpose_b");
    if (!is_worthwhile(outer_.values[items].shape, shape_of_weights(weights), transposed)) return;

    if (read) weights = emit(*read, {weights}, DType::kFloat);
    Instruction whole = product;
    whole.op = "BatchMatMulV2";
    whole.attrs = {{"T", DType::kFloat}, {"adj_x", false}, {"adj_y", transposed}};
    const ValueId products = emit(std::move(whole), {items, weights}, DType::kFloat);
    const ValueId any_shape = outer_.add_constant(Tensor::from_number(-1, outer_.values[make_list->inputs[1]].dtype));
    loop_.inputs[*list] = emit(*make_list, {products, any_shape}, DType::kVariant);
    make_list->is_root = true;  // it checks the items' shape

    get_item->outputs = product.outputs;
    get_item->is_root |= product.is_root;
    product = {};
  }

  ValueId emit(Instruction instruction, std::vector<ValueId> inputs, DType dtype) {
    const bool may_be_dead = std::ranges::any_of(inputs, [&](ValueId id) { return outer_.values[id].may_be_dead; });
    instruction.inputs = std::move(inputs);
    instruction.outputs = {outer_.add_value({dtype, may_be_dead})};
    return before_.emplace_back(std::move(instruction)).outputs[0];
  }

  Block& outer_;
  Instruction& loop_;
  FrozenVariables& frozen_;
  Block test_;
  Block body_;
  std::vector<Instruction> before_;
};

std::vector<Instruction> hoist_from(Block& block, Instruction& loop, FunctionLibrary& library,
                                    FrozenVariables& frozen) {
  const auto is_unstacked = [&](ValueId id) { return producer_of(block, id, "TensorListFromTensor") != nullptr; };
  if (!loop.guards.empty() || std::ranges::none_of(loop.inputs, is_unstacked)) return {};
  try {
    return Hoister(block, loop, library, frozen).run();
  } catch (const Error&) {
    return {};  // it is reported, with the loop's name, when the loop is compiled
  }
}

}  // namespace

bool hoist_products(Block& block, FunctionLibrary& library, FrozenVariables& frozen) {
  std::vector<Instruction>& instructions = block.instructions;
  bool has_hoisted = false;
  for (size_t i = 0; i < instructions.size(); ++i) {
    if (!is_while(instructions[i])) continue;
    const std::vector<Instruction> before = hoist_from(block, instructions[i], library, frozen);
    instructions.insert(instructions.begin() + static_cast<ptrdiff_t>(i), before.begin(), before.end());
    i += before.size();
    has_hoisted |= !before.empty();
  }
  return has_hoisted;
}

}  // namespace runnel
