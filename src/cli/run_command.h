// `runnel run`: one run of a model.
#pragma once

#include "callable_model.h"
#include "inputs.h"

namespace runnel::cli {

struct RunOptions {
  ModelOptions model;
  InputOptions inputs;
  std::string save_directory;
  bool print_all = false;
};

void run_command(const RunOptions& options);

}  // namespace runnel::cli
