#include "runtime/card_parts.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "backend/host_inputs.h"
#include "base/error.h"
#include "runtime/builtin_table.h"
#include "runtime/kernel_operation.h"
#include "runtime/replayer.h"
#include "runtime/run_state.h"

namespace runnel {
namespace {

// A replay itself takes three launches.
constexpr int kLeastKernels = 12;

// A stretch of a program's steps, in which no slot is used twice.
class Stretch {
 public:
  explicit Stretch(const Program& program) : program_(program) {}

  // False, with no effect, if the stretch must end before this step.
  bool add(const Step& original, const Device& card) {
    const std::optional<Place> place = place_for(original, card);
    if (!place) return false;
    Step& step = steps_.emplace_back(original);
    is_recorded_.push_back(*place != Place::kBefore);
    kernel_count_ += step.device ? 1 : 0;
    for (Operand& operand : step.operands) {
      if (operand.source == Operand::Source::kSlot) operand.index = read(operand);
    }
    for (int& output : step.outputs) {
      if (output != kNoSlot) output = define({output, *place});
    }
    return true;
  }

  int kernel_count() const { return kernel_count_; }
  Step joined(Replayer& replayer) const;

 private:
  // Where a value comes from.
  enum class Place : uint8_t { kOutside, kBefore, kRecordedOnHost, kRecordedOnCard };
  struct Value {
    int slot;
    Place place;
    bool is_spent = false;

    bool is_recorded() const { return place >= Place::kRecordedOnHost; }
  };

  Place place_of(const Operand& operand) const {
    const auto found = operand.source == Operand::Source::kSlot ? in_slot_.find(operand.index) : in_slot_.end();
    return found == in_slot_.end() ? Place::kOutside : values_[found->second].place;
  }

  std::optional<Place> place_for(const Step& step, const Device& card) const {
    if (step.role == Step::Role::kInTurn || (step.device && step.device != &card)) return std::nullopt;
    if (step.role == Step::Role::kCardWork) {
      for (size_t i = 0; i < step.input_count; ++i) {
        const bool is_on_card = place_of(step.operands[i]) == Place::kRecordedOnCard;
        if (is_on_card && is_host_input(step.host_inputs, i, step.input_count)) return std::nullopt;
      }
      return Place::kRecordedOnCard;
    }
    const auto builtin = builtin_table().rows().find(step.op);
    const BuiltinRow row = builtin == builtin_table().rows().end() ? BuiltinRow() : builtin->second;
    Place latest = Place::kBefore;
    for (size_t i = 0; i < step.operands.size(); ++i) {
      const Place place = place_of(step.operands[i]);
      if (place == Place::kRecordedOnCard && !mask_has(row.any_device_inputs, i)) return std::nullopt;
      latest = std::max(latest, place);
    }
    if (latest == Place::kBefore) return latest;
    if (step.role != Step::Role::kHostWork) return std::nullopt;
    return row.reads_shapes_only ? Place::kRecordedOnHost : latest;
  }

  int define(const Value& value) {
    values_.push_back(value);
    return in_slot_[value.slot] = static_cast<int>(values_.size()) - 1;
  }

  int read(const Operand& operand) {
    const auto found = in_slot_.find(operand.index);
    const int value = found != in_slot_.end() ? found->second : define({operand.index, Place::kOutside});
    values_[value].is_spent = operand.is_last_use;
    return value;
  }

  template <class Filter>
  std::vector<int> values_where(Filter filter) const {
    std::vector<int> numbers;
    for (int number = 0; number < std::ssize(values_); ++number) {
      if (filter(values_[number])) numbers.push_back(number);
    }
    return numbers;
  }

  Program extract(std::optional<bool> recorded, const std::vector<int>& arguments,
                  const std::vector<int>& results) const;

  const Program& program_;
  std::vector<Step> steps_;  // their slots are the numbers of values
  std::vector<bool> is_recorded_;
  std::vector<Value> values_;
  std::unordered_map<int, int> in_slot_;
  int kernel_count_ = 0;
};

// The steps that are recorded, or the others, or all, as a program.
Program Stretch::extract(std::optional<bool> recorded, const std::vector<int>& arguments,
                         const std::vector<int>& results) const {
  Program part;
  part.slot_count = values_.size();
  part.widest_step = program_.widest_step;
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (!recorded || *recorded == is_recorded_[i]) part.steps.push_back(steps_[i]);
  }
  for (const int result : results) part.results.push_back({.index = result});

