// The PTX of a pointwise program. Every stage rounds as its op does, and rows are reduced in the one order.
#pragma once

#include "kernels/cuda/compiled/program_form.h"

namespace runnel::cuda {

inline constexpr const char* kProgramKernel = "pointwise_program";

int block_threads(const ProgramForm& form, const ThreadShare& share);

// A module whose kProgramKernel takes ProgramArguments.
std::string program_module(const ProgramForm& form, const ThreadShare& share, int architecture);

// A module with that kernel of attention.ptx.cu, in which the program turns term 0, the scores, into their weights.
std::string attention_module(const std::string& kernel, const ProgramForm& form, const ThreadShare& share,
                             int architecture);

}  // namespace runnel::cuda
