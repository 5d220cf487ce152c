// The kernel that runs a Program. Its values stay in registers, so arrays are indexed by constants only.
#pragma once

#include "kernels/cuda/elementwise/program.h"
#include "kernels/cuda/elementwise/tile.cuh"
#include "numerics/batch_norm.h"

namespace runnel::cuda {
namespace interpreter {

// Whether a kernel has the common ops, unrolled, or all of them, or the others. The last kind runs a single step.
enum class Repertoire { kCommon, kAll, kRest };

struct Output {
  void* data;
  DType dtype;
};

struct Arguments {
  RunGuard guard;
  int step_count;
  TileSpace space;
  Step steps[kMaxSteps];
  TileOperand inputs[kMaxProgramInputs];
  Output outputs[kMaxProgramOutputs];
};

template <OpCode kCode>
inline constexpr int kOperandCount = operand_count(formula_op(kCode).form);

template <class V, Repertoire kRepertoire, OpCode kCode>
inline constexpr bool kServes = runs_in_registers(kCode, kDTypeOf<V>) && !is_two_steps(kCode, kDTypeOf<V>) &&
                                (kRepertoire == Repertoire::kAll ||
                                 is_common(kCode, kDTypeOf<V>) == (kRepertoire == Repertoire::kCommon));

template <int kSize, class V, class Function>
__device__ __forceinline__ void update(V* x, Function function) {
#pragma unroll
  for (int i = 0; i < kSize; ++i) x[i] = function(i);
}

template <class Formula, OpCode kCode, int kCount, class V>
__device__ __forceinline__ void apply_formula(float parameter, V* x, const V* y, const V* z) {
  using Operand = std::conditional_t<is_logical(kCode), bool, V>;
  const auto formula = numerics::element::make_formula<Formula>(parameter);
  update<kCount>(x, [&](int i) {
    if constexpr (kOperandCount<kCode> == 1) {
      return exactly_widened<V>(formula(exactly_narrowed<Operand>(x[i])));
    } else if constexpr (kOperandCount<kCode> == 2) {
      return exactly_widened<V>(formula(exactly_narrowed<Operand>(x[i]), exactly_narrowed<Operand>(y[i])));
    } else {
      return exactly_widened<V>(
          formula(exactly_narrowed<Operand>(x[i]), exactly_narrowed<Operand>(y[i]), exactly_narrowed<Operand>(z[i])));
    }
  });
}

// x[i] = op(x[i], y[i], z[i]) for the first `kCount` elements, if the op takes three operands just when `kTakesThree`.
template <Repertoire kRepertoire, int kCount, bool kTakesThree, class V>
__device__ __forceinline__ void apply_op(Step step, V* x, const V* y, const V* z) {
  switch (step.op) {
#define RUNNEL_SCALAR_OP(op, Formula, ...)                                                                        \
  case OpCode::k##op:                                                                                             \
    if constexpr (kServes<V, kRepertoire, OpCode::k##op> && (kOperandCount<OpCode::k##op> == 3) == kTakesThree) { \
      apply_formula<numerics::element::Formula, OpCode::k##op, kCount>(step.parameter, x, y, z);                  \
    }                                                                                                             \
    break;
#define RUNNEL_VECTOR_OP RUNNEL_SCALAR_OP
#include "numerics/elementwise_ops.def"
#undef RUNNEL_VECTOR_OP
#undef RUNNEL_SCALAR_OP
    default:
      break;
  }
}

template <class V, int kSize>
__device__ __forceinline__ void assign(V (&target)[kSize], const V (&source)[kSize]) {
  update<kSize>(target, [&](int i) { return source[i]; });
}

template <class V, int kSize>
__device__ __forceinline__ void rotate(V (&values)[kSize]) {
  const V first = values[0];
#pragma unroll
  for (int i = 1; i < kSize; ++i) values[i - 1] = values[i];
  values[kSize - 1] = first;
}

// For the formulas of one or two operands. It leaves x as it is for any other step.
template <Repertoire kRepertoire, class V, int kSize>
__device__ __forceinline__ void apply_to_all(Step step, V (&x)[kSize], V (&y)[kSize]) {
  if constexpr (kRepertoire == Repertoire::kCommon) {
    apply_op<kRepertoire, kSize, false>(step, x, y, y);
  } else {
    // The elements take turns at the front, so that each formula is compiled once.
#pragma unroll 1
    for (int turn = 0; turn < kSize; ++turn) {
      apply_op<kRepertoire, 1, false>(step, x, y, y);
      rotate(x);
      rotate(y);
    }
  }
}

// `conditions` has a bit for each element.
template <Repertoire kRepertoire, class V, int kSize>
__device__ __forceinline__ void apply_step(Step step, V (&x)[kSize], V (&y)[kSize], V (&z)[kSize],
                                           uint32_t& conditions) {
  if (is_formula(step.op)) {
    apply_op<kRepertoire, kSize, true>(step, x, y, z);
    apply_to_all<kRepertoire>(step, x, y);
  } else if (step.op == OpCode::kSetConditions) {
    conditions = 0;
#pragma unroll
    for (int i = 0; i < kSize; ++i) conditions |= exactly_narrowed<bool>(y[i]) ? 1U << i : 0U;
  } else if (step.op == OpCode::kSetThird) {
    assign(z, y);
  } else if (step.op == OpCode::kSelect) {
    update<kSize>(x, [&](int i) { return (conditions >> i & 1U) != 0 ? x[i] : y[i]; });
  } else if constexpr (std::is_same_v<V, float>) {
    if (step.op != OpCode::kBatchNormFactor) return;
    update<kSize>(x, [&](int i) { return batch_norm::factor(x[i], y[i], step.parameter); });
  }
}

template <class V, int kSize>
__device__ __forceinline__ void apply_rounding(Rounding rounding, V (&x)[kSize]) {
  if (rounding == Rounding::kNone) return;
  if (rounding == Rounding::kBool) {
    return update<kSize>(x, [&](int i) { return exactly_widened<V>(exactly_narrowed<bool>(x[i])); });
  }
  if constexpr (std::is_same_v<V, float>) {
    if (rounding == Rounding::kHalf) update<kSize>(x, [&](int i) { return from_storage(nearest_half(x[i])); });
    if (rounding == Rounding::kBfloat16) update<kSize>(x, [&](int i) { return nearest_bfloat16(x[i]); });
  }
}

template <class V, int kSize>
__device__ __forceinline__ void make_canonical(V (&x)[kSize]) {
  if constexpr (std::is_floating_point_v<V>) {
    if (!may_hold_nan(x)) return;
  }
  update<kSize>(x, [&](int i) { return canonical(x[i]); });
}

// Blocks on a multiprocessor. Left to choose, the compiler allows more of them, and spills registers for it.
template <Repertoire kRepertoire>
inline constexpr int kLeastBlocks = kRepertoire == Repertoire::kCommon ? 6 : 4;

// A thread's values, and how a step gets and keeps them. `kIsExact` if a NaN that is read must keep its bits.
template <class V, int kKept, bool kIsExact>
struct Registers {
  static constexpr int kSize = Tile<V>::kSize;