  std::vector<bool> is_read_later(values_.size());
  const auto adopt = [&](std::vector<Operand>& operands) {
    for (auto operand = operands.rbegin(); operand != operands.rend(); ++operand) {
      if (operand->source == Operand::Source::kSlot) {
        operand->is_last_use = !is_read_later[operand->index];
        is_read_later[operand->index] = true;
      } else if (operand->source == Operand::Source::kConstant) {
        part.constants.push_back(program_.constants[operand->index]);
        operand->index = static_cast<int>(part.constants.size()) - 1;
      } else if (operand->source == Operand::Source::kVariable) {
        part.reads.push_back(program_.reads[operand->index]);
        operand->index = static_cast<int>(part.reads.size()) - 1;
      }
    }
  };
  const auto slot_of = [&](int value) { return value != kNoSlot && is_read_later[value] ? value : kNoSlot; };
  adopt(part.results);
  for (auto step = part.steps.rbegin(); step != part.steps.rend(); ++step) {
    std::ranges::transform(step->outputs, step->outputs.begin(), slot_of);
    adopt(step->operands);
  }
  std::ranges::transform(arguments, std::back_inserter(part.arguments), slot_of);
  return part;
}

// The results of `before` are the arguments of `recorded`, and then the part's first outputs. `recorded` gives the
// rest.
class CardPart final : public Operation {
 public:
  CardPart(Program in_order, Program before, Program recorded, Replayer& replayer)
      : in_order_(std::move(in_order)),
        before_(std::move(before)),
        recorded_(std::move(recorded)),
        replayer_(replayer) {
    for (const Step& step : recorded_.steps) {
      for (const Operand& operand : step.operands) {
        if (operand.view != kNoView) views_.insert(operand.view);
        if (operand.source == Operand::Source::kLayout) layout_values_.insert(operand.index);
      }
    }
  }

  void run(OpCall& call) const override {
    RunState& state = call.run;
    if (state.observer || Recorder::current()) return in_order_.run(call.inputs, call.outputs, state);
    std::vector<Tensor> values = run_before(call);
    const std::span<Tensor> arguments(values.data(), recorded_.arguments.size());
    const std::span<Tensor> results = call.outputs.last(recorded_.results.size());
    std::ranges::move(std::span(values).subspan(arguments.size()), call.outputs.begin());
    if (!replayer_.try_part(recorded_, key_of(state.layout()), arguments, results, state)) {
      recorded_.run(arguments, results, state);
    }
  }

 private:
  std::vector<Tensor> run_before(OpCall& call) const {
    std::vector<Tensor> inputs(call.inputs.begin(), call.inputs.end());
    std::vector<Tensor> values(before_.results.size());
    try {
      before_.run(inputs, values, call.run);
    } catch (const Error&) {
      in_order_.run(call.inputs, call.outputs, call.run);  // an earlier step of the card's may fail too
      throw;
    }
    std::ranges::fill(call.inputs, Tensor());
    return values;
  }

  // A recording holds the layout's values, so no other can come to have their addresses.
  std::string key_of(const Layout& layout) const {
    std::vector<int64_t> words;
    for (const int view : views_) words.insert(words.end(), layout.views[view].begin(), layout.views[view].end());
    for (const int value : layout_values_)
      words.push_back(reinterpret_cast<intptr_t>(layout.values[value].buffer().get()));
    return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(int64_t)};
  }

  Program in_order_;
  Program before_;
  Program recorded_;
  Replayer& replayer_;
  std::set<int> views_;
  std::set<int> layout_values_;
};

Step Stretch::joined(Replayer& replayer) const {
  const auto is_kept = [](const Value& value) { return value.place != Place::kOutside && !value.is_spent; };
  const std::vector<int> inputs = values_where([](const Value& value) { return value.place == Place::kOutside; });
  const std::vector<int> early =
      values_where([&](const Value& value) { return is_kept(value) && !value.is_recorded(); });
  const std::vector<int> late = values_where([&](const Value& value) { return is_kept(value) && value.is_recorded(); });
  std::set<int> handed;
  for (size_t i = 0; i < steps_.size(); ++i) {
    for (const Operand& operand : steps_[i].operands) {
      const bool is_slot = operand.source == Operand::Source::kSlot;
      if (is_recorded_[i] && is_slot && !values_[operand.index].is_recorded()) handed.insert(operand.index);
    }
  }
  const std::vector<int> arguments(handed.begin(), handed.end());
  const auto both = [](std::vector<int> first, const std::vector<int>& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  };
  const std::vector<int> outputs = both(early, late);

  Step step;
  step.operation =
      std::make_shared<CardPart>(extract(std::nullopt, inputs, outputs), extract(false, inputs, both(arguments, early)),
                                 extract(true, arguments, late), replayer);
  for (const int input : inputs) {
    step.operands.push_back({.is_last_use = values_[input].is_spent, .index = values_[input].slot});
  }
  for (const int output : outputs) step.outputs.push_back(values_[output].slot);
  step.input_count = inputs.size();
  step.kind = Step::Kind::kControl;
  return step;
}

}  // namespace

void join_card_parts(Program& program, Replayer& replayer) {
  std::vector<Step> steps;
  for (auto first = program.steps.begin(); first != program.steps.end();) {
    Stretch stretch(program);
    auto last = first;
    while (last != program.steps.end() && stretch.add(*last, replayer.device())) ++last;
    if (stretch.kernel_count() >= kLeastKernels) {
      steps.push_back(stretch.joined(replayer));
    } else {
      if (last == first) ++last;
      std::move(first, last, std::back_inserter(steps));
    }
    first = last;
  }
  program.steps = std::move(steps);
  for (const Step& step : program.steps) {
    program.widest_step = std::max(program.widest_step, step.operands.size() + step.outputs.size());
  }
}

}  // namespace runnel
