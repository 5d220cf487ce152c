// Passes that make a block faster. None changes a bit of any result.
#pragma once

#include "planner/block.h"
#include "planner/engine.h"

namespace runnel {

// Computes what depends on constants alone, with the CPU's kernels, and computes repeated expressions once.
void simplify(Block& block, Engine::State& engine);

// Joins instructions into the CPU plug-in's fused kernels.
void fuse_for_cpu(Block& block);

// Parts of fuse_for_cpu.
bool is_fusable(const Instruction& instruction);  // unconditional, on floats, and not asked for on a GPU
void fuse_elementwise(Block& block);

}  // namespace runnel
