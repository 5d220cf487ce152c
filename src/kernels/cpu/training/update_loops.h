// The loops of the optimisers, with their types erased so that one kernel serves them all.
#pragma once

#include "kernels/common/updates.h"

namespace runnel::cpu {

// Every pointer is to widened elements: floats for the half types.
struct UpdateArguments {
  void* slots[kMaxSlots];
  const void* grad;
  const void* scalars;
  bool option;
};

using UpdateLoop = void (*)(const UpdateArguments& arguments, int64_t count);

UpdateLoop update_loop(OptimizerCode code, DType dtype);

}  // namespace runnel::cpu
