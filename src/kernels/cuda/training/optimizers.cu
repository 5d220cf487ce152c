// The optimisers, dense and sparse. Their hyperparameters are read on the card, where many are variables themselves.
#include "numerics/optimizers.h"

#include "kernels/common/updates.h"
#include "kernels/cuda/elementwise/widened.cuh"
#include "kernels/cuda/segment/groups.cuh"

namespace runnel::cuda {
namespace {

struct Step {
  OptimizerCode code;
  DType dtype;
  bool option;
  RunGuard guard;
  void* slots[kMaxSlots];
  const void* grad;
  const void* scalars[kMaxScalars];
};

// Updates `kLanes` elements of each slot, from `first` on.
template <class Formula, class V, int kLanes>
__device__ __forceinline__ void update_pack(const Step& step, int64_t first, int64_t first_of_grad) {
  V slots[kLanes][Formula::kSlots];
  V grads[kLanes];
  V scalars[Formula::kScalars];
  with_stored_type<V>(step.dtype, [&]<class T>(T /*type*/) {
    const Pack<T, kLanes> grad = load_pack<kLanes>(static_cast<const T*>(step.grad) + first_of_grad);
#pragma unroll
    for (int k = 0; k < Formula::kSlots; ++k) {
      const Pack<T, kLanes> slot = load_pack<kLanes>(static_cast<const T*>(step.slots[k]) + first);
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) slots[lane][k] = from_storage(slot[lane]);
    }
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) grads[lane] = from_storage(grad[lane]);
#pragma unroll
    for (int k = 0; k < Formula::kScalars; ++k) scalars[k] = from_storage(*static_cast<const T*>(step.scalars[k]));
  });
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) Formula::step(slots[lane], grads[lane], scalars, step.option);
  with_stored_type<V>(step.dtype, [&]<class T>(T /*type*/) {
#pragma unroll
    for (int k = 0; k < Formula::kSlots; ++k) {
      Pack<T, kLanes> slot;
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) slot[lane] = to_storage<T>(slots[lane][k]);
      store_pack(static_cast<T*>(step.slots[k]) + first, slot);
    }
  });
}

// Float and the half types have a kernel for each optimiser, for dense tensors that are whole, aligned packs.
constexpr int kFloatLanes = kPackSize<float>;

template <class Formula>
__global__ void update_float_packs(const __grid_constant__ Step step, int64_t packs) {
  follow_earlier_kernels();
  if (step.guard.failed()) return;
  for (int64_t pack = first_item(); pack < packs; pack += item_step()) {
    update_pack<Formula, float, kFloatLanes>(step, pack * kFloatLanes, pack * kFloatLanes);
  }
}

#define RUNNEL_OPTIMIZER(name, ...) &update_float_packs<numerics::optimizer::name>,
constexpr void (*kFloatPackKernels[])(Step, int64_t) = {
#include "numerics/optimizer_ops.def"
};
#undef RUNNEL_OPTIMIZER

// Everything else goes through one switch.
template <class V, int kLanes = 1>
__device__ __forceinline__ void update_element(const Step& step, int64_t position, int64_t position_of_grad) {
  switch (step.code) {
#define RUNNEL_OPTIMIZER(name, TypeList, ...)                                              \
  case OptimizerCode::k##name:                                                             \
    if constexpr (TypeList::kSet.contains(kDTypeOf<V>)) {                                  \
      update_pack<numerics::optimizer::name, V, kLanes>(step, position, position_of_grad); \
    }                                                                                      \
    break;
#include "numerics/optimizer_ops.def"
#undef RUNNEL_OPTIMIZER
  }
}

template <class V, int kLanes>
__global__ void update_elements(const __grid_constant__ Step step, int64_t packs) {
  follow_earlier_kernels();
  if (step.guard.failed()) return;
  for (int64_t i = first_item(); i < packs; i += item_step()) update_element<V, kLanes>(step, i * kLanes, i * kLanes);
}

