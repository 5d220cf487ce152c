// _FusedElementwise: several float ops in one pass over tiles that stay in the L1 cache. Each stage runs its op's own
// loop, so the bits are those of the separate ops.
//
// Values are numbered: the inputs, then the stages' results, the last of which is the output. The attribute `ops`
// names the stages, `operands` lists the values that they read, and `alphas` has each one's float attribute.
#include <algorithm>
#include <optional>
#include <vector>

#include "backend/kernel_table.h"
#include "kernels/cpu/elementwise/apply.h"
#include "kernels/cpu/elementwise/broadcast_reader.h"
#include "kernels/cpu/elementwise/vector_loops.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

// These bound the stack that a run takes.
constexpr int kMaxValues = 24;
constexpr int kMaxTiles = 6;
constexpr int kMaxReaders = 6;

struct Stage {
  ElementLoop loop;
  OperandForm form;
  int operands[kMaxOperands] = {};
  int tile = 0;  // where its result goes
  bool is_swish = false;
  bool is_absorbed = false;  // a later stage does its work
};

struct Value {
  int64_t size = 0;
  const void* data = nullptr;  // null for a result that exists only tile by tile
  int reader = -1;             // for a value that is stretched, other than a scalar
};

class FusedElementwise {
 public:
  explicit FusedElementwise(const Attrs& attrs) {
    const std::vector<std::string>& ops = attrs.get_strings("ops");
    const int64_t* operand = attrs.get_ints("operands").begin();
    for (size_t i = 0; i < ops.size(); ++i) {
      const FormulaOp* op = find_formula_op(ops[i]);
      require(op != nullptr, ops[i], " cannot be fused");
      Stage& stage = stages_.emplace_back(Stage{make_loop(*op, DType::kFloat), op->form});
      if (op->form == OperandForm::kBias) accepts_equal_shapes_ = false;
      stage.loop.parameter = attrs.get_floats("alphas").at(i);
      for (int k = 0; k < stage.loop.operand_count; ++k) stage.operands[k] = static_cast<int>(*operand++);
    }
    input_count_ = static_cast<int>(attrs.get_int("N"));
    for (size_t i = 0; i < ops.size(); ++i) {
      if (ops[i] == "Mul" && vector_swish_code(false).body) absorb_swish(ops, stages_[i]);
    }
    fits_ = input_count_ + stages_.size() <= kMaxValues && assign_tiles();
  }

  void operator()(KernelContext& context) const {
    if (!fits_) return context.decline();
    Value values[kMaxValues];
    for (int i = 0; i < input_count_; ++i) values[i] = {context.input(i).size(), context.input(i).raw()};
    if (const std::optional<Dims> shape = common_shape(context)) return compute(context, values, {}, *shape);

    Dims shapes[kMaxValues];
    const Dims& shape = infer_shapes(context, values, shapes);
    const int64_t size = element_count(shape);
    if (size == 0) return context.decline();
    BroadcastLayout layouts[kMaxReaders];
    size_t reader_count = 0;
    for (int i = 0; i < std::ssize(stages_); ++i) {
      const Stage& stage = stages_[i];
      if (stage.is_absorbed) continue;
      if (values[input_count_ + i].size < size) {
        compute_whole(context, stage, input_count_ + i, shapes, values);
        continue;
      }
      for (const int index : std::span(stage.operands, stage.loop.operand_count)) {
        Value& operand = values[index];
        if (operand.size == size || operand.size == 1 || operand.reader >= 0) continue;
        if (reader_count == kMaxReaders) return context.decline();
        operand.reader = static_cast<int>(reader_count);
        layouts[reader_count++] = BroadcastLayout(operand.data, DType::kFloat, shapes[index], shape);
      }
    }
    compute(context, values, {layouts, reader_count}, shape);
  }

 private:
  // The stage that computes `value`, if it is that op and has one reader.
  Stage* private_stage(const std::vector<std::string>& ops, int value, std::string_view op) {
    if (value < input_count_ || ops[value - input_count_] != op) return nullptr;
    int64_t reads = 0;
    for (const Stage& stage : stages_) {
      reads += std::count(stage.operands, stage.operands + stage.loop.operand_count, value);
    }
    Stage& stage = stages_[value - input_count_];
    return reads == 1 && !stage.is_swish ? &stage : nullptr;
  }

  // Makes one loop of x * Sigmoid(x) or x * Sigmoid(y * x), so that its loads and stores overlap its arithmetic.
  void absorb_swish(const std::vector<std::string>& ops, Stage& product) {
    for (const int side : {0, 1}) {
      const int x = product.operands[side];
      Stage* sigmoid = private_stage(ops, product.operands[1 - side], "Sigmoid");
      if (!sigmoid) continue;
      Stage* scaling = private_stage(ops, sigmoid->operands[0], "Mul");
      const bool is_scaled = scaling && (scaling->operands[0] == x || scaling->operands[1] == x);
      if (!is_scaled && sigmoid->operands[0] != x) continue;
      product.operands[0] = x;
      product.operands[1] = is_scaled ? scaling->operands[scaling->operands[0] == x ? 1 : 0] : x;
      product.loop.code = vector_swish_code(is_scaled);
      product.loop.cost += sigmoid->loop.cost;
      product.is_swish = sigmoid->is_absorbed = true;
      if (is_scaled) scaling->is_absorbed = true;
      return;
    }
  }

