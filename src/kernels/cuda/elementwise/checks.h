// Checks of the values in a tensor on the card.
#pragma once

#include "backend/kernel_context.h"
#include "numerics/elementwise.h"

namespace runnel::cuda {

// Makes the run fail if an integer operand has an element that its op refuses, such as a zero divisor.
void report_refused(const KernelContext& context, numerics::element::Refusal refusal, const TensorView& operand);

}  // namespace runnel::cuda
