#include "kernels/common/updates.h"

#include "numerics/optimizers.h"

namespace runnel {
namespace {

constexpr int kRef = 1;
constexpr int kSparse = 2;

constexpr const char* name_if(int forms, int wanted, const char* name) {
  return (forms & wanted) == wanted ? name : nullptr;
}

#define RUNNEL_OPTIMIZER(name, TypeList, scalars_before_grad, option, forms)                                          \
  {OptimizerCode::k##name,                                                                                            \
   {"ResourceApply" #name, name_if(forms, kRef, "Apply" #name), name_if(forms, kSparse, "ResourceSparseApply" #name), \
    name_if(forms, kRef | kSparse, "SparseApply" #name)},                                                             \
   TypeList::kSet,                                                                                                    \
   numerics::optimizer::name::kSlots,                                                                                 \
   numerics::optimizer::name::kScalars,                                                                               \
   scalars_before_grad,                                                                                               \
   option},
constexpr Optimizer kOptimizers[] = {
#include "numerics/optimizer_ops.def"
};
#undef RUNNEL_OPTIMIZER

void require_dtype(const TensorView& variable, DType dtype) {
  require(variable.dtype() == dtype, "the variable has type ", variable.dtype(), ", but the update has type ", dtype);
}

void require_shape(const TensorView& tensor, const Dims& expected, const char* role) {
  const Dims shape = tensor.shape();
  require(shape == expected, role, " must have shape ", expected, " to match the variable, but has shape ", shape);
}

}  // namespace

void check_assigned_value(const KernelContext& context, DType dtype) {
  require_dtype(context.variable(0), dtype);
  require_shape(context.input(1), context.variable(0).shape(), "the value");
}

std::span<const Optimizer> optimizers() { return kOptimizers; }

OptimizerKernel::OptimizerKernel(const KernelSetup& setup, const Optimizer* optimizer, bool is_sparse)
    : optimizer_(*optimizer),
      dtype_(setup.dtype),
      is_sparse_(is_sparse),
      option_(setup.attrs.get_bool_or(optimizer->option, false)) {}

void OptimizerKernel::check_inputs(const KernelContext& context) const {
  const Dims shape = context.variable(0).shape();
  for (int slot = 0; slot < optimizer_.slot_count; ++slot) {
    require_dtype(context.variable(slot), dtype_);
    require_shape(context.variable(slot), shape, "an accumulator");
  }
  for (int k = 0; k < optimizer_.scalar_count; ++k) scalar(context, k).require_rank(0, "a hyperparameter");
  if (!is_sparse_) return require_shape(grad(context), shape, "the gradient");
  context.variable(0).require_rank_at_least(1, "the variable");
  const int64_t rows = indices(context).require_rank(1, "indices").size();
  require_shape(grad(context), Dims{rows}.append(shape.slice(1)), "the gradient");
}

TensorView OptimizerKernel::scalar(const KernelContext& context, int index) const {
  const int skipped = index < optimizer_.scalars_before_grad ? 0 : is_sparse_ ? 2 : 1;
  return context.input(optimizer_.slot_count + index + skipped);
}

std::string describe_bad_ftrl_scalar(int index, int count, double value, DType dtype) {
  const char* rule = index == 0          ? "lr must be positive"
                     : index < count - 1 ? "a regularization strength must not be negative"
                                         : "lr_power must not be positive";
  return cat(rule, ", but is ", dtype == DType::kDouble ? cat(value) : cat(static_cast<float>(value)));
}

}  // namespace runnel
