// Padding with a constant or with mirror images.
#include "kernels/common/pad.h"

#include "backend/kernel_table.h"
#include "geometry/rearrange.h"

namespace runnel {
namespace {

int64_t skipped_edge(const Attrs& attrs) { return attrs.get_string("mode") == "REFLECT" ? 1 : 0; }

struct Pad {
  void operator()(KernelContext& context) const {
    const Paddings paddings(context);
    const char* value = context.input_count() > 2 ? scalar_element(context.input(2), "constant_values") : kZeros;
    const Dims padded = paddings.resized(context.input(0).shape(), padded_size);
    if (element_count(padded) == context.input(0).size()) return context.forward_input(0, 0, padded);
    device::pad(context, paddings, value, context.allocate_output(0, padded));
  }
};

struct MirrorPad {
  explicit MirrorPad(const Attrs& attrs) : edge(skipped_edge(attrs)) {}

  void operator()(KernelContext& context) const {
    const Paddings paddings(context);
    const Dims padded = paddings.resized(context.input(0).shape(), padded_size);
    paddings.require_mirrors_in(context.input(0).shape(), edge);
    const MutableTensorView output = context.allocate_output(0, padded);
    place_input(context, paddings, output);
    for (int axis = padded.size() - 1; axis >= 0; --axis) {
      for_each_mirror(paddings, padded, axis, edge, [&](const View& original, const View& image) {
        copy_view(context, output, original, output, image);
      });
    }
  }

  int64_t edge;
};

struct MirrorPadGrad {
  explicit MirrorPadGrad(const Attrs& attrs) : edge(skipped_edge(attrs)) {}

  void operator()(KernelContext& context) const {
    const Paddings paddings(context);
    const Dims shape = paddings.resized(context.input(0).shape(), cropped_size);
    paddings.require_mirrors_in(shape, edge);
    const MutableTensorView output = context.allocate_output(0, shape);
    if (output.size() > 0) device::fold_mirrors(context, paddings, edge, output);
  }

  int64_t edge;
};

}  // namespace

Paddings::Paddings(const KernelContext& context) : values_(context.input(1).to_ints()) {
  const Dims shape = context.input(1).shape();
  const Dims expected = {context.input(0).rank(), 2};
  require(shape == expected, "paddings must have shape ", expected, ", but has ", shape);
}

Dims Paddings::resized(Dims shape, int64_t (*resize)(int64_t size, int64_t before, int64_t after)) const {
  for (int axis = 0; axis < shape.size(); ++axis) shape[axis] = resize(shape[axis], before(axis), after(axis));
  return shape;
}

View Paddings::inside(const Dims& padded, int axes) const {
  View view = View::whole(padded);
  for (int axis = 0; axis < axes; ++axis) view.narrow(axis, before(axis), padded[axis] - before(axis) - after(axis));
  return view;
}

void Paddings::require_mirrors_in(const Dims& shape, int64_t edge) const {
  for (int axis = 0; axis < shape.size(); ++axis) {
    for (const int64_t padding : {before(axis), after(axis)}) {
      require(padding == 0 || padding <= shape[axis] - edge, "cannot mirror ", padding, " elements of an axis of size ",
              shape[axis]);
    }
  }
}

void place_input(KernelContext& context, const Paddings& paddings, const MutableTensorView& output) {
  const TensorView input = context.input(0);
  copy_view(context, input, View::whole(input.shape()), output, paddings.inside(output.shape(), input.rank()));
}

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

void register_pad_kernels(KernelTable& table) {
  table.add_untyped<Pad>("Pad").types(device::movable_types()).host_inputs({1});
  table.add_untyped<Pad>("PadV2").types(device::movable_types()).host_inputs({1});
  table.add_untyped<MirrorPad>("MirrorPad").types(device::movable_types()).host_inputs({1});
  table.add_untyped<MirrorPadGrad>("MirrorPadGrad").types(MirrorGradientTypes::kSet).host_inputs({1});
}

}  // namespace runnel
