// How the operands of element-wise ops line up.
#pragma once

#include <span>

#include "base/attrs.h"
#include "base/dtype.h"
#include "base/shape.h"

namespace runnel {

// The lists of types that numerics/elementwise_ops.def uses beside those of base/dtype.h.
using BoolType = Types<bool>;
using FullFloatTypes = Types<float, double>;
using SignedRealTypes = Join<FloatTypes, SignedTypes>;
using SignedNumericTypes = Join<SignedRealTypes, ComplexTypes>;
using EquatableTypes = Join<NumericTypes, BoolType>;

enum class OperandForm {
  kUnary,
  kBroadcast,  // two operands that broadcast
  kSameShape,  // two operands of one shape
  kBias,       // a tensor, and a vector along its last axis
  kBiasFirst,  // a tensor, and a vector along its second axis
  kClip,       // a tensor, and two bounds that are scalars or have its shape
  kSelect,     // a condition that is a scalar, picks rows, or has the one shape of the other two
  kSelectV2,   // three operands that broadcast
};

constexpr int operand_count(OperandForm form) {
  if (form == OperandForm::kUnary) return 1;
  return form == OperandForm::kClip || form == OperandForm::kSelect || form == OperandForm::kSelectV2 ? 3 : 2;
}

// `form`, or kBiasFirst where the node's data_format asks for it.
OperandForm form_for_node(OperandForm form, const Attrs& attrs);

// The result's shape. Fails if the operands do not fit the form.
PartialShape result_shape(OperandForm form, std::span<const PartialShape> operands);

// The same for known shapes, which it also rewrites so that plain broadcasting lines them up with the result.
Dims align_operands(OperandForm form, std::span<Dims> operands);

// False only if no run could broadcast the two.
bool may_broadcast(const PartialShape& a, const PartialShape& b);

// The axes over which a gradient is summed back to `shape`, after a broadcast with `other`: none if the two are equal,
// and otherwise those where `shape` has size 1 or no axis.
Dims axes_to_sum(const Dims& shape, const Dims& other);

}  // namespace runnel
