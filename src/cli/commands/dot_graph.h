#pragma once

#include "cli/model/callable_model.h"

namespace runnel::cli {

// What the call computes, for Graphviz, with a box for each function. Constants and variables are left out.
std::string dot_graph(const CallableModel& model);

}  // namespace runnel::cli
