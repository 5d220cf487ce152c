// Kernels that change a variable element by element: AssignAdd, AssignSub and the optimisers.
#include <cstring>

#include "backend/kernel_table.h"
#include "kernels/cpu/elementwise/apply.h"
#include "kernels/cpu/training/update_loops.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

class AssignUpdate {
 public:
  AssignUpdate(const KernelSetup& setup, std::string_view op) : loop_(make_loop(*find_formula_op(op), setup.dtype)) {}

  void operator()(KernelContext& context) const {
    check_assigned_value(context, loop_.result_dtype);
    const MutableTensorView variable = context.variable(0);
    const ElementRun operands[] = {{variable.raw(), 1}, {context.input(1).raw(), 1}};
    apply_to_runs(context, loop_, operands, variable.raw(), variable.size());
  }

 private:
  ElementLoop loop_;
};

class ApplyOptimizer : OptimizerKernel {
 public:
  ApplyOptimizer(const KernelSetup& setup, const Optimizer* optimizer, bool is_sparse)
      : OptimizerKernel(setup, optimizer, is_sparse),
        loop_(update_loop(optimizer->code, setup.dtype)),
        width_(static_cast<int64_t>(element_size(dtype_))) {}

  void operator()(KernelContext& context) const {
    check_inputs(context);
    Complex128 scalars[kMaxScalars];  // the widest type, as room for any
    read_scalars(context, scalars);
    if (is_sparse_) return update_rows(context, scalars);

    const int64_t count = context.variable(0).size();
    parallel_elements(context, count, count * optimizer_.slot_count,
                      [&](int64_t first, int64_t last) { update(context, scalars, first, first, last - first); });
  }

 private:
  void read_scalars(const KernelContext& context, void* scalars) const {
    for (int k = 0; k < optimizer_.scalar_count; ++k) {
      const TensorView input = scalar(context, k);
      if (is_half_width(dtype_)) {
        widen_run(dtype_, input.raw(), static_cast<float*>(scalars) + k, 1);
      } else {
        std::memcpy(offset_by(scalars, k * width_), input.raw(), width_);
      }
    }
    if (!is_ftrl()) return;
    if (dtype_ == DType::kDouble) return check_ftrl_scalars<double>(scalars);
    check_ftrl_scalars<float>(scalars);
  }

  template <class Real>
  void check_ftrl_scalars(const void* data) const {
    Real scalars[kMaxScalars];
    const int count = optimizer_.scalar_count;
    std::memcpy(scalars, data, count * sizeof(Real));
    for (int k = 0; k < count; ++k) {
      if (is_valid_ftrl_scalar(k, count, scalars[k], option_)) continue;
      fail(Code::kInvalidArgument, describe_bad_ftrl_scalar(k, count, scalars[k], dtype_));
    }
  }

  // Each row belongs to one task, which applies repeated indices in their order.
  void update_rows(KernelContext& context, const void* scalars) const {
    const Dims rows = indices(context).to_ints();
    const int64_t limit = context.variable(0).dim(0);
    for (int i = 0; i < rows.size(); ++i) {
      require(rows[i] >= 0 && rows[i] < limit, "indices[", i, "] = ", rows[i], " is not in [0, ", limit, ")");
    }
    const int64_t grad_size = grad(context).size();
    if (grad_size == 0) return;
    const int64_t row = grad_size / rows.size();
    constexpr int64_t kThreadedRow = 16;  // shorter rows share cache lines
    constexpr int64_t kThreadedSize = 16384;
    const int64_t tasks = row >= kThreadedRow && grad_size >= kThreadedSize ? context.thread_count() : 1;
    context.parallel_tasks(tasks, [&](int64_t task, int /*worker*/) {
      for (int i = 0; i < rows.size(); ++i) {
        if (rows[i] % tasks == task) update(context, scalars, rows[i] * row, i * row, row);
      }
    });
  }

  void update(const KernelContext& context, const void* scalars, int64_t first, int64_t first_of_grad,
              int64_t count) const {
    UpdateArguments arguments{{}, offset_by(grad(context).raw(), first_of_grad * width_), scalars, option_};
    for (int slot = 0; slot < optimizer_.slot_count; ++slot) {
      arguments.slots[slot] = offset_by(context.variable(slot).raw(), first * width_);
    }
    if (is_half_width(dtype_)) return update_in_float(arguments, count);
    loop_(arguments, count);
  }

  void update_in_float(const UpdateArguments& stored, int64_t count) const {
    alignas(64) float tiles[kMaxSlots + 1][kTileFloats];
    const UpdateArguments widened{{tiles[0], tiles[1], tiles[2], tiles[3]}, tiles[kMaxSlots], stored.scalars, option_};
    for (int64_t first = 0; first < count; first += kTileFloats) {
      const int64_t length = minimum(kTileFloats, count - first);
      widen_run(dtype_, offset_by(stored.grad, first * width_), tiles[kMaxSlots], length);
      for (int slot = 0; slot < optimizer_.slot_count; ++slot) {
        widen_run(dtype_, offset_by(stored.slots[slot], first * width_), tiles[slot], length);
      }
      loop_(widened, length);
      for (int slot = 0; slot < optimizer_.slot_count; ++slot) {
        narrow_run(dtype_, tiles[slot], offset_by(stored.slots[slot], first * width_), length);
      }
    }
  }

  UpdateLoop loop_;
  int64_t width_;
};

void add_assignment(KernelTable& table, const char* op, const char* type_attr, std::string_view formula) {
  table.add_untyped<AssignUpdate>(op, formula).typed_by(type_attr).types(NumericTypes::kSet).updates({0});
}

}  // namespace

void register_update_kernels(KernelTable& table) {
  add_assignment(table, "AssignAdd", "T", "AddV2");
  add_assignment(table, "AssignSub", "T", "Sub");
  add_assignment(table, "AssignAddVariableOp", "dtype", "AddV2");
  add_assignment(table, "AssignSubVariableOp", "dtype", "Sub");
  add_optimizers<ApplyOptimizer>(table);
}

}  // namespace runnel::cpu
