// Joins a product, the stages that turn its rows into weights, and the product that those weigh. That is attention in
// any spelling, with its masks and biases. Its gradient is two such products, their stages, and three that they weigh.
#include "geometry/attention.h"

#include <algorithm>

#include "ir/product_form.h"
#include "passes/rule.h"
#include "passes/stages.h"

namespace runnel {
namespace {

using Instructions = std::vector<const Instruction*>;

// A gradient's products stand close together, and looking further would cost quadratic time.
constexpr int kMaxGradientSpan = 512;

template <class Items, class Item>
bool contains(const Items& items, const Item& item) {
  return std::ranges::find(items, item) != items.end();
}

// The kernel lets any head of size 1 stretch, so labels that must not are left to the separate ops.
std::optional<std::string> equation_of(const Pass& pass, const Instruction& product, int first) {
  const std::optional<ProductForm> form =
      product.op == kContractionOp && product.is_plain() ? ProductForm::of(pass, product) : std::nullopt;
  if (!form || form->has_ellipsis() || !form->fixed_labels.empty()) return std::nullopt;
  return cat(form->factors[first], ",", form->factors[1 - first], "->", form->product);
}

bool may_be_scoring(const Pass& pass, const Instruction& product) {
  const DType dtype = pass.dtype(product.outputs[0]);
  if (!is_floating(dtype) || dtype == DType::kDouble) return false;
  const std::optional<std::string> equation = equation_of(pass, product, 0);
  return equation && ScoringForm::can_hold({*equation, 2});
}

// It is packed once, for a product of its own.
bool is_weight(const Pass& pass, ValueId id) {
  return pass.value(id).is_given() || (pass.producer(id) && pass.producer(id)->op == "ReadVariableOp");
}

struct Mixer {
  ValueId weights() const { return product->inputs[side]; }

  const Instruction* product;
  int side;
};

// Nothing if the products' axes are not those of attention.
std::optional<Instruction> attention(const Pass& pass, const Instructions& scorings, const StageGroup& stages,
                                     const std::vector<Mixer>& mixers) {
  const DType dtype = pass.dtype(scorings[0]->outputs[0]);
  Instruction fused{.op = std::string(kAttentionOp), .attrs = {{"T", dtype}}};
  std::vector<std::string> scoring;
  std::vector<std::string> mixing;
  ValueIds weights;
  Dims mixed;
  bool has_rows = true;
  bool sums_rows = false;
  for (const Instruction* product : scorings) {
    has_rows &= ScoringForm(scoring.emplace_back(*equation_of(pass, *product, 0))).shares_keys();
    fused.inputs.insert(fused.inputs.end(), product->inputs.begin(), product->inputs.end());
  }
  for (const Mixer& mixer : mixers) {
    const std::optional<std::string> equation = equation_of(pass, *mixer.product, mixer.side);
    if (!equation || !MixingForm::can_hold({*equation, 2}) || pass.dtype(mixer.weights()) != dtype) return std::nullopt;
    const MixingForm form(mixing.emplace_back(*equation));
    has_rows &= form.shares_factor();
    sums_rows |= form.sums_rows();
    if (!contains(weights, mixer.weights())) weights.push_back(mixer.weights());
    mixed.push_back(std::ranges::find(weights, mixer.weights()) - weights.begin());
    fused.inputs.push_back(mixer.product->inputs[1 - mixer.side]);
    fused.outputs.push_back(mixer.product->outputs[0]);
  }
  if ((sums_rows && !has_rows) || std::ranges::any_of(fused.inputs, [&](ValueId id) { return is_weight(pass, id); }))
    return std::nullopt;
  fused.inputs.insert(fused.inputs.end(), stages.inputs().begin() + std::ssize(scorings), stages.inputs().end());
  fused.attrs.set("scoring", std::move(scoring)).set("mixing", std::move(mixing)).set("mixed", std::move(mixed));
  stages.program(weights).write(fused.attrs, PointwiseProgram::kProgram);
  return fused;
}

// All that follows from a tensor of scores, up to the products that end it, and the scores' gradient that joins it.
class ScoreReaders {
 public:
  ScoreReaders(const Pass& pass, const Instruction& scoring)
      : scorings{&scoring}, pass_(pass), values_{scoring.outputs[0]} {
    for (size_t i = 0; i < values_.size() && is_closed; ++i) {
      for (const Instruction* reader : pass.users(values_[i], kMaxReaders))
        is_closed = is_closed && admit(*reader, values_[i]);
    }
    std::ranges::sort(stages, {}, [](const Instruction* stage) { return stage->place.position; });
  }

  bool is_closed = true;  // otherwise something else reads one of its values
  Instructions scorings;
  Instructions stages;
  std::vector<Mixer> mixers;

