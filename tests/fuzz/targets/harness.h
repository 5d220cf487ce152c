// What the targets of the core share.
#pragma once

#include <functional>

#include "base/attrs.h"
#include "base/session_config.h"
#include "base/tensor.h"
#include "fuzz/targets.h"

namespace runnel::fuzz {

// False if `action` fails in a way that an input may cause.
bool succeeds(const std::function<void()>& action);

// One thread, a short time-out, and no files but those that `scratch_file` makes.
SessionConfig contained_config();

// Writes a file in a folder that lasts as long as the process, and returns its path.
std::string scratch_file(const std::string& name, std::string_view contents);

std::vector<Tensor> run_eagerly(const std::string& op, const std::vector<Tensor>& inputs, const Attrs& attrs = {});

// Ops that would fill the fuzzer's log.
bool prints(std::string_view op);

}  // namespace runnel::fuzz
