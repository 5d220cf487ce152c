// Transposing, reversing, rolling and repeating.
#include "geometry/rearrange.h"

#include "backend/kernel_table.h"
#include "geometry/broadcast.h"
#include "kernels/cpu/array/movement.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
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
    dispatch(ComplexTypes{}, y.dtype(), [&]<class T>() {
      context.parallel_for(y.size(), 2, [values = y.data<T>()](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) values[i] = canonical(conjugate(values[i]));
      });
    });
  }
};

struct InvertPermutation {
  void operator()(KernelContext& context) const {
    const Dims inverse = inverse_permutation(context.input(0).require_rank(1, "x").to_ints());
    output_ints(context, 0, {inverse.size()}, inverse.data());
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
    const auto lengths = wide_ints(context, context.input(1).require_rank(1, "seq_lengths"));
    require(std::ssize(lengths) == input.dim(batch), "seq_lengths has ", lengths.size(), " entries for a batch of ",
            input.dim(batch));
    const int64_t steps = input.dim(time);
    for (const int64_t length : lengths) {
      require(length >= 0 && length <= steps, "the sequence length ", length, " is not in [0, ", steps, "]");
    }
    const View whole = View::whole(input.shape());
    const MutableTensorView output = context.allocate_output(0, whole.sizes);
    if (input.size() == 0) return;
    const int64_t cost = copy_cost(static_cast<int64_t>(input.byte_size() / lengths.size()));
    context.parallel_for(input.dim(batch), cost, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const View head = View(whole).narrow(batch, i, 1).narrow(time, 0, lengths[i]);
        const View tail = View(whole).narrow(batch, i, 1).narrow(time, lengths[i], steps - lengths[i]);
        copy_view(context, input, View(head).reverse(time), output, head);
        copy_view(context, input, tail, output, tail);
      }
    });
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

void register_rearrange_kernels(KernelTable& table) {
  table.add_untyped<Transpose>("Transpose").types(kDataTypes);
  table.add_untyped<ConjugateTranspose>("ConjugateTranspose").types(kDataTypes);
  table.add_untyped<InvertPermutation>("InvertPermutation").types(IndexTypes::kSet);
  table.add_untyped<Reverse>("Reverse").types(NumericTypes::kSet | DType::kBool | DType::kString);
  table.add_untyped<ReverseV2>("ReverseV2").types(NumericTypes::kSet | DType::kBool | DType::kString);
  table.add_untyped<ReverseSequence>("ReverseSequence").types(kDataTypes);
  table.add_untyped<Roll>("Roll").types(kDataTypes);
  table.add_untyped<Tile>("Tile").types(kDataTypes);
  table.add_untyped<BroadcastTo>("BroadcastTo").types(kDataTypes);
}

}  // namespace runnel::cpu
