// The copies that move blocks of space to and from the batch, and patches to the depth.
#pragma once

#include "geometry/window.h"
#include "kernels/common/movement.h"

namespace runnel {

struct BatchBlocks {
  Dims block;
  Dims margins;  // a before and an after for each axis of the block
};

namespace device {

// Splits space into a part of the batch for each position in a block, with zeros in the margins, or joins the parts.
void move_blocks(KernelContext& context, MoveKind kind, const BatchBlocks& blocks, const TensorView& input,
                 const MutableTensorView& output);

// There is at least one patch. Taps outside the image give zeros.
void copy_patches(KernelContext& context, const WindowAxis& down, const WindowAxis& across, const TensorView& images,
                  const MutableTensorView& patches);

}  // namespace device

}  // namespace runnel
