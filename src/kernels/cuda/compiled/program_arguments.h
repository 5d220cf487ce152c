#pragma once

#include "geometry/pointwise.h"
#include "kernels/cuda/elementwise/map_layout.h"

namespace runnel::cuda {

// What a compiled program learns only as it is launched. The axes are those of a MapLayout: of the elements, or of the
// rows if the program has row stages.
struct ProgramArguments {
  const void* reads[kMaxLayoutOperands];
  void* outputs[PointwiseProgram::kMaxOutputs];
  uint64_t inverses[kMaxMapAxes];  // 2^64 over each size, rounded up
  uint32_t sizes[kMaxMapAxes];
  uint32_t strides[kMaxMapAxes][kMaxLayoutOperands];
  uint32_t count;   // of elements or rows
  uint32_t length;  // of a row
  // The next kernel may then start at once. After a larger one its blocks would crowd onto whichever multiprocessors
  // are free.
  uint32_t is_tiny;
};

}  // namespace runnel::cuda
