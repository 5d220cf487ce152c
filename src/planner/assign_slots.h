#pragma once

#include "planner/block.h"
#include "runtime/program.h"

namespace runnel {

// Wires up a program that has one step per instruction. Each value is moved out of its slot at its last use, so that
// its memory is reused or freed as early as possible, and the slot serves another value.
void assign_slots(const Block& block, Program& program);

}  // namespace runnel
