// The inputs of the ops that change a variable element by element: AssignAdd, AssignSub and the optimisers.
#pragma once

#include <span>
#include <string>

#include "backend/kernel_table.h"
#include "numerics/scalar.h"

namespace runnel {

// Fails unless input 1 can be added to variable 0.
void check_assigned_value(const KernelContext& context, DType dtype);

inline constexpr int kMaxSlots = 4;
inline constexpr int kMaxScalars = 6;

#define RUNNEL_OPTIMIZER(name, ...) k##name,
enum class OptimizerCode {
#include "numerics/optimizer_ops.def"
};
#undef RUNNEL_OPTIMIZER

// One row of numerics/optimizer_ops.def.
struct Optimizer {
  OptimizerCode code;
  const char* ops[4];  // dense on a resource, dense on a reference, and the same two sparse; null where there is none
  DTypeSet dtypes;
  int slot_count;
  int scalar_count;
  int scalars_before_grad;
  const char* option;
};

std::span<const Optimizer> optimizers();

// The base of a device's kernel for all optimisers.
class OptimizerKernel {
 public:
  OptimizerKernel(const KernelSetup& setup, const Optimizer* optimizer, bool is_sparse);

 protected:
  // Checks dtypes and shapes, which leaves the values of the indices and of Ftrl's scalars.
  void check_inputs(const KernelContext& context) const;

  TensorView grad(const KernelContext& context) const { return context.input(grad_input()); }
  TensorView indices(const KernelContext& context) const { return context.input(grad_input() + 1); }
  TensorView scalar(const KernelContext& context, int index) const;
  bool is_ftrl() const { return optimizer_.code == OptimizerCode::kFtrl || optimizer_.code == OptimizerCode::kFtrlV2; }

  const Optimizer& optimizer_;
  DType dtype_;
  bool is_sparse_;
  bool option_;

 private:
  int grad_input() const { return optimizer_.slot_count + optimizer_.scalars_before_grad; }
};

template <class Kernel>
void add_optimizers(KernelTable& table) {
  for (const Optimizer& optimizer : optimizers()) {
    const int last = optimizer.slot_count - 1;
    for (int form = 0; form < 4; ++form) {
      if (!optimizer.ops[form]) continue;
      table.add_untyped<Kernel>(optimizer.ops[form], &optimizer, form >= 2)
          .types(optimizer.dtypes)
          .updates({0, minimum(1, last), minimum(2, last), last});
    }
  }
}

// Ftrl's `count` scalars are the rate, the regularization strengths and the rate's power.
RUNNEL_INLINE bool is_valid_ftrl_scalar(int index, int count, double value, bool multiply_linear_by_lr) {
  if (index == 0) return value > 0 || (multiply_linear_by_lr && value == 0);
  return index < count - 1 ? value >= 0 : value <= 0;
}

std::string describe_bad_ftrl_scalar(int index, int count, double value, DType dtype);

}  // namespace runnel
