// A pointwise program as one launch of a kernel that is compiled for it.
#pragma once

#include "kernels/cuda/compiled/program_form.h"

namespace runnel::cuda {

// What each thread of that launch takes.
ThreadShare choose_share(const ProgramForm& form, const TermAddresses& addresses);

// False, with nothing done, if the driver cannot compile it.
bool run_compiled(const KernelContext& context, const ProgramForm& form, const TermAddresses& addresses);

}  // namespace runnel::cuda
