#include "kernels/common/blocks.h"

#include <algorithm>

#include "kernels/cpu/array/movement.h"

namespace runnel::device {

using namespace cpu;

namespace {

// Each position in a block owns a part of the batch. Calls copy(in_space, in_batch) with its elements in both.
void for_each_position(KernelContext& context, const BatchBlocks& blocks, const Dims& space, const Dims& batch,
                       Callback<const View&, const View&> copy) {
  const Dims& block = blocks.block;
  const int64_t size = element_count(space);
  if (size == 0) return;
  const auto visit = [&](int64_t first, int64_t last) {
    for (int64_t position = first; position < last; ++position) {
      View in_space = View::whole(space);
      View in_batch = View::whole(batch).narrow(0, position * space[0], space[0]);
      int64_t rest = position;
      for (int i = block.size() - 1; i >= 0; rest /= block[i], --i) {
        const int64_t origin = rest % block[i] - blocks.margins[int64_t{2} * i];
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

}  // namespace

void move_blocks(KernelContext& context, MoveKind kind, const BatchBlocks& blocks, const TensorView& input,
                 const MutableTensorView& output) {
  if (kind == MoveKind::kJoin) {
    return for_each_position(context, blocks, output.shape(), input.shape(),
                             [&](const View& in_space, const View& in_batch) {
                               runnel::copy_view(context, input, in_batch, output, in_space);
                             });
  }
  if (output.size() > input.size()) fill(context, kZeros, output);
  for_each_position(context, blocks, input.shape(), output.shape(), [&](const View& in_space, const View& in_batch) {
    runnel::copy_view(context, input, in_space, output, in_batch);
  });
}

void copy_patches(KernelContext& context, const WindowAxis& down, const WindowAxis& across, const TensorView& images,
                  const MutableTensorView& patches) {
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

}  // namespace runnel::device
