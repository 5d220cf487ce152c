#pragma once

#include "numerics/functions.h"

namespace runnel::cuda {

// numerics::exp of a logit less its row's highest, with the same bits in fewer instructions. A NaN may get any bits.
// Nothing overflows, and so a fixed second factor serves to round a subnormal result just once.
RUNNEL_INLINE float softmax_power(float shifted) {
  using namespace numerics;
  const ExpParts<float> parts = exp_parts(at_least(shifted, -105.0F));
  const float biased = parts.exponent + (integer_shifter<float>() + kExponentBias<float> + 64);
  return (parts.excess + 1) * from_bits(shift_left<kFractionBits<float>>(to_bits(biased))) * 0x1p-64F;
}

}  // namespace runnel::cuda
