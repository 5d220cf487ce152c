// Finding elements: nonzero ones, distinct ones, the largest, and places in sorted rows.
#include "ops/array/rules.h"

namespace runnel {
namespace {

void where_shape(ShapeContext& context) { context.set_output(0, Dims{kUnknownDim, context.input(0).rank()}); }

void unravel_index_shape(ShapeContext& context) {
  context.set_output(0, context.input(1).with_rank(1).followed_by(context.input(0)));
}

void vectors_shape(ShapeContext& context) {
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, PartialShape::of_rank(1));
}

void unique_shape(ShapeContext& context) {
  vectors_shape(context);
  const std::optional<Dims> axes = context.input_count() > 1 ? context.ints(1) : Dims();
  const PartialShape x = axes && axes->empty() ? context.input(0).with_rank(1) : context.input(0);
  if (!axes || !x.has_rank()) return context.set_output(0, PartialShape::of_rank(x.rank()));
  Dims shape = x.dims();
  const int axis = axes->empty() ? 0 : canonical_axis((*axes)[0], shape.size());
  context.set_output(1, Dims{shape[axis]});
  shape[axis] = kUnknownDim;
  context.set_output(0, shape);
}

void bound_shape(ShapeContext& context) { context.set_output(0, context.input(1).with_rank(2)); }

void top_k_shape(ShapeContext& context) {
  if (!context.input(0).has_rank()) return;
  const int64_t length = context.input(0).dim(-1);
  const std::optional<int64_t> k = context.input_count() > 1 ? context.scalar_int(1) : context.attrs().get_int("k");
  if (k) require(*k >= 0 && (length < 0 || *k <= length), "k cannot be ", *k, " for shape ", context.input(0));
  Dims shape = context.input(0).dims();
  shape.back() = k.value_or(kUnknownDim);
  context.set_output(0, shape);
  context.set_output(1, shape);
}

void top_k_gradient(GradientContext& g) {
  const Value shape = g.shape_of(g.input(0), DType::kInt64);
  const Value rows = flat_positions(g, g.concat({g.head(shape, -1), g.ints({1}, DType::kInt64)}));
  const Value picks = rows * g.element(shape, -1) + g.cast(g.output(1), DType::kInt64);
  g.set(0, sum_picked(g, g.grad(), picks, shape, shape));
}

void in_top_k_shape(ShapeContext& context) {
  context.set_output(0, context.input(1).merged_with(Dims{context.input(0).with_rank(2).dim(0)}));
}

}  // namespace

void register_search_ops(OpRegistry& ops) {
  ops.add("Where(input: T) -> (index: int64) [T: type in {numeric, bool} = bool]", where_shape, no_gradient);
  ops.add("UnravelIndex(indices: Tidx, dims: Tidx) -> (output: Tidx) [Tidx: type in {index} = int32]",
          unravel_index_shape, no_gradient);
  ops.add("Unique(x: T) -> (y: T, idx: out_idx) [T: type, out_idx: type in {index} = int32]", unique_shape,
          no_gradient);
  ops.add(
      "UniqueV2(x: T, axis: Taxis) -> (y: T, idx: out_idx) "
      "[T: type, Taxis: type in {index} = int64, out_idx: type in {index} = int32]",
      unique_shape, no_gradient);
  ops.add("UniqueWithCounts(x: T) -> (y: T, idx: out_idx, count: out_idx) [T: type, out_idx: type in {index} = int32]",
          unique_shape, no_gradient);
  ops.add(
      "UniqueWithCountsV2(x: T, axis: Taxis) -> (y: T, idx: out_idx, count: out_idx) "
      "[T: type, Taxis: type in {index} = int64, out_idx: type in {index} = int32]",
      unique_shape, no_gradient);
  ops.add("ListDiff(x: T, y: T) -> (out: T, idx: out_idx) [T: type, out_idx: type in {index} = int32]", vectors_shape,
          no_gradient);
  ops.add(
      "LowerBound|UpperBound(sorted_inputs: T, values: T) -> (output: out_type) "
      "[T: type, out_type: type in {index} = int32]",
      bound_shape, no_gradient);
  ops.add("Bucketize(input: T) -> (output: int32) [T: type in {index, float, double}, boundaries: list(float)]",
          same_shape, no_gradient);
  ops.add("TopK(input: T) -> (values: T, indices: int32) [k: int >= 0, sorted: bool = true, T: type in {real}]",
          top_k_shape, top_k_gradient);
  ops.add(
      "TopKV2(input: T, k: Tk) -> (values: T, indices: index_type) "
      "[sorted: bool = true, T: type in {real}, Tk: type in {index, int16} = int32, index_type: type in {index, int16} "
      "= int32]",
      top_k_shape, top_k_gradient);
  ops.add("InTopK(predictions: float, targets: T) -> (precision: bool) [k: int, T: type in {index} = int32]",
          in_top_k_shape, no_gradient);
  ops.add("InTopKV2(predictions: float, targets: T, k: T) -> (precision: bool) [T: type in {index} = int32]",
          in_top_k_shape, no_gradient);
}

}  // namespace runnel
