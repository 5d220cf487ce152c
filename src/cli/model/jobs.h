// Runs a model in fresh processes, on this library or on another.
#pragma once

#include "cli/model/callable_model.h"
#include "cli/model/session_settings.h"
#include "cli/worker/protocol.h"

namespace runnel::cli {

using Environment = std::map<std::string, std::string>;

// One run on this library.
Job make_job(const CallableModel& model, const std::vector<Feed>& feeds, const SessionSettings& settings);

// The file of the library that the user means by `path`, which may also be its folder or its prefix.
std::string find_library(const std::string& path);

// `changes` are added to this process's environment. Throws std::runtime_error if the job fails.
Outcome run_job(const CallableModel& model, const Job& job, Environment changes = {});

PlainTensor to_plain(const Tensor& tensor);

}  // namespace runnel::cli