// The thread of a row's first gradient applies all of that row's, in their original order.
template <class V>
__global__ void update_rows(const __grid_constant__ Step step, Groups groups, Divisor<uint64_t> width, int64_t size) {
  if (step.guard.failed()) return;
  for (int64_t i = first_item(); i < size; i += item_step()) {
    auto row = static_cast<uint64_t>(i);
    const uint64_t column = width.split(row);
    auto entry = static_cast<uint32_t>(row);
    if (!groups.starts_group(entry)) continue;
    do {
      update_element<V>(step, groups.key_at(entry) * width.value() + column,
                        groups.rows[entry] * width.value() + column);
    } while (!groups.ends_group(entry++));
  }
}

template <class V>
__global__ void check_ftrl_scalars(const __grid_constant__ Step step, int count, ErrorSite site) {
  for (int k = 0; k < count; ++k) {
    const double value = load_widened<V>(step.dtype, step.scalars[k], 0);
    if (!is_valid_ftrl_scalar(k, count, value, step.option)) site.report(k, bits_as<int64_t>(canonical(value)));
  }
}

class ApplyOptimizer : OptimizerKernel {
 public:
  using OptimizerKernel::OptimizerKernel;

  void operator()(KernelContext& context) const {
    check_inputs(context);
    Step step{.code = optimizer_.code, .dtype = dtype_, .option = option_, .grad = grad(context).raw()};
    for (int k = 0; k < optimizer_.slot_count; ++k) step.slots[k] = context.variable(k).raw();
    for (int k = 0; k < optimizer_.scalar_count; ++k) step.scalars[k] = scalar(context, k).raw();
    if (is_ftrl()) report_bad_scalars(context, step);
    if (is_sparse_) return apply_sparse(context, step);
    apply_dense(context, step);
  }

 private:
  void report_bad_scalars(const KernelContext& context, const Step& step) const {
    const int count = optimizer_.scalar_count;
    const ErrorSite site = error_site(context, [count, dtype = dtype_](int64_t position, int64_t bits) {
      return describe_bad_ftrl_scalar(static_cast<int>(position), count, bits_as<double>(bits), dtype);
    });
    launch(context, dtype_ == DType::kDouble ? check_ftrl_scalars<double> : check_ftrl_scalars<float>, grid_for(1, 1),
           step, count, site);
  }

  void apply_dense(const KernelContext& context, Step step) const {
    const int64_t size = grad(context).size();
    step.guard = run_guard(context);
    dispatch(InexactTypes{}, dtype_, [&]<class T>() {
      using V = Wide<T>;
      constexpr int kLanes = kPackSize<V>;
      bool packable = size % kLanes == 0 && are_aligned(kLanes * sizeof(T), step.grad);
      for (const void* slot : step.slots) packable &= are_aligned(kLanes * sizeof(T), slot);
      if (!packable) return launch(context, update_elements<V, 1>, grid_for(size).early(), step, size);
      if constexpr (std::is_same_v<V, float>) {
        launch(context, kFloatPackKernels[static_cast<int>(step.code)], grid_for(size / kLanes).early(), step,
               size / kLanes);
      } else {
        launch(context, update_elements<V, kLanes>, grid_for(size / kLanes).early(), step, size / kLanes);
      }
    });
  }

  void apply_sparse(KernelContext& context, Step step) const {
    const IndexArray ids = indices_of(indices(context));
    if (ids.size == 0) return;
    const Keys rows =
        checked_keys(context, "indices", ids, context.variable(0).dim(0), Negatives::kReported, Numbers::kWith);
    const int64_t size = grad(context).size();
    if (size == 0 || rows.count == 0) return;
    const Groups groups = sort_by_key(context, rows, rows.numbers);
    step.guard = run_guard(context);
    dispatch(InexactTypes{}, dtype_, [&]<class T>() {
      launch(context, update_rows<Wide<T>>, grid_for(size), step, groups, Divisor<uint64_t>(size / ids.size), size);
    });
  }
};

}  // namespace

void register_optimizer_kernels(KernelTable& table) { add_optimizers<ApplyOptimizer>(table); }

}  // namespace runnel::cuda
