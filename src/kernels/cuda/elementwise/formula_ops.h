// The rows of numerics/elementwise_ops.def, and which kernel serves each.
#pragma once

#include "geometry/elementwise.h"
#include "numerics/elementwise.h"

namespace runnel::cuda {

#define RUNNEL_VECTOR_OP RUNNEL_SCALAR_OP
#define RUNNEL_SCALAR_OP(op, ...) k##op,
enum class OpCode : uint8_t {
#include "numerics/elementwise_ops.def"
  // The interpreter's own.
  kCopy,
  kSetConditions,  // from the second operand, for the next step
  kSetThird,       // likewise
  kSelect,
  kBatchNormFactor,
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

constexpr bool is_formula(OpCode code) { return code < OpCode::kCopy; }
constexpr bool is_logical(OpCode code) { return formula_op(code).dtypes.bits == BoolType::kSet.bits; }

// Between real and complex, which the interpreter's values cannot do.
constexpr bool changes_domain(OpCode code) {
  return code == OpCode::kReal || code == OpCode::kImag || code == OpCode::kAngle || code == OpCode::kComplexAbs ||
         code == OpCode::kComplex;
}

constexpr bool runs_in_registers(OpCode code, DType dtype) {
  return (formula_op(code).dtypes.contains(dtype) || is_logical(code)) && !changes_domain(code);
}

// A clip is defined as a minimum and a maximum. Taking it so spares the floats' interpreters a third set of registers.
constexpr bool is_two_steps(OpCode code, DType dtype) { return code == OpCode::kClipByValue && is_floating(dtype); }

// Whether compiled programs have it for operands that are float, int32 or bool. Each element gets a copy of its code.
constexpr bool is_compilable(OpCode code, DType dtype) {
  return formula_op(code).dtypes.contains(dtype) && !changes_domain(code) &&
         formula_op(code).cost <= formula_op(OpCode::kPow).cost;
}

// The floating-point ops that networks run on large tensors. Their interpreter is unrolled.
constexpr bool is_common(OpCode code, DType dtype) {
  constexpr int kCostOfExp = formula_op(OpCode::kExp).cost;
  const FormulaOp& op = formula_op(code);
  if (!is_floating(dtype) || !runs_in_registers(code, dtype)) return false;
  return op.cost <= kCostOfExp || code == OpCode::kErf || code == OpCode::kErfc || code == OpCode::kLog ||
         code == OpCode::kLog1p || code == OpCode::kSoftplus || code == OpCode::kPow;
}

}  // namespace runnel::cuda
