#include "geometry/matrix_product.h"

#include "base/error.h"
#include "geometry/broadcast.h"

namespace runnel {
namespace {

MatrixProductSpec::Batch batch_of(std::string_view op) {
  if (op.find("Batch") == std::string_view::npos) return MatrixProductSpec::Batch::kNone;
  return op == "BatchMatMul" ? MatrixProductSpec::Batch::kEqual : MatrixProductSpec::Batch::kBroadcast;
}

PartialShape leading_axes(const PartialShape& shape) {
  return shape.has_rank() ? shape.dims().slice(0, shape.rank() - 2) : PartialShape();
}

void add_batch_axes(Contraction& contraction, const Dims& a, const Dims& b, const Dims& result) {
  const int rank = result.size() - 2;
  const auto strides = [&](const Dims& shape) {
    return broadcast_strides(shape, result.slice(0, rank).append(shape.slice(shape.size() - 2)));
  };
  const Dims in_a = strides(a);
  const Dims in_b = strides(b);
  const Dims in_result = strides_of(result);
  for (int i = 0; i < rank; ++i) contraction.outer.push_back({result[i], in_a[i], in_b[i], in_result[i]});
}

}  // namespace

MatrixProductSpec::MatrixProductSpec(std::string_view op, const Attrs& attrs)
    : batch(batch_of(op)),
      transpose_a(attrs.get_bool(batch == Batch::kNone ? "transpose_a" : "adj_x")),
      transpose_b(attrs.get_bool(batch == Batch::kNone ? "transpose_b" : "adj_y")) {}

PartialShape MatrixProductSpec::result_shape(const PartialShape& a, const PartialShape& b) const {
  for (const PartialShape* factor : {&a, &b}) {
    require(!factor->has_rank() || factor->rank() == 2 || (factor->rank() > 2 && batch != Batch::kNone),
            "a factor must have rank 2", batch == Batch::kNone ? "" : " or more", ", but has shape ", *factor);
  }
  const int64_t inner_a = a.dim(transpose_a ? -2 : -1);
  const int64_t inner_b = b.dim(transpose_b ? -1 : -2);
  require(inner_a == inner_b || inner_a < 0 || inner_b < 0, "Matrix size-incompatible: In[0]: ", a, ", In[1]: ", b);
  const Dims matrix{a.dim(transpose_a ? -1 : -2), b.dim(transpose_b ? -2 : -1)};
  if (batch == Batch::kNone) return matrix;
  if (batch == Batch::kEqual) return leading_axes(a).merged_with(leading_axes(b)).followed_by(matrix);
  return broadcast_shapes(leading_axes(a), leading_axes(b)).followed_by(matrix);
}

Contraction MatrixProductSpec::contraction(const Dims& a, const Dims& b, const Dims& result) const {
  Contraction loops;
  if (result.size() > 2) add_batch_axes(loops, a, b, result);
  add_matrix_axes(loops, result[result.size() - 2], result.back(), a[a.size() - (transpose_a ? 2 : 1)], transpose_a,
                  transpose_b);
  return loops;
}

}  // namespace runnel
