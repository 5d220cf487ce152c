// Kernels that change a variable element by element: AssignAdd, AssignSub and the optimisers.
#include <cstring>

#include "backend/kernel_table.h"
#include "kernels/cpu/elementwise/apply.h"
#include "kernels/cpu/training/update_loops.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

void require_dtype(const TensorView& variable, DType dtype) {
  require(variable.dtype() == dtype, "the variable has type ", variable.dtype(), ", but the update has type ", dtype);
}

void require_shape(const TensorView& tensor, const Dims& expected, const char* role) {
  const Dims shape = tensor.shape();
  require(shape == expected, role, " must have shape ", expected, " to match the variable, but has shape ", shape);
}

class AssignUpdate {
 public:
  AssignUpdate(const KernelSetup& setup, std::string_view op) : loop_(make_loop(*find_formula_op(op), setup.dtype)) {}

  void operator()(KernelContext& context) const {
    const MutableTensorView variable = context.variable(0);
    require_dtype(variable, loop_.result_dtype);
    require_shape(context.input(1), variable.shape(), "the value");
    const ElementRun operands[] = {{variable.raw(), 1}, {context.input(1).raw(), 1}};
    apply_to_runs(context, loop_, operands, variable.raw(), variable.size());
  }

 private:
  ElementLoop loop_;
};

class ApplyOptimizer {
 public:
  ApplyOptimizer(const KernelSetup& setup, const Optimizer* optimizer, bool is_sparse)
      : optimizer_(*optimizer),
        loop_(optimizer->loop(setup.dtype)),
        dtype_(setup.dtype),
        width_(static_cast<int64_t>(element_size(dtype_))),
        grad_input_(optimizer->slot_count + optimizer->scalars_before_grad),
        is_sparse_(is_sparse),
        is_ftrl_(setup.attrs.has("multiply_linear_by_lr")),
        option_(setup.attrs.get_bool_or(optimizer->option, false)) {}

  void operator()(KernelContext& context) const {
    const Dims shape = context.variable(0).shape();
    for (int slot = 0; slot < optimizer_.slot_count; ++slot) {
      require_dtype(context.variable(slot), dtype_);
      require_shape(context.variable(slot), shape, "an accumulator");
    }
    Complex128 scalars[kMaxScalars];  // the widest type, as room for any
    read_scalars(context, scalars);
    if (is_sparse_) return update_rows(context, scalars, shape);

    require_shape(context.input(grad_input_), shape, "the gradient");
    const int64_t count = context.variable(0).size();
    parallel_elements(context, count, count * optimizer_.slot_count,
                      [&](int64_t first, int64_t last) { update(context, scalars, first, first, last - first); });
  }

 private:
  void read_scalars(const KernelContext& context, void* scalars) const {
    for (int k = 0; k < optimizer_.scalar_count; ++k) {
      const int skipped = k < optimizer_.scalars_before_grad ? 0 : is_sparse_ ? 2 : 1;
      const TensorView input = context.input(optimizer_.slot_count + k + skipped);
      input.require_rank(0, "a hyperparameter");
      if (is_half_width(dtype_)) {
        widen_run(dtype_, input.raw(), static_cast<float*>(scalars) + k, 1);
      } else {
        std::memcpy(offset_by(scalars, k * width_), input.raw(), width_);
      }
    }
    if (!is_ftrl_) return;
    if (dtype_ == DType::kDouble) return check_ftrl_scalars<double>(scalars);
    check_ftrl_scalars<float>(scalars);
  }

  template <class Real>
  void check_ftrl_scalars(const void* data) const {
    Real scalars[kMaxScalars];
    const int count = optimizer_.scalar_count;
    std::memcpy(scalars, data, count * sizeof(Real));
    require(scalars[0] > 0 || (option_ && scalars[0] == 0), "lr must be positive, but is ", scalars[0]);
    for (int k = 1; k < count - 1; ++k) {
      require(scalars[k] >= 0, "a regularization strength must not be negative, but is ", scalars[k]);
    }
    require(scalars[count - 1] <= 0, "lr_power must not be positive, but is ", scalars[count - 1]);
  }

  // Each row belongs to one task, which applies repeated indices in their order.
  void update_rows(KernelContext& context, const void* scalars, const Dims& shape) const {
    context.variable(0).require_rank_at_least(1, "the variable");
    const Dims indices = context.input(grad_input_ + 1).require_rank(1, "indices").to_ints();
    require_shape(context.input(grad_input_), Dims{indices.size()}.append(shape.slice(1)), "the gradient");
    for (int i = 0; i < indices.size(); ++i) {
      require(indices[i] >= 0 && indices[i] < shape[0], "indices[", i, "] = ", indices[i], " is not in [0, ", shape[0],
              ")");
    }
    const int64_t grad_size = context.input(grad_input_).size();
    if (grad_size == 0) return;
    const int64_t row = grad_size / indices.size();
    constexpr int64_t kThreadedRow = 16;  // shorter rows share cache lines
    constexpr int64_t kThreadedSize = 16384;
    const int64_t tasks = row >= kThreadedRow && grad_size >= kThreadedSize ? context.thread_count() : 1;
    context.parallel_tasks(tasks, [&](int64_t task, int /*worker*/) {
      for (int i = 0; i < indices.size(); ++i) {
        if (indices[i] % tasks == task) update(context, scalars, indices[i] * row, i * row, row);
      }
    });
  }

  void update(const KernelContext& context, const void* scalars, int64_t first, int64_t first_of_grad,
              int64_t count) const {
    UpdateArguments arguments{
        {}, offset_by(context.input(grad_input_).raw(), first_of_grad * width_), scalars, option_};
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

  const Optimizer& optimizer_;
  UpdateLoop loop_;
  DType dtype_;
  int64_t width_;
  int grad_input_;
  bool is_sparse_;
  bool is_ftrl_;
  bool option_;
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

  for (const Optimizer& optimizer : optimizers()) {
    const int last = optimizer.slot_count - 1;
    for (int form = 0; form < 4; ++form) {
      if (!optimizer.ops[form]) continue;
      table.add_untyped<ApplyOptimizer>(optimizer.ops[form], &optimizer, form >= 2)
          .types(optimizer.dtypes)
          .updates({0, minimum(1, last), minimum(2, last), last});
    }
  }
}

}  // namespace runnel::cpu
