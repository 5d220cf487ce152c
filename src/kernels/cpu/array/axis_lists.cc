// Ops on lists of axes and sizes, which only the host has a use for.
#include "backend/kernel_table.h"
#include "geometry/join.h"
#include "geometry/rearrange.h"
#include "kernels/cpu/array/movement.h"

namespace runnel::cpu {
namespace {

struct ConcatOffset {
  void operator()(KernelContext& context) const {
    Dims joined = context.input(1).require_rank(1, "each shape").to_ints();
    const int axis = canonical_axis(context.input(0).to_int("concat_dim"), joined.size());
    Dims offset = Dims::filled(joined.size(), 0);
    joined[axis] = 0;
    for (int i = 0; i < context.output_count(); ++i) {
      offset[axis] = joined[axis];
      append_along(joined, context.input(i + 1).require_rank(1, "each shape").to_ints(), axis);
      output_ints(context, i, {offset.size()}, offset.data());
    }
  }
};

struct InvertPermutation {
  void operator()(KernelContext& context) const {
    const Dims inverse = inverse_permutation(context.input(0).require_rank(1, "x").to_ints());
    output_ints(context, 0, {inverse.size()}, inverse.data());
  }
};

}  // namespace

void register_axis_list_kernels(KernelTable& table) {
  table.add_untyped<ConcatOffset>("ConcatOffset");
  table.add_untyped<InvertPermutation>("InvertPermutation").types(IndexTypes::kSet);
}

}  // namespace runnel::cpu
