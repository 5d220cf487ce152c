// Element-wise ops on tensors of one dtype, and how they become a Program.
#pragma once

#include <optional>
#include <vector>

#include "kernels/cuda/elementwise/program.h"

namespace runnel::cuda {

// A tensor, or an op on earlier terms.
struct Term {
  static constexpr int kNone = -1;

  Dims shape;
  const void* data = nullptr;
  const FormulaOp* op = nullptr;  // null for a tensor
  int operands[2] = {kNone, kNone};
  float parameter = 0;
};

class Expression {
 public:
  explicit Expression(DType dtype) : dtype_(dtype) {}

  // Both return the new term's number. An op's operands broadcast to `shape`.
  int add_tensor(const void* data, const Dims& shape);
  int add_op(const FormulaOp& op, const int* operands, float parameter, const Dims& shape);

  const Dims& shape(int term) const { return terms_[term].shape; }
  // From now on, this term is read instead of computed.
  void replace_by_tensor(int term, const void* data) { terms_[term] = {terms_[term].shape, data}; }

  // For a term that is an op. No value if it needs more steps, inputs or registers than a Program has.
  std::optional<Program> compile(int term) const;

 private:
  DType dtype_;
  std::vector<Term> terms_;
};

// Chooses the Interpreter.
void interpret(const KernelContext& context, const Program& program, RunGuard guard, const MutableTensorView& output);

}  // namespace runnel::cuda
