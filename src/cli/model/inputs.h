// The values for a model's inputs, from files or from a seed.
#pragma once

#include "cli/data/csv.h"
#include "cli/model/callable_model.h"

namespace runnel::cli {

struct InputOptions {
  std::vector<std::string> files;   // "NAME=FILE", or "FILE"
  std::vector<std::string> values;  // "NAME=1.5"
  std::vector<std::string> shapes;  // "NAME=D,D"
  std::optional<int64_t> batch;
  uint64_t seed = 0;
  CsvOptions csv;
};

// Says on standard error which inputs are random, and what it guessed about files.
std::vector<Feed> make_feeds(const CallableModel& model, const InputOptions& options);

}  // namespace runnel::cli
