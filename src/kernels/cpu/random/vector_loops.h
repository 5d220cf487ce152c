// The hot loops of the random ops.
#pragma once

#include "numerics/philox.h"

namespace runnel::cpu {

// The first `count` blocks of the stream.
void generate_blocks(const numerics::PhiloxStream& stream, numerics::PhiloxBlock* blocks, int64_t count);

// numerics::normal_group for each block.
void normal_floats(const numerics::PhiloxBlock* blocks, float* values, int64_t count);

}  // namespace runnel::cpu
