// _FusedElementwise: several float ops as one Program. The CPU's kernel describes the attributes.
#include "backend/kernel_table.h"
#include "kernels/cuda/elementwise/expression.h"

namespace runnel::cuda {
namespace {

struct Stage {
  const FormulaOp* op;
  float parameter;
  int operands[kMaxOperands] = {};
};

// A stage that is smaller than the output, such as the root of a row's variance, is computed anew for each element.
// That costs less than a launch of its own, unless the op is slow and the output large.
bool deserves_own_launch(const FormulaOp& op, int64_t size, int64_t output_size) {
  constexpr int64_t kLargeOutput = int64_t{1} << 22;
  constexpr int kLeastRepeats = 8;
  return output_size >= kLargeOutput && size <= output_size / kLeastRepeats && op.cost >= formula_op(OpCode::kDiv).cost;
}

class FusedElementwise {
 public:
  explicit FusedElementwise(const Attrs& attrs) {
    const int64_t* operand = attrs.get_ints("operands").begin();
    for (const std::string& name : attrs.get_strings("ops")) {
      const FormulaOp* op = find_formula_op(name);
      can_serve_ = op && is_common(op->code, DType::kFloat);
      if (!can_serve_) return;
      Stage stage{op, attrs.get_floats("alphas").at(stages_.size())};
      for (int k = 0; k < operand_count(op->form); ++k) stage.operands[k] = static_cast<int>(*operand++);
      stages_.push_back(stage);
    }
  }

  void operator()(KernelContext& context) const {
    if (!can_serve_) return context.decline();
    Expression expression(DType::kFloat);
    const std::vector<int> terms = add_terms(context, expression);
    const Dims shape = expression.shape(terms.back());
    const int64_t output_size = element_count(shape);
    if (output_size == 0 || shape.size() > kMaxMapAxes) return context.decline();
    for (size_t i = 0; i < stages_.size(); ++i) {
      const int term = terms[context.input_count() + i];
      if (deserves_own_launch(*stages_[i].op, element_count(expression.shape(term)), output_size)) {
        compute_ahead(context, expression, term);
      }
    }
    const std::optional<Program> program = expression.compile(terms.back());
    if (!program) return context.decline();
    interpret(context, *program, kUnguarded, context.allocate_output(0, shape));
  }

 private:
  // Returns the term of each input and then of each stage.
  std::vector<int> add_terms(const KernelContext& context, Expression& expression) const {
    std::vector<int> terms;
    terms.reserve(context.input_count() + stages_.size());
    for (int i = 0; i < context.input_count(); ++i) {
      terms.push_back(expression.add_tensor(context.input(i).raw(), context.input(i).shape()));
    }
    for (const Stage& stage : stages_) {
      const auto count = static_cast<size_t>(operand_count(stage.op->form));
      int operands[kMaxOperands] = {};
      Dims shapes[kMaxOperands];
      for (size_t k = 0; k < count; ++k) {
        operands[k] = terms[stage.operands[k]];
        shapes[k] = expression.shape(operands[k]);
      }
      terms.push_back(
          expression.add_op(*stage.op, operands, stage.parameter, align_operands(stage.op->form, {shapes, count})));
    }
    return terms;
  }

  static void compute_ahead(KernelContext& context, Expression& expression, int term) {
    const std::optional<Program> program = expression.compile(term);
    if (!program) return;
    const Dims& shape = expression.shape(term);
    const int64_t size = element_count(shape);
    const RnTensor result{context.scratch<float>(size), shape.data(), size, shape.size(),
                          static_cast<int32_t>(DType::kFloat)};
    interpret(context, *program, kUnguarded, MutableTensorView(&result));
    expression.replace_by_tensor(term, result.data);
  }

  std::vector<Stage> stages_;
  bool can_serve_ = false;
};

}  // namespace

void register_fused_elementwise_kernels(KernelTable& table) {
  table.add_untyped<FusedElementwise>("_FusedElementwise").types(DType::kFloat).in_place({0, 1, 2, 3, 4, 5, 6, 7});
}

}  // namespace runnel::cuda
