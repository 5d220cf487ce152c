#pragma once

#include <map>

#include "graph/scope.h"

namespace runnel {

// Adds a While node that computes what the Enter/Exit loop of `exit` does, so that the loop can be differentiated.
// Returns the While's output for each Exit of the loop.
std::map<const Node*, Output> frame_to_while(Scope& scope, const Node& exit);

}  // namespace runnel
