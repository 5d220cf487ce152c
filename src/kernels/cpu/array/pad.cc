#include "kernels/common/pad.h"

#include "kernels/cpu/array/movement.h"
#include "numerics/scalar.h"

namespace runnel::device {

using namespace cpu;

namespace {

// Calls visit(first) with the flat index at which each line of `length` elements of a view starts.
void for_each_line(KernelContext& context, const View& view, int64_t length, Callback<int64_t> visit) {
  context.parallel_for(element_count(view.sizes) / length, 100 + length, [&](int64_t first, int64_t last) {
    for (int64_t line = first; line < last; ++line) visit(line * length);
  });
}

template <class T>
void fold_mirrors_of(KernelContext& context, const Paddings& paddings, int64_t edge, const MutableTensorView& output) {
  const TensorView input = context.input(0);
  const Dims padded = input.shape();
  Wide<T>* sums = context.scratch<Wide<T>>(input.size());
  for (int64_t i = 0; i < input.size(); ++i) sums[i] = widen(input.data<T>()[i]);
  for (int axis = 0; axis < padded.size(); ++axis) {
    const int64_t length = product_of(padded, axis + 1, padded.size());
    for_each_mirror(paddings, padded, axis, edge, [&](const View& original, const View& image) {
      for_each_line(context, image, length, [&](int64_t first) {
        Wide<T>* target = sums + original.position(first);
        const Wide<T>* source = sums + image.position(first);
        for (int64_t i = 0; i < length; ++i) target[i] = add(target[i], source[i]);
      });
    });
  }
  const View inside = paddings.inside(padded, padded.size());
  const int64_t length = output.rank() == 0 ? 1 : output.shape().back();
  for_each_line(context, inside, length, [&](int64_t first) {
    const Wide<T>* source = sums + inside.position(first);
    for (int64_t i = 0; i < length; ++i) output.data<T>()[first + i] = narrow<T>(source[i]);
  });
}

}  // namespace

void pad(KernelContext& context, const Paddings& paddings, const void* value, const MutableTensorView& output) {
  const Dims padded = output.shape();
  place_input(context, paddings, output);
  for (int axis = 0; axis < padded.size(); ++axis) {
    const auto fill_margin = [&](int64_t begin, int64_t size) {
      if (size > 0) fill_view(context, value, output, paddings.inside(padded, axis).narrow(axis, begin, size));
    };
    fill_margin(0, paddings.before(axis));
    fill_margin(padded[axis] - paddings.after(axis), paddings.after(axis));
  }
}

void fold_mirrors(KernelContext& context, const Paddings& paddings, int64_t edge, const MutableTensorView& output) {
  dispatch(MirrorGradientTypes{}, output.dtype(),
           [&]<class T>() { fold_mirrors_of<T>(context, paddings, edge, output); });
}

}  // namespace runnel::device
