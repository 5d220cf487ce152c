// What compiled programs are made of, as PTX. Each function takes and gives words: a float for any floating-point
// dtype, and an int32 for the others. A float result is not yet rounded to its dtype, and a NaN may have any bits.
#include "kernels/cuda/device/storage.cuh"
#include "kernels/cuda/elementwise/formula_ops.h"
#include "kernels/cuda/reduce/softmax_power.cuh"
#include "numerics/batch_norm.h"
#include "numerics/cast.h"

namespace runnel::cuda {
namespace {

template <class T>
__device__ __forceinline__ T from_word(uint32_t word) {
  if constexpr (std::is_same_v<T, float>) {
    return bits_as<float>(word);
  } else {
    return static_cast<T>(static_cast<int32_t>(word));
  }
}

template <class T>
__device__ __forceinline__ uint32_t to_word(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<uint32_t>(static_cast<int32_t>(value));
  } else {
    return bits_as<uint32_t>(from_storage(value));
  }
}

template <class Formula, OpCode kCode, class V>
__device__ __forceinline__ uint32_t apply(uint32_t x, uint32_t y, uint32_t z, uint32_t parameter) {
  if constexpr (is_compilable(kCode, kDTypeOf<V>)) {
    constexpr int kCount = operand_count(formula_op(kCode).form);
    const auto formula = numerics::element::make_formula<Formula>(from_word<float>(parameter));
    if constexpr (kCount == 1) {
      return to_word(formula(from_word<V>(x)));
    } else if constexpr (kCount == 2) {
      return to_word(formula(from_word<V>(x), from_word<V>(y)));
    } else {
      return to_word(formula(from_word<V>(x), from_word<V>(y), from_word<V>(z)));
    }
  }
  return 0;
}

}  // namespace

// They are kernels only so that each gets a body of its own, which is pasted where those five registers are declared.
#define RUNNEL_WORD_FUNCTION(name, ...)                               \
  extern "C" __global__ void name() {                                 \
    [[maybe_unused]] uint32_t x, y, z, parameter;                     \
    asm("mov.b32 %0, operand0;" : "=r"(x));                           \
    asm("mov.b32 %0, operand1;" : "=r"(y));                           \
    asm("mov.b32 %0, operand2;" : "=r"(z));                           \
    asm("mov.b32 %0, parameter;" : "=r"(parameter));                  \
    asm volatile("mov.b32 result, %0;" ::"r"(uint32_t{__VA_ARGS__})); \
  }

#define RUNNEL_FORMULA_OF(op, Formula, name, V) \
  RUNNEL_WORD_FUNCTION(op##_##name, apply<numerics::element::Formula, OpCode::k##op, V>(x, y, z, parameter))
#define RUNNEL_SCALAR_OP(op, Formula, ...)       \
  RUNNEL_FORMULA_OF(op, Formula, float, float)   \
  RUNNEL_FORMULA_OF(op, Formula, int32, int32_t) \
  RUNNEL_FORMULA_OF(op, Formula, bool, bool)
#define RUNNEL_VECTOR_OP RUNNEL_SCALAR_OP
#include "numerics/elementwise_ops.def"

#define RUNNEL_CASTS_TO(name, To)                                                         \
  RUNNEL_WORD_FUNCTION(float_to_##name, to_word(numerics::cast<To>(from_word<float>(x)))) \
  RUNNEL_WORD_FUNCTION(int32_to_##name, to_word(numerics::cast<To>(from_word<int32_t>(x))))
RUNNEL_CASTS_TO(float, float)
RUNNEL_CASTS_TO(half, Half)
RUNNEL_CASTS_TO(bfloat16, Bfloat16)
RUNNEL_CASTS_TO(bool, bool)
RUNNEL_CASTS_TO(int8, int8_t)
RUNNEL_CASTS_TO(uint8, uint8_t)
RUNNEL_CASTS_TO(int32, int32_t)

RUNNEL_WORD_FUNCTION(softmax_power_float, to_word(softmax_power(from_word<float>(x))))
RUNNEL_WORD_FUNCTION(batch_norm_factor,
                     to_word(batch_norm::factor(from_word<float>(x), from_word<float>(y), from_word<float>(parameter))))

}  // namespace runnel::cuda
