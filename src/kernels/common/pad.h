// Padding input 0 by the amounts in input 1.
#pragma once

#include "kernels/common/movement.h"

namespace runnel {

using MirrorGradientTypes = Join<InexactTypes, IndexTypes>;

class Paddings {
 public:
  explicit Paddings(const KernelContext& context);

  int64_t before(int64_t axis) const { return values_[2 * axis]; }
  int64_t after(int64_t axis) const { return values_[2 * axis + 1]; }

  Dims resized(Dims shape, int64_t (*resize)(int64_t size, int64_t before, int64_t after)) const;
  // The unpadded part of a padded tensor along the first `axes` axes, with all of the others.
  View inside(const Dims& padded, int axes) const;
  // A mirror image skips `edge` elements, and must fit in the rest.
  void require_mirrors_in(const Dims& shape, int64_t edge) const;

 private:
  Dims values_;
};

// Copies the input into the middle of the output.
void place_input(KernelContext& context, const Paddings& paddings, const MutableTensorView& output);

// Calls visit(original, image) for the two margins of one axis of a padded tensor. Earlier axes' margins are left out.
void for_each_mirror(const Paddings& paddings, const Dims& padded, int axis, int64_t edge,
                     Callback<const View&, const View&> visit);

namespace device {

// `value` is kZeros, or points to one element. The output is larger than the input.
void pad(KernelContext& context, const Paddings& paddings, const void* value, const MutableTensorView& output);

// Undoes MirrorPad's copies: axis by axis from the first, it adds to each original its image in the margin before and
// then that in the margin after. The output is not empty.
void fold_mirrors(KernelContext& context, const Paddings& paddings, int64_t edge, const MutableTensorView& output);

}  // namespace device

}  // namespace runnel
