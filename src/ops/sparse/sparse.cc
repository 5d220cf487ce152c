// Sparse tensors in coordinate form: a matrix of indices, a vector of values and a dense shape.
#include "ops/array/rules.h"
#include "ops/gradient_helpers.h"

namespace runnel {
namespace {

void to_dense_gradient(GradientContext& g) {
  if (g.wants(2)) {
    const Value indices = g.reshape(g.input(0), stack(g, {g.scalar_int(-1), g.size_of(g.input(1))}));
    g.set(2, sum_like(g, g.op("GatherNd", {g.grad(), indices}), g.input(2)));
  }
  set_filler_gradient(g, 3, 2);
}

void reshape_shape(ShapeContext& context) {
  const PartialShape new_shape = context.input(2).with_rank(1);
  context.set_output(0, Dims{context.input(0).with_rank(2).dim(0), new_shape.dim(0)});
  context.set_output(1, new_shape);
}

void reorder_shape(ShapeContext& context) {
  context.set_output(0, context.input(0).with_rank(2));
  context.set_output(1, context.input(1).with_rank(1));
}

void reorder_gradient(GradientContext& g) {
  const Value shape = g.shape_of(g.input(1), DType::kInt64);
  g.set(1, sum_picked(g, g.grad(1), repeat_forward(g, {{1, flat_positions(g, shape)}})[1], shape, shape));
}

void fill_empty_rows_shape(ShapeContext& context) {
  const PartialShape indices = context.input(0).with_rank(2);
  const PartialShape dense = context.shape_from(2);
  context.set_output(0, Dims{kUnknownDim, merge_dims(indices.dim(1), context.input(2).with_rank(1).dim(0))});
  context.set_output(1, PartialShape::of_rank(1));
  context.set_output(2, Dims{dense.dim(0)});
  context.set_output(3, Dims{indices.dim(0)});
}

void fill_empty_rows_gradient(GradientContext& g) {
  const auto gradients = g.op_outputs("SparseFillEmptyRowsGrad", {g.output(3), g.grad(1)});
  g.set(1, gradients[0]);
  g.set(3, gradients[1]);
}

void fill_empty_rows_grad_shape(ShapeContext& context) {
  context.set_output(0, context.input(0).with_rank(1));
  context.set_output(1, PartialShape::scalar());
}

void fill_empty_rows_grad_gradient(GradientContext& g) {
  const Value length = g.shape_of(g.input(1), DType::kInt64);
  g.set(1, g.op("SparseToDense", {g.input(0), length, g.grad(0), g.grad(1)}, {{"validate_indices", false}}));
}

void product_shape(ShapeContext& context) {
  const PartialShape a = context.shape_from(2).with_rank(2);
  const PartialShape b = context.input(3).with_rank(2);
  const int a_inner = context.attrs().get_bool("adjoint_a") ? 0 : 1;
  const int b_inner = context.attrs().get_bool("adjoint_b") ? 1 : 0;
  merge_dims(a.dim(a_inner), b.dim(b_inner));
  context.set_output(0, Dims{a.dim(1 - a_inner), b.dim(1 - b_inner)});
}

void product_gradient(GradientContext& g) {
  const bool adjoint_a = g.attrs().get_bool("adjoint_a");
  const auto as_b = [&](const Value& matrix) {
    return g.attrs().get_bool("adjoint_b") ? g.op("ConjugateTranspose", {matrix, g.ints({1, 0})}) : matrix;
  };
  if (g.wants(3)) {
    g.set(3, as_b(g.op("SparseTensorDenseMatMul", {g.input(0), g.input(1), g.input(2), g.grad()},
                       {{"adjoint_a", !adjoint_a}})));
  }
  if (g.wants(1)) {
    const auto coordinates = g.op_outputs("Unpack", {g.input(0)}, {{"num", 2}, {"axis", 1}});
    const Value gradient_rows = g.op("Gather", {g.grad(), coordinates[adjoint_a ? 1 : 0]});
    const Value b_rows = g.op("Gather", {as_b(g.input(3)), coordinates[adjoint_a ? 0 : 1]});
    const Value sums = g.op("Sum", {gradient_rows * g.conj(b_rows), g.scalar_int(1)});
    g.set(1, adjoint_a ? g.conj(sums) : sums);
  }
}

}  // namespace

void register_sparse_ops(OpRegistry& ops) {
  ops.add(
      "SparseToDense(sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T) -> (dense: "
      "T) "
      "[validate_indices: bool = true, T: type, Tindices: type in {index}]",
      shape_from_input<1>, to_dense_gradient);
  ops.add(
      "SparseReshape(input_indices: int64, input_shape: int64, new_shape: int64) -> (output_indices: int64, "
      "output_shape: int64)",
      reshape_shape, no_gradient);
  ops.add(
      "SparseReorder(input_indices: int64, input_values: T, input_shape: int64) -> (output_indices: int64, "
      "output_values: T) "
      "[T: type]",
      reorder_shape, reorder_gradient);
  ops.add(
      "SparseFillEmptyRows(indices: int64, values: T, dense_shape: int64, default_value: T) -> (output_indices: int64, "
      "output_values: T, empty_row_indicator: bool, reverse_index_map: int64) "
      "[T: type]",
      fill_empty_rows_shape, fill_empty_rows_gradient);
  ops.add(
      "SparseFillEmptyRowsGrad(reverse_index_map: int64, grad_values: T) -> (d_values: T, d_default_value: T) "
      "[T: type]",
      fill_empty_rows_grad_shape, fill_empty_rows_grad_gradient);
  ops.add(
      "SparseTensorDenseMatMul(a_indices: Tindices, a_values: T, a_shape: int64, b: T) -> (product: T) "
      "[T: type, Tindices: type in {index} = int64, adjoint_a: bool = false, adjoint_b: bool = false]",
      product_shape, product_gradient);
}

}  // namespace runnel