  // A tile is free again after the last stage that reads it, which may even write its own result there.
  bool assign_tiles() {
    int last_reader[kMaxValues] = {};
    for (int i = 0; i < std::ssize(stages_); ++i) {
      for (int k = 0; k < stages_[i].loop.operand_count; ++k) last_reader[stages_[i].operands[k]] = i;
    }
    int busy_until[kMaxTiles] = {};
    for (int i = 0; i < std::ssize(stages_); ++i) {
      int& tile = stages_[i].tile;
      while (tile < kMaxTiles && busy_until[tile] > i) ++tile;
      if (tile == kMaxTiles) return false;
      busy_until[tile] = last_reader[input_count_ + i];
    }
    return true;
  }

  // The shape of all the inputs, if they have one and every stage accepts that. Working through the stages' shapes
  // would take longer than computing a few hundred elements.
  std::optional<Dims> common_shape(const KernelContext& context) const {
    if (!accepts_equal_shapes_ || context.input(0).size() == 0) return std::nullopt;
    const TensorView first = context.input(0);
    for (int i = 1; i < input_count_; ++i) {
      const TensorView input = context.input(i);
      if (input.rank() != first.rank()) return std::nullopt;
      for (int axis = 0; axis < first.rank(); ++axis) {
        if (input.dim(axis) != first.dim(axis)) return std::nullopt;
      }
    }
    return first.shape();
  }

  const Dims& infer_shapes(const KernelContext& context, Value* values, Dims* shapes) const {
    for (int i = 0; i < input_count_; ++i) shapes[i] = context.input(i).shape();
    int result = input_count_ - 1;
    for (const Stage& stage : stages_) {
      Dims operands[kMaxOperands];
      for (int k = 0; k < stage.loop.operand_count; ++k) operands[k] = shapes[stage.operands[k]];
      shapes[++result] = align_operands(stage.form, {operands, static_cast<size_t>(stage.loop.operand_count)});
      values[result].size = element_count(shapes[result]);
    }
    return shapes[result];
  }

  // A result that is smaller than the output, such as a row's variance, would be computed many times over in tiles.
  static void compute_whole(KernelContext& context, const Stage& stage, int result, const Dims* shapes, Value* values) {
    const void* operands[kMaxOperands];
    Dims operand_shapes[kMaxOperands];
    for (int k = 0; k < stage.loop.operand_count; ++k) {
      operands[k] = values[stage.operands[k]].data;
      operand_shapes[k] = shapes[stage.operands[k]];
    }
    float* target = context.scratch<float>(values[result].size);
    apply_to_arrays(context, stage.loop, operands, operand_shapes, target, shapes[result]);
    values[result].data = target;
  }

  void compute(KernelContext& context, const Value* values, std::span<const BroadcastLayout> layouts,
               const Dims& shape) const {
    const MutableTensorView output = context.allocate_output(0, shape);
    int64_t cycles = 0;
    for (size_t i = 0; i < stages_.size(); ++i) {
      if (!stages_[i].is_absorbed && !values[input_count_ + i].data) cycles += stages_[i].loop.cycles(output.size());
    }
    parallel_elements(context, output.size(), cycles, [&](int64_t first, int64_t last) {
      compute_tiles(values, layouts, output.data<float>(), first, last);
    });
  }

  void compute_tiles(const Value* values, std::span<const BroadcastLayout> layouts, float* output, int64_t first,
                     int64_t last) const {
    alignas(64) float tiles[kMaxTiles][kTileFloats];
    BroadcastReader readers[kMaxReaders];
    for (size_t i = 0; i < layouts.size(); ++i) readers[i].start(layouts[i], first, last);
    while (first < last) {
      int64_t count = minimum(kTileFloats, last - first);
      for (size_t i = 0; i < layouts.size(); ++i) count = minimum(count, readers[i].reach());
      ElementRun stretched[kMaxReaders];
      for (size_t i = 0; i < layouts.size(); ++i) stretched[i] = readers[i].read(count);
      const auto run_of = [&](int index) -> ElementRun {
        const Value& value = values[index];
        if (!value.data) return {tiles[stages_[index - input_count_].tile], 1};
        if (value.reader >= 0) return stretched[value.reader];
        return value.size == 1 ? ElementRun{value.data, 0}
                               : ElementRun{static_cast<const float*>(value.data) + first, 1};
      };
      for (size_t i = 0; i < stages_.size(); ++i) {
        const Stage& stage = stages_[i];
        if (stage.is_absorbed || values[input_count_ + i].data) continue;
        ElementRun operands[kMaxOperands];
        for (int k = 0; k < stage.loop.operand_count; ++k) operands[k] = run_of(stage.operands[k]);
        stage.loop.run(operands, i + 1 == stages_.size() ? output + first : tiles[stage.tile], count);
      }
      first += count;
    }
  }

  std::vector<Stage> stages_;
  int input_count_ = 0;
  bool fits_ = false;
  bool accepts_equal_shapes_ = true;
};

}  // namespace

void register_fused_elementwise_kernels(KernelTable& table) {
  table.add_untyped<FusedElementwise>("_FusedElementwise").types(DType::kFloat).in_place({0, 1, 2, 3, 4, 5, 6, 7});
}

}  // namespace runnel::cpu
