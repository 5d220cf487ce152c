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

struct MoveBlocks {
  MoveBlocks(const Attrs& attrs, MoveKind kind) : square_side(attrs.get_int_or("block_size", 0)), kind(kind) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const BatchBlocks blocks = batch_blocks(context, square_side);
    const auto output_shape = kind == MoveKind::kSplit ? space_to_batch_shape : batch_to_space_shape;
    const Dims shape = output_shape(input.shape(), blocks.block, blocks.margins);
    device::move_blocks(context, kind, blocks, input, context.allocate_output(0, shape));
  }

  int64_t square_side;
  MoveKind kind;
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
  const auto add_move = [&](const char* op, MoveKind kind) -> KernelRowBuilder {
    return table.add_untyped<MoveBlocks>(op, kind).types(device::movable_types());
  };
  add_move("SpaceToBatch", MoveKind::kSplit).host_inputs({1});
  add_move("SpaceToBatchND", MoveKind::kSplit).host_inputs({1, 2});
  add_move("BatchToSpace", MoveKind::kJoin).host_inputs({1});
  add_move("BatchToSpaceND", MoveKind::kJoin).host_inputs({1, 2});
  table.add_untyped<SpaceToDepth>("SpaceToDepth").types(device::movable_types());
  table.add_untyped<DepthToSpace>("DepthToSpace").types(device::movable_types());
  table.add_untyped<ExtractImagePatches>("ExtractImagePatches").types(NumericTypes::kSet | DType::kBool);
}

}  // namespace runnel
