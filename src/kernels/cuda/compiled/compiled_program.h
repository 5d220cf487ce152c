// A pointwise program, run by a kernel that is compiled for it.
#pragma once

#include "kernels/cuda/compiled/program_form.h"

namespace runnel::cuda {

// False, with nothing done, if the driver cannot compile it.
bool run_compiled(KernelContext& context, const ProgramForm& form, const TermAddresses& addresses);

}  // namespace runnel::cuda
