// What the fusion passes may touch, and their order.
#include "planner/optimize.h"

namespace runnel {

bool is_fusable(const Instruction& instruction) {
  const AttrValue* dtype = instruction.attrs.find("T");
  return instruction.guards.empty() && dtype && *dtype == AttrValue(DType::kFloat);
}

void fuse(Block& block) {
  fuse_layer_norms(block);
  fuse_epilogues(block);
  fuse_gathers(block);
  fuse_elementwise(block);
}

}  // namespace runnel