  __device__ __forceinline__ void fetch(const Arguments& arguments, const Tile<V>& tile, Step step) {
    const auto load = [&](uint8_t source, V(&values)[kSize]) {
      if (source < Step::kFirstKept) {
        const TileOperand& input = arguments.inputs[source];
        return tile.template read<kIsExact>(input, values,
                                            [&](auto body) { with_element_type<V>(input.dtype(), body); });
      }
#pragma unroll
      for (int k = 0; k != kKept; ++k) {
        if (source == Step::kFirstKept + k) assign(values, kept[k]);
      }
    };
    assign(y, x);
    if (step.second < Step::kPrevious) load(step.second, y);
    if (step.first != Step::kPrevious) load(step.first, x);
  }

  __device__ __forceinline__ void keep(Step step) {
#pragma unroll
    for (int k = 0; k != kKept; ++k) {
      if (step.kept_as == k + 1) assign(kept[k], x);
    }
  }

  V x[kSize] = {};
  V y[kSize] = {};
  V kept[kKeptResults][kSize] = {};
};

// NaNs are made canonical only where they can be seen, since no formula gives a number that depends on a NaN's bits.
template <class V, Repertoire kRepertoire>
__global__ void __launch_bounds__(kTileThreads, kLeastBlocks<kRepertoire>)
    interpret(const __grid_constant__ Arguments arguments) {
  follow_earlier_kernels();
  const Tile<V> tile(arguments.space);
  if (arguments.guard.failed()) return;
  Registers<V, kKeptResults, true> held;
  V z[Tile<V>::kSize] = {};
  uint32_t conditions = 0;
#pragma unroll 1
  for (int number = 0; number < arguments.step_count; ++number) {
    const Step step = arguments.steps[number];
    held.fetch(arguments, tile, step);
    apply_step<kRepertoire>(step, held.x, held.y, z, conditions);
    apply_rounding(step.rounding, held.x);
    if (step.kept_as == 0 && step.stored_as == 0 && step.makes_canonical == 0) continue;
    if (step.makes_canonical != 0) make_canonical(held.x);
    held.keep(step);
    if (step.stored_as == 0) continue;
    const Output& output = arguments.outputs[step.stored_as - 1];
    with_element_type<V>(output.dtype, [&]<class T>(T /*type*/) { tile.write(static_cast<T*>(output.data), held.x); });
  }
}

// The same for a program that `is_plain`. A step here takes fewer instructions and registers, which are what limit
// both.
template <class V, Repertoire kRepertoire>
__global__ void __launch_bounds__(kTileThreads, kLeastBlocks<kRepertoire>)
    interpret_plain(const __grid_constant__ Arguments arguments) {
  follow_earlier_kernels();
  constexpr bool kIsChain = kRepertoire == Repertoire::kCommon;
  const Tile<V> tile(arguments.space);
  if (arguments.guard.failed()) return;
  Registers<V, kIsChain ? kKeptResults : 0, false> held;
#pragma unroll 1
  for (int number = 0; number < (kIsChain ? arguments.step_count : 1); ++number) {
    const Step step = arguments.steps[number];
    held.fetch(arguments, tile, step);
    apply_to_all<kRepertoire>(step, held.x, held.y);
    if (step.kept_as != 0) held.keep(step);
  }
  const Output& output = arguments.outputs[0];
  with_element_type<V>(output.dtype, [&]<class T>(T /*type*/) {
    tile.write(static_cast<T*>(output.data), held.x, [](V value) {
      if constexpr (std::is_same_v<T, bool>) {
        return exactly_narrowed<bool>(value);
      } else {
        return to_storage<T>(value);
      }
    });
  });
}

}  // namespace interpreter

// An Interpreter for programs whose registers hold V.
template <class V, interpreter::Repertoire kRepertoire = interpreter::Repertoire::kAll>
void interpret_as(const KernelContext& context, const Program& program, const ProgramTensors& tensors, RunGuard guard) {
  const MapLayout layout(program.shape, {program.input_shapes, static_cast<size_t>(program.input_count)});
  const int64_t count = element_count(program.shape);
  interpreter::Arguments arguments{guard, program.step_count, Tile<V>::space(layout, count)};
  for (int i = 0; i < program.step_count; ++i) arguments.steps[i] = program.steps[i];
  for (int i = 0; i < program.input_count; ++i) {
    arguments.inputs[i] = Tile<V>::operand(layout, count, i, tensors.inputs[i], program.input_dtypes[i]);
  }
  for (int i = 0; i < program.output_count; ++i) arguments.outputs[i] = {tensors.outputs[i], program.output_dtypes[i]};
  constexpr bool kIsCommon = kRepertoire == interpreter::Repertoire::kCommon;
  const bool is_plain = program.is_plain() && (kIsCommon || program.step_count == 1);
  launch(context, is_plain ? interpreter::interpret_plain < V,
         kIsCommon ? kRepertoire : interpreter::Repertoire::kRest > : interpreter::interpret<V, kRepertoire>,
         Tile<V>::grid(count).early(), arguments);
}

}  // namespace runnel::cuda
