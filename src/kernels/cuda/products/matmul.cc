// MatMul and the BatchMatMul ops, with and without an epilogue.
#include "backend/kernel_table.h"
#include "geometry/matrix_product.h"
#include "kernels/cuda/products/contract.h"

namespace runnel::cuda {
namespace {

class MatMul {
 public:
  explicit MatMul(const KernelSetup& setup) : spec_(setup.op, setup.attrs), epilogue_(setup.attrs) {}

  void operator()(KernelContext& context) const {
    const TensorView a = context.input(0);
    const TensorView b = context.input(1);
    const Dims shape = spec_.result_shape(a.shape(), b.shape()).dims();
    const std::optional<Epilogue> epilogue = Epilogue::bind(context, epilogue_, shape, true);
    if (!epilogue) return;
    const MutableTensorView result = context.allocate_output(0, shape);
    if (result.size() == 0) return;
    contract(context, mode_, spec_.contraction(a.shape(), b.shape(), shape), Operand(a, spec_.conjugates_a()),
             Operand(b, spec_.conjugates_b()), result, *epilogue);
  }

 private:
  MatrixProductSpec spec_;
  EpilogueSpec epilogue_;
  MathMode mode_ = math_mode_from_environment();
};

}  // namespace

void register_matmul_kernels(KernelTable& table) {
  for (const char* op : {"MatMul", "BatchMatMul", "BatchMatMulV2"})
    table.add_untyped<MatMul>(op).types(InexactTypes::kSet | IndexTypes::kSet);
  table.add_untyped<MatMul>("BatchMatMulV3").types(InexactTypes::kSet).typed_by("Tout");
  table.add_untyped<MatMul>("SparseMatMul");
  table.add_untyped<MatMul>("_FusedMatMul").types(DType::kFloat | DType::kHalf | DType::kBfloat16);
  for (const char* op : {"_EpilogueMatMul", "_EpilogueBatchMatMulV2"})
    table.add_untyped<MatMul>(op).types(DType::kFloat);
}

}  // namespace runnel::cuda
