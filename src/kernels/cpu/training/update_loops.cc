#include "kernels/cpu/training/update_loops.h"

#include "numerics/optimizers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/training/update_loops.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

namespace packed {
#include "numerics/formulas/elementwise.inc"
#include "numerics/formulas/optimizers.inc"
}  // namespace packed

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

#define RUNNEL_OPTIMIZER(name, ...) \
  int64_t update_vectors_##name(const UpdateArguments& /*arguments*/, int64_t /*count*/) { return 0; }

#else

// Updates as many leading floats as fill whole vectors, and returns that count.
template <class Formula>
int64_t update_vectors(const UpdateArguments& arguments, int64_t count) {
  using D = hn::ScalableTag<float>;
  using V = packed::Pack<D>;
  const UpdateArguments local = arguments;  // which stores cannot change, so it stays in registers
  V scalars[Formula::kScalars];
#pragma GCC unroll 8
  for (int k = 0; k < Formula::kScalars; ++k) scalars[k] = V(static_cast<const float*>(local.scalars)[k]);
  int64_t i = 0;
  for (; i + packed::kLaneCount<V> <= count; i += packed::kLaneCount<V>) {
    V slots[Formula::kSlots];
#pragma GCC unroll 4
    for (int k = 0; k < Formula::kSlots; ++k) slots[k] = V(hn::LoadU(D(), static_cast<float*>(local.slots[k]) + i));
    Formula::step(slots, V(hn::LoadU(D(), static_cast<const float*>(local.grad) + i)), scalars, local.option);
#pragma GCC unroll 4
    for (int k = 0; k < Formula::kSlots; ++k) {
      hn::StoreU(canonical_lanes(slots[k].raw), D(), static_cast<float*>(local.slots[k]) + i);
    }
  }
  return i;
}

#define RUNNEL_OPTIMIZER(name, ...)                                                \
  int64_t update_vectors_##name(const UpdateArguments& arguments, int64_t count) { \
    return update_vectors<packed::optimizer::name>(arguments, count);              \
  }

#endif

#include "numerics/optimizer_ops.def"
#undef RUNNEL_OPTIMIZER

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
namespace {

using VectorUpdate = int64_t (*)(const UpdateArguments& arguments, int64_t count);

template <class Formula, class T>
void update(const UpdateArguments& arguments, int64_t count) {
  int64_t i = 0;
  if constexpr (std::is_same_v<T, float>) i = Formula::vector_update()(arguments, count);
  T scalars[Formula::kScalars];
  for (int k = 0; k < Formula::kScalars; ++k) scalars[k] = static_cast<const T*>(arguments.scalars)[k];
  for (; i < count; ++i) {
    T slots[Formula::kSlots];
    for (int k = 0; k < Formula::kSlots; ++k) slots[k] = static_cast<T*>(arguments.slots[k])[i];
    Formula::step(slots, static_cast<const T*>(arguments.grad)[i], scalars, arguments.option);
    for (int k = 0; k < Formula::kSlots; ++k) static_cast<T*>(arguments.slots[k])[i] = canonical(slots[k]);
  }
}

template <class Formula, class TypeList>
UpdateLoop loop_for_dtype(DType dtype) {
  UpdateLoop loop = nullptr;
  dispatch(TypeList{}, dtype, [&]<class T>() { loop = &update<Formula, Wide<T>>; });
  return loop;
}

// Each formula, joined to its vector form.
#define RUNNEL_OPTIMIZER(name, ...)                                                          \
  struct name : numerics::optimizer::name {                                                  \
    static VectorUpdate vector_update() { return RUNNEL_FOR_TARGET(update_vectors_##name); } \
  };
#include "numerics/optimizer_ops.def"
#undef RUNNEL_OPTIMIZER

}  // namespace

UpdateLoop update_loop(OptimizerCode code, DType dtype) {
#define RUNNEL_OPTIMIZER(name, TypeList, ...) &loop_for_dtype<name, TypeList>,
  static constexpr UpdateLoop (*kFinders[])(DType) = {
#include "numerics/optimizer_ops.def"
  };
#undef RUNNEL_OPTIMIZER
  return kFinders[static_cast<int>(code)](dtype);
}

}  // namespace runnel::cpu
#endif
