#pragma once

#include "planner/block.h"

namespace runnel {

class Graph;

// Sets the shapes of an instruction's outputs from its op's shape rule. Unlike a graph's static shapes these are
// facts, resting on real inputs alone, so nothing is concluded from what handles and functions merely declare.
// `ops` is any graph with the op registry.
void infer_output_shapes(Block& block, const Instruction& instruction, const Graph& ops);

}  // namespace runnel
