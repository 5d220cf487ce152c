// Moving blocks of an image to and from the batch or the depth.
#include "kernels/common/blocks.h"

#include "backend/kernel_table.h"
#include "geometry/patches.h"
#include "geometry/rearrange.h"

namespace runnel {
namespace {

// The block and its paddings or crops: inputs for the ND ops, while the older ones have a square block.
BatchBlocks batch_blocks(const KernelContext& context, int64_t square_side) {
  const TensorView margins = context.input(context.input_count() - 1);
  const Dims block =
      square_side > 0 ? Dims{square_side, square_side} : context.input(1).require_rank(1, "block_shape").to_ints();
  require(margins.rank() == 2 && margins.dim(1) == 2, "the paddings or crops must have two columns");
  if (square_side > 0) context.input(0).require_rank(4, "input");
  return {block, margins.to_ints()};
}

struct SpaceToBatch {
  explicit SpaceToBatch(const Attrs& attrs) : square_side(attrs.get_int_or("block_size", 0)) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const BatchBlocks blocks = batch_blocks(context, square_side);
    const Dims shape = space_to_batch_shape(input.shape(), blocks.block, blocks.margins);
    device::move_blocks(context, MoveKind::kSplit, blocks, input, context.allocate_output(0, shape));
  }

  int64_t square_side;
};

struct BatchToSpace {
  explicit BatchToSpace(const Attrs& attrs) : square_side(attrs.get_int_or("block_size", 0)) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const BatchBlocks blocks = batch_blocks(context, square_side);
    const Dims shape = batch_to_space_shape(input.shape(), blocks.block, blocks.margins);
    device::move_blocks(context, MoveKind::kJoin, blocks, input, context.allocate_output(0, shape));
  }

  int64_t square_side;
};

struct SpaceToDepth {
  explicit SpaceToDepth(const Attrs& attrs) : blocks(attrs.get_int("block_size"), attrs.get_string("data_format")) {}

  void operator()(KernelContext& context) const {
    const Dims depth = blocks.depth_shape(context.input(0).require_rank(blocks.rank(), "input").shape());
    output_view(context, 0, blocks.space_as_depth(depth), depth);
  }

  DepthBlocks blocks;
};

struct DepthToSpace {
  explicit DepthToSpace(const Attrs& attrs) : blocks(attrs.get_int("block_size"), attrs.get_string("data_format")) {}

  void operator()(KernelContext& context) const {
    const Dims depth = context.input(0).require_rank(blocks.rank(), "input").shape();
    const Dims space = blocks.space_shape(depth);
    output_view(context, 0, blocks.depth_as_space(depth), space);
  }

  DepthBlocks blocks;
};

struct ExtractImagePatches {
  explicit ExtractImagePatches(const Attrs& attrs) : spec(attrs) {}

  void operator()(KernelContext& context) const {
    const TensorView images = context.input(0);
    const MutableTensorView patches = context.allocate_output(0, spec.output_shape(images.shape()));
    if (patches.size() == 0) return;
    const WindowAxes axes = spec.axes(images.shape());
    device::copy_patches(context, axes[1], axes[2], images, patches);
  }

  PatchSpec spec;
};

}  // namespace

void register_block_kernels(KernelTable& table) {
  table.add_untyped<SpaceToBatch>("SpaceToBatch").types(device::movable_types()).host_inputs({1});
  table.add_untyped<SpaceToBatch>("SpaceToBatchND").types(device::movable_types()).host_inputs({1, 2});
  table.add_untyped<BatchToSpace>("BatchToSpace").types(device::movable_types()).host_inputs({1});
  table.add_untyped<BatchToSpace>("BatchToSpaceND").types(device::movable_types()).host_inputs({1, 2});
  table.add_untyped<SpaceToDepth>("SpaceToDepth").types(device::movable_types());
  table.add_untyped<DepthToSpace>("DepthToSpace").types(device::movable_types());
  table.add_untyped<ExtractImagePatches>("ExtractImagePatches").types(NumericTypes::kSet | DType::kBool);
}

}  // namespace runnel
