// Transposing, reversing, rolling and repeating.
#include "kernels/common/rearrange.h"

#include "backend/kernel_table.h"
#include "geometry/broadcast.h"
#include "geometry/rearrange.h"

namespace runnel {
namespace {

View transposed_input(const KernelContext& context) {
  const TensorView x = context.input(0);
  const Dims order = canonical_permutation(context.input(1).require_rank(1, "perm").to_ints(), x.rank());
  return View::whole(x.shape()).permuted(order);
}

struct Transpose {
  void operator()(KernelContext& context) const {
    const View view = transposed_input(context);
    output_view(context, 0, view, view.sizes);
  }
};

struct ConjugateTranspose {
  void operator()(KernelContext& context) const {
    if (!is_complex(context.input(0).dtype())) return Transpose()(context);
    const View view = transposed_input(context);
    const MutableTensorView y = context.allocate_output(0, view.sizes);
    copy_view(context, context.input(0), view, y, View::whole(view.sizes));
    device::conjugate_in_place(context, y);
  }
};

struct Reverse {
  void operator()(KernelContext& context) const {
    View view = View::whole(context.input(0).shape());
    const TensorView flags = context.input(1).require_rank(1, "dims");
    require(flags.size() == view.sizes.size(), "dims must have an entry for each axis of shape ", view.sizes);
    for (int axis = 0; axis < view.sizes.size(); ++axis) {
      if (flags.data<uint8_t>()[axis] != 0) view.reverse(axis);
    }
    output_view(context, 0, view, view.sizes);
  }
};

struct ReverseV2 {
  void operator()(KernelContext& context) const {
    View view = View::whole(context.input(0).shape());
    Dims uses = Dims::filled(view.sizes.size(), 0);
    for (const int64_t wanted : context.input(1).require_rank(1, "axis").to_ints()) {
      const int axis = canonical_axis(wanted, view.sizes.size());
      require(++uses[axis] == 1, "axis ", axis, " is given more than once");
      view.reverse(axis);
    }
    output_view(context, 0, view, view.sizes);
  }
};

struct ReverseSequence {
  explicit ReverseSequence(const Attrs& attrs)
      : seq_dim(attrs.get_int("seq_dim")), batch_dim(attrs.get_int("batch_dim")) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const int time = canonical_axis(seq_dim, input.rank());
    const int batch = canonical_axis(batch_dim, input.rank());
    require(time != batch, "seq_dim and batch_dim must differ, but both are ", time);
    const TensorView lengths = context.input(1).require_rank(1, "seq_lengths");
    require(lengths.size() == input.dim(batch), "seq_lengths has ", lengths.size(), " entries for a batch of ",
            input.dim(batch));
    device::reverse_sequences(context, batch, time, context.allocate_output(0, input.shape()));
  }

  int64_t seq_dim;
  int64_t batch_dim;
};

// Each shifted axis cuts the copy in two: what moves on, and what wraps around.
void roll_from(KernelContext& context, const MutableTensorView& output, const Dims& shifts, int axis, const View& from,
               const View& to) {
  while (axis < shifts.size() && shifts[axis] == 0) ++axis;
  if (axis == shifts.size()) return copy_view(context, context.input(0), from, output, to);
  const int64_t shift = shifts[axis];
  const int64_t rest = from.sizes[axis] - shift;
  roll_from(context, output, shifts, axis + 1, View(from).narrow(axis, 0, rest), View(to).narrow(axis, shift, rest));
  roll_from(context, output, shifts, axis + 1, View(from).narrow(axis, rest, shift), View(to).narrow(axis, 0, shift));
}

struct Roll {
  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0).require_rank_at_least(1, "input");
    require(context.input(1).rank() <= 1 && context.input(1).shape() == context.input(2).shape(),
            "shift and axis must be scalars, or vectors of one length");
    const Dims amounts = context.input(1).to_ints();
    const Dims axes = context.input(2).to_ints();
    Dims shifts = Dims::filled(input.rank(), 0);
    for (int i = 0; i < axes.size(); ++i) {
      const int axis = canonical_axis(axes[i], input.rank());
      const int64_t size = input.dim(axis);
      if (input.size() > 0) shifts[axis] = (shifts[axis] + amounts[i] % size + size) % size;
    }
    const View whole = View::whole(input.shape());
    roll_from(context, context.allocate_output(0, whole.sizes), shifts, 0, whole, whole);
  }
};

struct Tile {
  void operator()(KernelContext& context) const {
    const View input = View::whole(context.input(0).shape());
    const Dims multiples = context.input(1).require_rank(1, "multiples").to_ints();
    require(multiples.size() == input.sizes.size(), "multiples ", multiples,
            " must have an entry for each axis of shape ", input.sizes);
    Dims shape;
    View tiled;
    const auto add_axis = [&](int64_t size, int64_t stride) {
      if (size == 1) return;
      tiled.sizes.push_back(size);
      tiled.strides.push_back(stride);
    };
    for (int axis = 0; axis < multiples.size(); ++axis) {
      shape.push_back(tiled_size(input.sizes[axis], multiples[axis]));
      add_axis(multiples[axis], 0);
      add_axis(input.sizes[axis], input.strides[axis]);
    }
    output_view(context, 0, tiled, shape);
  }
};

struct BroadcastTo {
  void operator()(KernelContext& context) const {
    const Dims shape = context.input(1).require_rank(1, "shape").to_ints();
    output_view(context, 0, {shape, broadcast_strides(context.input(0).shape(), shape)}, shape);
  }
};

}  // namespace

std::string bad_sequence_length(int64_t length, int64_t steps) {
  return cat("the sequence length ", length, " is not in [0, ", steps, "]");
}

void register_rearrange_kernels(KernelTable& table) {
  const DTypeSet reversible(device::movable_types().bits & ~kQuantizedTypes.bits);
  table.add_untyped<Transpose>("Transpose").types(device::movable_types()).host_inputs({1});
  table.add_untyped<ConjugateTranspose>("ConjugateTranspose").types(device::movable_types()).host_inputs({1});
  table.add_untyped<Reverse>("Reverse").types(reversible).host_inputs({1});
  table.add_untyped<ReverseV2>("ReverseV2").types(reversible).host_inputs({1});
  table.add_untyped<ReverseSequence>("ReverseSequence").types(device::movable_types());
  table.add_untyped<Roll>("Roll").types(device::movable_types()).host_inputs({1, 2});
  table.add_untyped<Tile>("Tile").types(device::movable_types()).host_inputs({1});
  table.add_untyped<BroadcastTo>("BroadcastTo").types(device::movable_types()).host_inputs({1});
}

}  // namespace runnel
