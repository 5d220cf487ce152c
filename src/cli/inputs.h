// The values for a model's inputs, from files or from a seed.
#pragma once

#include "callable_model.h"

namespace runnel::cli {

struct InputOptions {
  std::vector<std::string> files;   // "NAME=FILE"
  std::vector<std::string> shapes;  // "NAME=D,D"
  uint64_t seed = 0;
};

// Says on standard error which inputs are random.
std::vector<Feed> make_feeds(const CallableModel& model, const InputOptions& options);

}  // namespace runnel::cli
