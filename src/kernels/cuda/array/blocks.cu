// Moving blocks of space to and from the batch, and patches to the depth, each in one launch.
#include "kernels/common/blocks.h"
#include "kernels/cuda/array/move.cuh"

namespace runnel::device {

using namespace cuda;

namespace {

constexpr int kMaxBlockAxes = 8;

// Counts through the words of the tensor that has the blocks in its batch: [positions, images, blocks..., run].
struct BlockRoute {
  __device__ __forceinline__ Move operator()(int64_t i, int word) const {
    auto rest = static_cast<uint64_t>(i);
    uint64_t position = image_words.quotient(rest);
    uint64_t offset = images.split(position) * image_stride + run_words.split(rest);
    bool is_inside = true;
#pragma unroll 1
    for (int axis = rank - 1; axis >= 0; --axis) {
      const auto& along = axes[axis];
      const uint64_t coordinate =
          along.blocks.split(rest) * along.block.value() + along.block.split(position) - along.before;
      is_inside &= coordinate < along.size;  // it wraps around in the margin before
      offset += coordinate * along.stride;
    }
    if (joins) return {input + i * word, is_inside ? output + offset * word : nullptr};
    return {is_inside ? input + offset * word : nullptr, output + i * word};
  }

  const char* input;
  char* output;
  bool joins;
  int rank;
  Divisor<uint64_t> run_words;
  Divisor<uint64_t> image_words;
  Divisor<uint64_t> images;
  int64_t image_stride;
  struct {
    Divisor<uint64_t> blocks;
    Divisor<uint64_t> block;
    int64_t before;
    uint64_t size;  // this and the strides are those of space
    int64_t stride;
  } axes[kMaxBlockAxes];
};

struct PatchAxis {
  explicit PatchAxis(const WindowAxis& axis) : patches(axis.output), taps(axis.window), window(axis) {}

  // At least `window.input` in the padding.
  __device__ __forceinline__ uint64_t pixel(uint64_t patch, uint64_t tap) const {
    return patch * window.stride + tap * window.dilation - window.pad_before;
  }

  Divisor<uint64_t> patches;
  Divisor<uint64_t> taps;
  WindowAxis window;
};

struct PatchRoute {
  __device__ __forceinline__ Move operator()(int64_t i, int word) const {
    auto image = static_cast<uint64_t>(i);
    const uint64_t offset = pixel_words.split(image);
    const uint64_t tap_across = across.taps.split(image);
    const uint64_t tap_down = down.taps.split(image);
    const uint64_t x = across.pixel(across.patches.split(image), tap_across);
    const uint64_t y = down.pixel(down.patches.split(image), tap_down);
    const uint64_t height = down.window.input;
    const uint64_t width = across.window.input;
    const uint64_t position = ((image * height + y) * width + x) * pixel_words.value() + offset;
    return {y < height && x < width ? images + position * word : nullptr, patches + i * word};
  }

  const char* images;
  char* patches;
  PatchAxis down;
  PatchAxis across;
  Divisor<uint64_t> pixel_words;
};

}  // namespace

void move_blocks(KernelContext& context, MoveKind kind, const BatchBlocks& blocks, const TensorView& input,
                 const MutableTensorView& output) {
  if (output.size() == 0) return;
  const int rank = blocks.block.size();
  if (rank > kMaxBlockAxes) fail(Code::kUnimplemented, "on the GPU, a block has at most ", kMaxBlockAxes, " axes");
  const bool joins = kind == MoveKind::kJoin;
  const Dims space = joins ? output.shape() : input.shape();
  const Dims batch = joins ? input.shape() : output.shape();
  const int64_t run = product_of(space, rank + 1, space.size()) * width_of(input);
  const int word = widest_word({run, address_of(input.raw()), address_of(output.raw())});
  const int64_t image_words = product_of(batch, 1, rank + 1) * (run / word);
  BlockRoute route{input.data<char>(),
                   output.data<char>(),
                   joins,
                   rank,
                   Divisor<uint64_t>(run / word),
                   Divisor<uint64_t>(image_words),
                   Divisor<uint64_t>(space[0]),
                   run / word};
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    route.axes[axis] = {Divisor<uint64_t>(batch[axis + 1]), Divisor<uint64_t>(blocks.block[axis]),
                        blocks.margins[2 * axis], static_cast<uint64_t>(space[axis + 1]), route.image_stride};
    route.image_stride *= space[axis + 1];
  }
  move_words(context, route, word, batch[0] * image_words);
}

void copy_patches(KernelContext& context, const WindowAxis& down, const WindowAxis& across, const TensorView& images,
                  const MutableTensorView& patches) {
  const int64_t pixel_bytes = images.dim(3) * width_of(images);
  const int word = widest_word({pixel_bytes, address_of(images.raw()), address_of(patches.raw())});
  const PatchRoute route{images.data<char>(), patches.data<char>(), PatchAxis(down), PatchAxis(across),
                         Divisor<uint64_t>(pixel_bytes / word)};
  move_words(context, route, word, patches.size() * width_of(patches) / word);
}

}  // namespace runnel::device
