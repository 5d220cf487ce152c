// What the element-wise interpreter runs. A kernel for every op and type would take too long to compile, so each type
// has one that switches on an op code, which is the same for all threads.
#pragma once

#include "kernels/cuda/elementwise/formula_ops.h"
#include "kernels/cuda/elementwise/operands.h"

namespace runnel::cuda {

inline constexpr int kMaxSteps = 32;
inline constexpr int kMaxProgramInputs = kMaxLayoutOperands;
// Results that can wait in registers for a step other than the next.
inline constexpr int kKeptResults = 3;

struct alignas(8) Step {
  // An operand is the number of an input, or one of these.
  static constexpr uint8_t kFirstKept = kMaxProgramInputs;
  static constexpr uint8_t kPrevious = kFirstKept + kKeptResults;
  static constexpr uint8_t kNone = kPrevious + 1;

  OpCode op;
  uint8_t first;
  uint8_t second;
  uint8_t kept_as;  // from kFirstKept, or kNone
  float parameter;
};

// Either all of its steps are common ones, or none is and no result is kept. The last step gives the output.
struct Program {
  DType dtype = DType::kInvalid;  // of every input, and of the output unless that is bool
  int step_count = 0;
  Step steps[kMaxSteps] = {};
  int input_count = 0;
  const void* inputs[kMaxProgramInputs] = {};
  Dims shapes[kMaxProgramInputs];  // each broadcasts to the output's
};

// The output is not empty, and may be an input of its shape. They do nothing if the guard has failed.
using Interpreter = void(const KernelContext& context, const Program& program, RunGuard guard,
                         const MutableTensorView& output);
Interpreter interpret_common;
Interpreter interpret_real;
Interpreter interpret_complex;
Interpreter interpret_integer;  // and bool

}  // namespace runnel::cuda
