// The loops of the optimisers, with their types erased so that one kernel serves them all.
#pragma once

#include <cstdint>
#include <span>

#include "base/dtype.h"

namespace runnel::cpu {

inline constexpr int kMaxSlots = 4;
inline constexpr int kMaxScalars = 6;

// Every pointer is to widened elements: floats for the half types.
struct UpdateArguments {
  void* slots[kMaxSlots];
  const void* grad;
  const void* scalars;
  bool option;
};

using UpdateLoop = void (*)(const UpdateArguments& arguments, int64_t count);

// One row of numerics/optimizer_ops.def.
struct Optimizer {
  const char* ops[4];  // dense on a resource, dense on a reference, and the same two sparse; null where there is none
  DTypeSet dtypes;
  int slot_count;
  int scalar_count;
  int scalars_before_grad;
  const char* option;
  UpdateLoop (*loop)(DType dtype);
};

std::span<const Optimizer> optimizers();

}  // namespace runnel::cpu
