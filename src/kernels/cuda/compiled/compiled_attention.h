// Attention as one launch of a kernel that is compiled for its program.
#pragma once

#include "geometry/attention.h"
#include "kernels/cuda/compiled/program_form.h"

namespace runnel::cuda {

// Of one dtype. A half type is multiplied on tensor cores.
struct AttentionTensors {
  DType dtype;
  const void* queries;
  const void* keys;
  const void* values;
  void* output;
};

// For weights that are summed along their rows. False, with nothing done, if no kernel suits the shapes.
bool attend_compiled(const KernelContext& context, const ScoringForm::Layout& scoring, const MixingForm::Layout& mixing,
                     const AttentionTensors& tensors, const ProgramForm& form, const TermAddresses& addresses);

}  // namespace runnel::cuda
