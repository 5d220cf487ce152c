// MatMul and the BatchMatMul ops, with and without an epilogue.
#include "geometry/broadcast.h"
#include "geometry/matrix_product.h"
#include "kernels/cpu/products/epilogue.h"
#include "kernels/cpu/products/working_type.h"

namespace runnel::cpu {
namespace {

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

class MatMul {
 public:
  explicit MatMul(const KernelSetup& setup) : spec_(setup.op, setup.attrs), epilogue_(setup.attrs) {}

  void operator()(KernelContext& context) const {
    const Dims a_shape = context.input(0).shape();
    const Dims b_shape = context.input(1).shape();
    const Dims shape = spec_.result_shape(a_shape, b_shape).dims();
    Epilogue epilogue;
    if (!epilogue_.bind(context, shape, true, epilogue)) return;
    const WorkingOutput output(context, 0, shape);
    if (output.size() == 0) return;

    Contraction contraction;
    if (shape.size() > 2) add_batch_axes(contraction, a_shape, b_shape, shape);
    add_matrix_axes(contraction, shape[shape.size() - 2], shape.back(),
                    a_shape[a_shape.size() - (spec_.transpose_a ? 2 : 1)], spec_.transpose_a, spec_.transpose_b);
    Factor a = read_factor(context, 0, output.dtype());
    Factor b = read_factor(context, 1, output.dtype());
    a.conjugate = spec_.transpose_a && spec_.batch != MatrixProductSpec::Batch::kNone;
    b.conjugate = spec_.transpose_b && spec_.batch != MatrixProductSpec::Batch::kNone;
    contract(context, output.dtype(), contraction, a, b, output.data(), epilogue_.empty() ? nullptr : &epilogue);
    output.commit();
  }

 private:
  MatrixProductSpec spec_;
  EpilogueSpec epilogue_;
};

}  // namespace

void register_matmul_kernels(KernelTable& table) {
  for (const char* op : {"MatMul", "BatchMatMul", "BatchMatMulV2"}) {
    table.add_untyped<MatMul>(op).types(NumericTypes::kSet);
  }
  table.add_untyped<MatMul>("BatchMatMulV3").types(NumericTypes::kSet).typed_by("Tout");
  table.add_untyped<MatMul>("SparseMatMul");
  table.add_untyped<MatMul>("_FusedMatMul").types(DType::kFloat | DType::kHalf | DType::kBfloat16);
  for (const char* op : {"_EpilogueMatMul", "_EpilogueBatchMatMulV2"})
    table.add_untyped<MatMul>(op).types(DType::kFloat);
}

}  // namespace runnel::cpu
