// The rows of numerics/elementwise_ops.def, and which kernel serves each.
#pragma once

#include <string_view>

#include "geometry/elementwise.h"
#include "numerics/elementwise.h"

namespace runnel::cuda {

#define RUNNEL_VECTOR_OP RUNNEL_SCALAR_OP
#define RUNNEL_SCALAR_OP(op, ...) k##op,
enum class OpCode : uint8_t {
#include "numerics/elementwise_ops.def"
};
#undef RUNNEL_SCALAR_OP

struct FormulaOp {
  const char* name;
  OpCode code;
  OperandForm form;
  DTypeSet dtypes;
  int cost;
  numerics::element::Refusal refusal;
};

#define RUNNEL_SCALAR_OP(op, Formula, form, TypeList, cost) \
  {#op,                                                     \
   OpCode::k##op,                                           \
   OperandForm::form,                                       \
   TypeList::kSet,                                          \
   cost,                                                    \
   numerics::element::kRefusal<numerics::element::Formula>},
inline constexpr FormulaOp kFormulaOps[] = {
#include "numerics/elementwise_ops.def"
};
#undef RUNNEL_SCALAR_OP
#undef RUNNEL_VECTOR_OP

constexpr const FormulaOp& formula_op(OpCode code) { return kFormulaOps[static_cast<int>(code)]; }

// Null if there is none.
constexpr const FormulaOp* find_formula_op(std::string_view name) {
  for (const FormulaOp& op : kFormulaOps) {
    if (name == op.name) return &op;
  }
  return nullptr;
}

// Between real and complex, which the interpreter's values cannot do.
constexpr bool changes_domain(OpCode code) {
  return code == OpCode::kReal || code == OpCode::kImag || code == OpCode::kAngle || code == OpCode::kComplexAbs ||
         code == OpCode::kComplex;
}

// The floating-point ops that networks run on large tensors. Their interpreter is unrolled, and only they can be
// chained.
constexpr bool is_common(OpCode code, DType dtype) {
  constexpr int kCostOfExp = formula_op(OpCode::kExp).cost;
  const FormulaOp& op = formula_op(code);
  if (!is_floating(dtype) || !op.dtypes.contains(dtype) || changes_domain(code)) return false;
  return op.cost <= kCostOfExp || code == OpCode::kErf || code == OpCode::kErfc || code == OpCode::kLog ||
         code == OpCode::kLog1p || code == OpCode::kSoftplus || code == OpCode::kPow;
}

}  // namespace runnel::cuda
