// Padding with a constant or with mirror images.
#include "backend/kernel_table.h"
#include "geometry/rearrange.h"
#include "kernels/cpu/array/movement.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

class Paddings {
 public:
  explicit Paddings(const KernelContext& context) : values_(context.input(1).to_ints()) {
    const Dims shape = context.input(1).shape();
    const Dims expected = {context.input(0).rank(), 2};
    require(shape == expected, "paddings must have shape ", expected, ", but has ", shape);
  }

  int64_t before(int64_t axis) const { return values_[2 * axis]; }
  int64_t after(int64_t axis) const { return values_[2 * axis + 1]; }

  Dims resized(Dims shape, int64_t (*resize)(int64_t size, int64_t before, int64_t after)) const {
    for (int axis = 0; axis < shape.size(); ++axis) shape[axis] = resize(shape[axis], before(axis), after(axis));
    return shape;
  }

  // The unpadded part of a padded tensor along the first `axes` axes, with all of the others.
  View inside(const Dims& padded, int axes) const {
    View view = View::whole(padded);
    for (int axis = 0; axis < axes; ++axis) view.narrow(axis, before(axis), padded[axis] - before(axis) - after(axis));
    return view;
  }

  // A mirror image skips `edge` elements, and must fit in the rest.
  void require_mirrors_in(const Dims& shape, int64_t edge) const {
    for (int axis = 0; axis < shape.size(); ++axis) {
      for (const int64_t padding : {before(axis), after(axis)}) {
        require(padding == 0 || padding <= shape[axis] - edge, "cannot mirror ", padding,
                " elements of an axis of size ", shape[axis]);
      }
    }
  }

 private:
  Dims values_;
};

int64_t skipped_edge(const Attrs& attrs) { return attrs.get_string("mode") == "REFLECT" ? 1 : 0; }

MutableTensorView place_input(KernelContext& context, const Paddings& paddings, const Dims& padded) {
  const TensorView input = context.input(0);
  const MutableTensorView output = context.allocate_output(0, padded);
  copy_view(context, input, View::whole(input.shape()), output, paddings.inside(padded, input.rank()));
  return output;
}

struct Pad {
  void operator()(KernelContext& context) const {
    const Paddings paddings(context);
    const char* value = context.input_count() > 2 ? scalar_element(context.input(2), "constant_values") : kZeroElement;
    const Dims padded = paddings.resized(context.input(0).shape(), padded_size);
    if (element_count(padded) == context.input(0).size()) return context.forward_input(0, 0, padded);
    const MutableTensorView output = place_input(context, paddings, padded);
    for (int axis = 0; axis < padded.size(); ++axis) {
      const auto fill = [&](int64_t begin, int64_t size) {
        if (size > 0) fill_view(context, value, output, paddings.inside(padded, axis).narrow(axis, begin, size));
      };
      fill(0, paddings.before(axis));
      fill(padded[axis] - paddings.after(axis), paddings.after(axis));
    }
  }
};

// Calls visit(original, image) for the two margins of one axis of a padded tensor. Earlier axes' margins are left out.
void for_each_mirror(const Paddings& paddings, const Dims& padded, int axis, int64_t edge,
                     Callback<const View&, const View&> visit) {
  const View slab = paddings.inside(padded, axis);
  const int64_t before = paddings.before(axis);
  const int64_t after = paddings.after(axis);
  const int64_t end = padded[axis] - after;
  if (before > 0)
    visit(View(slab).narrow(axis, before + edge, before).reverse(axis), View(slab).narrow(axis, 0, before));
  if (after > 0) visit(View(slab).narrow(axis, end - 1 - edge, after, -1), View(slab).narrow(axis, end, after));
}

struct MirrorPad {
  explicit MirrorPad(const Attrs& attrs) : edge(skipped_edge(attrs)) {}

  void operator()(KernelContext& context) const {
    const Paddings paddings(context);
    const Dims padded = paddings.resized(context.input(0).shape(), padded_size);
    paddings.require_mirrors_in(context.input(0).shape(), edge);
    const MutableTensorView output = place_input(context, paddings, padded);
    for (int axis = padded.size() - 1; axis >= 0; --axis) {
      for_each_mirror(paddings, padded, axis, edge, [&](const View& original, const View& image) {
        copy_view(context, output, original, output, image);
      });
    }
  }

  int64_t edge;
};

// Calls visit(first) with the flat index at which each line of `length` elements of a view starts.
void for_each_line(KernelContext& context, const View& view, int64_t length, Callback<int64_t> visit) {
  context.parallel_for(element_count(view.sizes) / length, 100 + length, [&](int64_t first, int64_t last) {
    for (int64_t line = first; line < last; ++line) visit(line * length);
  });
}

// Undoes MirrorPad's copies in the reverse order, adding each image to its original.
template <class T>
struct MirrorPadGrad {
  explicit MirrorPadGrad(const Attrs& attrs) : edge(skipped_edge(attrs)) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const Paddings paddings(context);
    const Dims padded = input.shape();
    const Dims shape = paddings.resized(padded, cropped_size);
    paddings.require_mirrors_in(shape, edge);
    const MutableTensorView output = context.allocate_output(0, shape);
    if (output.size() == 0) return;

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
    const int64_t length = shape.empty() ? 1 : shape.back();
    for_each_line(context, inside, length, [&](int64_t first) {
      const Wide<T>* source = sums + inside.position(first);
      for (int64_t i = 0; i < length; ++i) output.data<T>()[first + i] = narrow<T>(source[i]);
    });
  }

  int64_t edge;
};

}  // namespace

void register_pad_kernels(KernelTable& table) {
  table.add_untyped<Pad>("Pad").types(kDataTypes);
  table.add_untyped<Pad>("PadV2").types(kDataTypes);
  table.add_untyped<MirrorPad>("MirrorPad").types(kDataTypes);
  table.add<MirrorPadGrad, Join<InexactTypes, IndexTypes>>("MirrorPadGrad");
}

}  // namespace runnel::cpu
