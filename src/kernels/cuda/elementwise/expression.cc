#include "kernels/cuda/elementwise/expression.h"

#include <algorithm>

namespace runnel::cuda {
namespace {

// Orders the steps depth first, so that most results are read by the very next step and need not be kept.
class Compiler {
 public:
  Compiler(const std::vector<Term>& terms, Program& program) : terms_(terms), uses_(terms.size()), program_(program) {}

  bool compile(int root) {
    count_reads(root);
    return program_.input_count <= kMaxProgramInputs && op_count_ <= kMaxSteps && compute(root);
  }

 private:
  struct Use {
    int reads_left = 0;
    int source = Step::kNone;  // where a step finds the term, if it is an input or is kept
  };

  void count_reads(int number) {
    if (uses_[number].reads_left++ > 0) return;
    const Term& term = terms_[number];
    if (!term.op) return add_input(number);
    ++op_count_;
    for (const int operand : term.operands) {
      if (operand != Term::kNone) count_reads(operand);
    }
  }

  void add_input(int number) {
    const int input = uses_[number].source = program_.input_count++;
    if (input >= kMaxProgramInputs) return;
    program_.inputs[input] = terms_[number].data;
    program_.shapes[input] = terms_[number].shape;
  }

  // Adds steps, the last of which gives this term.
  bool compute(int number) {
    const Term& term = terms_[number];
    int previous = Term::kNone;
    for (const int operand : term.operands) {
      if (operand == Term::kNone || operand == previous || uses_[operand].source != Step::kNone) continue;
      if (previous != Term::kNone && !keep(previous)) return false;
      if (!compute(operand)) return false;
      previous = operand;
      const bool is_read_elsewhere = uses_[operand].reads_left > std::ranges::count(term.operands, operand);
      if (is_read_elsewhere && !keep(operand)) return false;
    }
    program_.steps[program_.step_count++] = {term.op->code, read(term.operands[0], previous),
                                             read(term.operands[1], previous), Step::kNone, term.parameter};
    return true;
  }

  // For the term of the last step.
  bool keep(int number) {
    if (uses_[number].source != Step::kNone) return true;
    for (int place = 0; place < kKeptResults; ++place) {
      if (kept_[place] && kept_[place]->reads_left > 0) continue;
      kept_[place] = &uses_[number];
      uses_[number].source = Step::kFirstKept + place;
      program_.steps[program_.step_count - 1].kept_as = static_cast<uint8_t>(uses_[number].source);
      return true;
    }
    return false;
  }

  uint8_t read(int number, int previous) {
    if (number == Term::kNone) return Step::kNone;
    --uses_[number].reads_left;
    return static_cast<uint8_t>(number == previous ? Step::kPrevious : uses_[number].source);
  }

  const std::vector<Term>& terms_;
  std::vector<Use> uses_;
  const Use* kept_[kKeptResults] = {};
  int op_count_ = 0;
  Program& program_;
};

}  // namespace

int Expression::add_tensor(const void* data, const Dims& shape) {
  terms_.push_back({shape, data});
  return static_cast<int>(terms_.size()) - 1;
}

int Expression::add_op(const FormulaOp& op, const int* operands, float parameter, const Dims& shape) {
  // The one op of three operands is defined as these two, which spares every step a third set of registers.
  if (op.code == OpCode::kClipByValue) {
    const int capping[] = {operands[0], operands[2]};
    const int raising[] = {add_op(formula_op(OpCode::kMinimum), capping, 0, shape), operands[1]};
    return add_op(formula_op(OpCode::kMaximum), raising, 0, shape);
  }
  terms_.push_back(
      {shape, nullptr, &op, {operands[0], op.form == OperandForm::kUnary ? Term::kNone : operands[1]}, parameter});
  return static_cast<int>(terms_.size()) - 1;
}

std::optional<Program> Expression::compile(int term) const {
  std::optional<Program> program(Program{.dtype = dtype_});
  if (!Compiler(terms_, *program).compile(term)) program.reset();
  return program;
}

void interpret(const KernelContext& context, const Program& program, RunGuard guard, const MutableTensorView& output) {
  if (is_common(program.steps[0].op, program.dtype)) return interpret_common(context, program, guard, output);
  if (is_floating(program.dtype)) return interpret_real(context, program, guard, output);
  (is_complex(program.dtype) ? interpret_complex : interpret_integer)(context, program, guard, output);
}

}  // namespace runnel::cuda
