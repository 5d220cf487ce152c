// Moving blocks of an image to and from the batch or the depth.
#include <algorithm>

#include "backend/kernel_table.h"
#include "geometry/patches.h"
#include "geometry/rearrange.h"
#include "kernels/cpu/array/movement.h"

namespace runnel::cpu {
namespace {

// The block and its paddings or crops: inputs for the ND ops, while the older ones have a square block.
struct BatchBlocks {
  BatchBlocks(const KernelContext& context, int64_t square_side) {
    const TensorView margins_input = context.input(context.input_count() - 1);
    block =
        square_side > 0 ? Dims{square_side, square_side} : context.input(1).require_rank(1, "block_shape").to_ints();
    margins = margins_input.to_ints();
    require(margins_input.rank() == 2 && margins_input.dim(1) == 2, "the paddings or crops must have two columns");
    if (square_side > 0) context.input(0).require_rank(4, "input");
  }

  // Each position in a block owns a part of the batch. Calls copy(in_space, in_batch) with its elements in both.
  void for_each_position(KernelContext& context, const Dims& space, const Dims& batch,
                         Callback<const View&, const View&> copy) const {
    const int64_t size = element_count(space);
    if (size == 0) return;
    const auto visit = [&](int64_t first, int64_t last) {
      for (int64_t position = first; position < last; ++position) {
        View in_space = View::whole(space);
        View in_batch = View::whole(batch).narrow(0, position * space[0], space[0]);
        int64_t rest = position;
        for (int i = block.size() - 1; i >= 0; rest /= block[i], --i) {
          const int64_t origin = rest % block[i] - margins[int64_t{2} * i];
          const int64_t skipped = std::max<int64_t>(ceil_div(-origin, block[i]), 0);
          const int64_t count = std::max<int64_t>(ceil_div(space[i + 1] - origin, block[i]) - skipped, 0);
          in_space.narrow(i + 1, origin + skipped * block[i], count, block[i]);
          in_batch.narrow(i + 1, skipped, count);
        }
        copy(in_space, in_batch);
      }
    };
    const int64_t positions = batch[0] / space[0];
    if (positions < context.thread_count()) return visit(0, positions);
    context.parallel_for(positions, size / positions, visit);
  }

  Dims block;
  Dims margins;
};

struct SpaceToBatch {
  explicit SpaceToBatch(const Attrs& attrs) : square_side(attrs.get_int_or("block_size", 0)) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const BatchBlocks blocks(context, square_side);
    const Dims shape = space_to_batch_shape(input.shape(), blocks.block, blocks.margins);
    const MutableTensorView output = element_count(shape) > input.size()
                                         ? allocate_filled(context, 0, shape, kZeroElement)
                                         : context.allocate_output(0, shape);
    blocks.for_each_position(context, input.shape(), shape, [&](const View& in_space, const View& in_batch) {
      copy_view(context, input, in_space, output, in_batch);
    });
  }

  int64_t square_side;
};

struct BatchToSpace {
  explicit BatchToSpace(const Attrs& attrs) : square_side(attrs.get_int_or("block_size", 0)) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const BatchBlocks blocks(context, square_side);
    const Dims shape = batch_to_space_shape(input.shape(), blocks.block, blocks.margins);
    const MutableTensorView output = context.allocate_output(0, shape);
    blocks.for_each_position(context, shape, input.shape(), [&](const View& in_space, const View& in_batch) {
      copy_view(context, input, in_batch, output, in_space);
    });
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
    const WindowAxis& down = axes[1];
    const WindowAxis& across = axes[2];

    // The pixel behind each tap of each patch, or -1 in the padding, is the same in every image.
    const int64_t taps_per_row = across.output * down.window * across.window;
    auto* const pixels = context.scratch<int64_t>(down.output * taps_per_row);
    int64_t* next = pixels;
    for (int64_t patch = 0; patch < down.output * across.output; ++patch) {
      for (int64_t i = 0; i < down.window; ++i) {
        const int64_t y = down.position(patch / across.output, i);
        for (int64_t j = 0; j < across.window; ++j) {
          const int64_t x = across.position(patch % across.output, j);
          *next++ = y >= 0 && y < down.input && x >= 0 && x < across.input ? y * across.input + x : -1;
        }
      }
    }

    const RunCopier pixel(images.dtype(), images.dim(3));
    const char* zeros = zero_run(context, images.dtype(), images.dim(3));
    const int64_t cost = taps_per_row * copy_cost(pixel.bytes());
    context.parallel_for(images.dim(0) * down.output, cost, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        pixel.gather(taps_per_row, pixels + row % down.output * taps_per_row,
                     images.data<char>() + row / down.output * down.input * across.input * pixel.bytes(), zeros,
                     patches.data<char>() + row * taps_per_row * pixel.bytes());
      }
    });
  }

  PatchSpec spec;
};

}  // namespace

void register_block_kernels(KernelTable& table) {
  for (const char* op : {"SpaceToBatch", "SpaceToBatchND"}) table.add_untyped<SpaceToBatch>(op).types(kDataTypes);
  for (const char* op : {"BatchToSpace", "BatchToSpaceND"}) table.add_untyped<BatchToSpace>(op).types(kDataTypes);
  table.add_untyped<SpaceToDepth>("SpaceToDepth").types(kDataTypes);
  table.add_untyped<DepthToSpace>("DepthToSpace").types(kDataTypes);
  table.add_untyped<ExtractImagePatches>("ExtractImagePatches").types(NumericTypes::kSet | DType::kBool);
}

}  // namespace runnel::cpu
