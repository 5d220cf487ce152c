// The least work that a step's shapes call for.
#pragma once

#include "cli/model/callable_model.h"
#include "cli/worker/protocol.h"

namespace runnel::cli {

// Of each Einsum, by the node's name within its function. A step does not carry its attributes.
using Equations = std::map<std::string, std::string, std::less<>>;
Equations find_equations(const CallableModel& model);

// Two for each multiply-add of a matrix product or a convolution; 0 for any other op.
double count_flops(const Step& step, const Equations& equations);
// Each input read and each output written once; 0 for ops that only pass a buffer on.
double count_bytes(const Step& step);

}  // namespace runnel::cli