 private:
  bool admit(const Instruction& reader, ValueId value) {
    if (contains(stages, &reader)) return true;
    if (reader.op == kContractionOp) {
      const bool is_new = std::ranges::find(mixers, &reader, &Mixer::product) == mixers.end();
      mixers.push_back({&reader, reader.inputs[0] == value ? 0 : 1});
      return is_new && mixers.size() <= PointwiseProgram::kMaxOutputs && pass_.have_same_shape(value, values_[0]) &&
             contains(stages, pass_.producer(value));
    }
    if (stages.size() == PointwiseProgram::kMaxStages || reader.outputs.size() != 1) return false;
    if (!is_element_stage(pass_, reader) && !is_row_stage(pass_, reader)) return false;
    stages.push_back(&reader);
    values_.push_back(reader.outputs[0]);
    for (ValueId input : reader.inputs) {
      // The gradient may pass through some stages of its own first, such as a cast.
      for (int depth = 0; depth < 4 && pass_.producer(input) && is_element_stage(pass_, *pass_.producer(input));
           ++depth) {
        input = pass_.producer(input)->inputs[0];
      }
      const Instruction* maker = made_by(pass_, input, kContractionOp);
      if (!maker || scorings.size() > 1 || maker == scorings[0] || !pass_.have_same_shape(input, values_[0])) continue;
      if (pass_.dtype(input) != pass_.dtype(values_[0]) || !may_be_scoring(pass_, *maker)) continue;
      scorings.push_back(maker);
      values_.push_back(input);
    }
    return true;
  }

  const Pass& pass_;
  ValueIds values_;
};

// What stands between the first of the products and the last member, and needs their results. Nothing if one of those
// could not wait until after that, or a member needs it.
std::optional<Instructions> early_readers(const Pass& pass, const Instructions& members, const ValueIds& outputs) {
  ValueIds late;
  Instructions readers;
  int span = 0;
  const auto is_late = [&](ValueId id) { return contains(late, id); };
  const auto first =
      std::ranges::find_if(members, [&](const Instruction* member) { return contains(outputs, member->outputs[0]); });
  for (const Instruction* instruction = *first;; instruction = pass.after(instruction)) {
    if (!instruction || ++span > kMaxGradientSpan) return std::nullopt;
    const bool waits =
        std::ranges::any_of(instruction->inputs, is_late) || std::ranges::any_of(instruction->guards, is_late);
    const bool is_member = contains(members, instruction);
    if (waits && (is_member || !instruction->is_plain())) return std::nullopt;
    if (instruction == members.back()) return readers;
    if (waits) readers.push_back(instruction);
    if (waits || (is_member && contains(outputs, instruction->outputs[0])))
      late.insert(late.end(), instruction->outputs.begin(), instruction->outputs.end());
  }
}

}  // namespace

// The scores and their weights are computed again, so that the forward pass need not keep them.
bool fuse_attention_gradient(Pass& pass, const Instruction& root) {
  if (pass.planning.target.has_gpu() || !may_be_scoring(pass, root)) return false;
  ScoreReaders found(pass, root);
  const auto takes_rows = [&](const Instruction* stage) { return is_row_stage(pass, *stage); };
  if (!found.is_closed || found.scorings.size() < 2 || found.mixers.size() < 2 ||
      std::ranges::none_of(found.stages, takes_rows))
    return false;
  const auto position_of = [](const Instruction* instruction) { return instruction->place.position; };
  std::ranges::sort(found.mixers, {}, [&](const Mixer& mixer) { return position_of(mixer.product); });
  if (position_of(found.mixers[0].product) < position_of(found.scorings[1])) found.mixers.erase(found.mixers.begin());

  StageGroup stages(pass, {found.scorings[0]->outputs[0], found.scorings[1]->outputs[0]});
  for (const Instruction* stage : found.stages) {
    if (!stages.has_room_for(*stage)) return false;
    stages.add(*stage);
  }
  std::optional<Instruction> fused = attention(pass, found.scorings, stages, found.mixers);
  if (!fused || may_be_dead(pass, fused->inputs)) return false;
  Instructions members = found.stages;
  members.insert(members.end(), found.scorings.begin(), found.scorings.end());
  for (const Mixer& mixer : found.mixers) members.push_back(mixer.product);
  std::ranges::sort(members, {}, position_of);
  const auto is_inner = [&](ValueId id) { return contains(members, pass.producer(id)); };
  if (std::ranges::adjacent_find(members, {}, position_of) != members.end() ||
      std::ranges::any_of(fused->inputs, is_inner))
    return false;
  const std::optional<Instructions> readers = early_readers(pass, members, fused->outputs);
  if (!readers || !contains(fused->outputs, members.back()->outputs[0])) return false;
  const Instruction* next = pass.after(members.back());
  for (const Instruction* reader : *readers) pass.move_before(next ? *next : pass.exit(), *reader);
  pass.fuse(members, std::move(*fused));
  return true;
}

bool fuse_attention(Pass& pass, const Instruction& root) {
  const std::optional<StageGroup> group = may_be_scoring(pass, root) ? stages_after(pass, root, true) : std::nullopt;
  const auto takes_rows = [&](const Instruction* stage) { return is_row_stage(pass, *stage); };
  if (!group || std::ranges::none_of(group->members(), takes_rows)) return false;
  const ValueId weights = group->members().back()->outputs[0];
  if (pass.use_count(weights) != 1 || !may_be_equally_large(pass, weights, root.outputs[0])) return false;
  const Instruction& mixer = *pass.users(weights)[0];
  if (mixer.op != kContractionOp || mixer.place.epoch != root.place.epoch) return false;
  std::optional<Instruction> fused = attention(pass, {&root}, *group, {{&mixer, mixer.inputs[0] == weights ? 0 : 1}});
  if (!fused) {
    pass.note(mixer, "it takes a weight, or its axes are not those of attention");
    return false;
  }
  Instructions members = group->members();
  members.insert(members.begin(), &root);
  members.push_back(&mixer);
  pass.fuse(members, std::move(*fused));
  return true;
}

}  // namespace runnel
