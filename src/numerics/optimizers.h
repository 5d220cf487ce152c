// One element's step of each optimiser: structs in numerics::optimizer, listed in optimizer_ops.def.
//
//   static void step(V (&slots)[kSlots], V grad, const V (&scalars)[kScalars], bool option);
//
// The slots are the variable and its accumulators, and the scalars the hyperparameters, both in the op's input order.
// All are widened (float for the half types); store the slots through `narrow`.
#pragma once

#include "numerics/elementwise.h"

namespace runnel::numerics {

#include "numerics/formulas/optimizers.inc"

}  // namespace runnel::numerics
