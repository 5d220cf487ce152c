// A loop over a sequence of known length tests its counters on every turn, which costs as much as a small layer.
// Its turns can be counted beforehand if the condition only compares constants, and counters that start from them.
#include <algorithm>
#include <optional>

#include "base/error.h"
#include "graph/function.h"
#include "planner/lower.h"
#include "planner/optimize.h"

namespace runnel {
namespace {

// Within these, no counter of either width can overflow.
constexpr int64_t kMaxMagnitude = int64_t{1} << 20;
constexpr int64_t kMaxStep = 512;

// start + step * turn
struct Progression {
  int64_t start;
  int64_t step;
};

std::optional<int64_t> small_integer(const Tensor* value) {
  const bool is_index = value && (value->dtype() == DType::kInt32 || value->dtype() == DType::kInt64);
  if (!is_index || value->rank() != 0) return std::nullopt;
  const int64_t number = value->to_int();
  return number >= -kMaxMagnitude && number <= kMaxMagnitude ? std::optional(number) : std::nullopt;
}

class Counter {
 public:
  Counter(const Block& outer, const Instruction& loop, const Block& test, const Block& body)
      : outer_(outer), loop_(loop), test_(test), body_(body), makers_(body.values.size()) {
    for (const Instruction& instruction : body.instructions) {
      for (const ValueId output : instruction.outputs) makers_[output] = &instruction;
    }
  }

  // For each verdict in the condition, the first turn on which it is false.
  std::optional<int64_t> turns() const {
    std::vector<std::optional<int64_t>> ends(test_.values.size());
    for (const Instruction& instruction : test_.instructions) {
      if (!instruction.guards.empty() || (instruction.op != "Less" && instruction.op != "LogicalAnd")) return {};
      const ValueId a = instruction.inputs[0];
      const ValueId b = instruction.inputs[1];
      std::optional<int64_t>& end = ends[instruction.outputs[0]];
      if (instruction.op == "Less") end = first_turn_not_less(in_test(a), in_test(b));
      if (instruction.op == "LogicalAnd" && ends[a] && ends[b]) end = std::min(ends[a], ends[b]);
      if (!end) return {};
    }
    return ends[test_.results[0]];
  }

  std::optional<Progression> of_variable(size_t position) const {
    const std::optional<int64_t> start = small_integer(outer_.constant(loop_.inputs[position]));
    if (!start) return {};
    const ValueId argument = body_.arguments[position];
    if (body_.results[position] == argument) return Progression{*start, 0};
    const Instruction* sum = makers_[body_.results[position]];
    if (!sum || (sum->op != "AddV2" && sum->op != "Add") || !sum->guards.empty() || sum->inputs[0] != argument)
      return {};
    const std::optional<int64_t> step = small_integer(body_.constant(sum->inputs[1]));
    return step && *step > 0 && *step <= kMaxStep ? std::optional(Progression{*start, *step}) : std::nullopt;
  }

 private:
  std::optional<Progression> in_test(ValueId id) const {
    if (const std::optional<int64_t> constant = small_integer(test_.constant(id))) return Progression{*constant, 0};
    const auto argument = std::ranges::find(test_.arguments, id);
    return argument == test_.arguments.end() ? std::nullopt : of_variable(argument - test_.arguments.begin());
  }

  static std::optional<int64_t> first_turn_not_less(std::optional<Progression> a, std::optional<Progression> b) {
    if (!a || !b || a->step == 0 || b->step != 0) return {};
    return ceil_div(std::max<int64_t>(b->start - a->start, 0), a->step);
  }

  const Block& outer_;
  const Instruction& loop_;
  const Block& test_;
  const Block& body_;
  std::vector<const Instruction*> makers_;
};

void count_turns_of(const Block& outer, Instruction& loop, FunctionLibrary& library, const std::vector<int>& uses) {
  std::vector<DType> dtypes;
  for (const ValueId input : loop.inputs) dtypes.push_back(outer.values[input].dtype);
  const auto lower = [&](const char* attribute, const std::vector<DType>& results) {
    const FunctionRef& function = loop.attrs.get_function(attribute);
    const std::shared_ptr<const FunctionBody> definition = library.instantiate(function);
    check_signature(*definition, function.name, dtypes, results);
    return lower_function(*definition, function.name, loop.device);
  };
  const Block test = lower("cond", {DType::kBool});
  Block body = loop.blocks.empty() ? lower("body", dtypes) : loop.blocks[0];
  const Counter counter(outer, loop, test, body);
  const std::optional<int64_t> turns = counter.turns();
  if (!turns) return;
  // A counter that only the condition and its own sum read can now stand still.
  const std::vector<int> inner_uses = count_uses(body);
  for (size_t i = 0; i < loop.inputs.size(); ++i) {
    const bool is_unread =
        uses[loop.outputs[i]] == 0 && inner_uses[body.arguments[i]] == 1 && inner_uses[body.results[i]] == 1;
    if (is_unread && counter.of_variable(i)) body.results[i] = body.arguments[i];
  }
  loop.turns = turns;
  loop.blocks = {std::move(body)};
}

}  // namespace

void count_turns(Block& block, FunctionLibrary& library) {
  const std::vector<int> uses = count_uses(block);
  for (Instruction& instruction : block.instructions) {
    if (!is_while(instruction) || instruction.outputs.size() != instruction.inputs.size()) continue;
    try {
      count_turns_of(block, instruction, library, uses);
    } catch (const Error&) {
      // It is reported, with the loop's name, when the loop is compiled.
    }
  }
}

}  // namespace runnel
