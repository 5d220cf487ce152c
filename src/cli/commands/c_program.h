#pragma once

#include "cli/model/callable_model.h"

namespace runnel::cli {

// A C99 program that makes the call once, on inputs of zeros, and prints the start of each output.
std::string c_program(const CallableModel& model);

}  // namespace runnel::cli
