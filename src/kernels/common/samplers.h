// The ops that fill a tensor of a given shape with independent samples. A device supplies only the filling.
#pragma once

#include "backend/kernel_table.h"
#include "numerics/philox.h"

namespace runnel {

enum class Distribution { kUniform, kNormal, kTruncatedNormal, kInteger };

struct Draw {
  Distribution distribution;
  numerics::PhiloxStream stream;
  // For integers, as numerics::integer_group takes them once they are cut to the output's width.
  uint64_t lowest = 0;
  uint64_t range = 0;
};

// The output is not empty.
using FillWithSamples = void (*)(KernelContext& context, const Draw& draw, const MutableTensorView& output);

// Every input of these ops is read on the host.
void add_samplers(KernelTable& table, FillWithSamples fill);

}  // namespace runnel
