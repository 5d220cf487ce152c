// The kernel that runs a Program. Its values stay in registers, so arrays are indexed by constants only.
#pragma once

#include "kernels/cuda/elementwise/program.h"
#include "kernels/cuda/elementwise/tile.cuh"

namespace runnel::cuda {
namespace interpreter {

// Whether a kernel has the common ops, or all the others.
enum class Repertoire { kCommon, kRest };

struct Arguments {
  RunGuard guard;
  void* output;
  DType dtype;
  bool gives_bool;
  int step_count;
  TileSpace space;
  Step steps[kMaxSteps];
  TileOperand inputs[kMaxProgramInputs];
};

// No step has three operands; see Expression.
template <class V, Repertoire kRepertoire, OpCode kCode>
inline constexpr bool kServes = formula_op(kCode).dtypes.contains(kDTypeOf<V>) && !changes_domain(kCode) &&
                                operand_count(formula_op(kCode).form) <= 2 &&
                                is_common(kCode, kDTypeOf<V>) == (kRepertoire == Repertoire::kCommon);

template <class V, class Result>
__device__ __forceinline__ V as_value(Result result) {
  if constexpr (std::is_same_v<Result, V>) {
    return result;
  } else {
    static_assert(std::is_same_v<Result, bool>);
    return result ? numerics::number<V>(1) : V{};
  }
}

template <class Formula, OperandForm kForm, int kCount, class V>
__device__ __forceinline__ void apply_formula(float parameter, V* x, const V* y) {
  const auto formula = numerics::element::make_formula<Formula>(parameter);
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if constexpr (kForm == OperandForm::kUnary) {
      x[i] = as_value<V>(formula(x[i]));
    } else {
      x[i] = as_value<V>(formula(x[i], y[i]));
    }
  }
}

// x[i] = op(x[i], y[i]) for the first `kCount` elements.
template <Repertoire kRepertoire, int kCount, class V>
__device__ __forceinline__ void apply_op(Step step, V* x, const V* y) {
  switch (step.op) {
#define RUNNEL_SCALAR_OP(op, Formula, form, ...)                                                  \
  case OpCode::k##op:                                                                             \
    if constexpr (kServes<V, kRepertoire, OpCode::k##op>) {                                       \
      apply_formula<numerics::element::Formula, OperandForm::form, kCount>(step.parameter, x, y); \
    }                                                                                             \
    break;
#define RUNNEL_VECTOR_OP RUNNEL_SCALAR_OP
#include "numerics/elementwise_ops.def"
#undef RUNNEL_VECTOR_OP
#undef RUNNEL_SCALAR_OP
  }
}

template <class V, int kSize>
__device__ __forceinline__ void assign(V (&target)[kSize], const V (&source)[kSize]) {
#pragma unroll
  for (int i = 0; i < kSize; ++i) target[i] = source[i];
}

template <class V, int kSize>
__device__ __forceinline__ void rotate(V (&values)[kSize]) {
  const V first = values[0];
#pragma unroll
  for (int i = 1; i < kSize; ++i) values[i - 1] = values[i];
  values[kSize - 1] = first;
}

// Blocks on a multiprocessor. Left to choose, the compiler allows more of them, and spills registers for it.
template <Repertoire kRepertoire>
inline constexpr int kLeastBlocks = kRepertoire == Repertoire::kCommon ? 6 : 4;

// Only the output's NaNs are made canonical, since no formula gives a number that depends on a NaN's bits.
template <class V, Repertoire kRepertoire>
__global__ void __launch_bounds__(kTileThreads, kLeastBlocks<kRepertoire>)
    interpret(const __grid_constant__ Arguments arguments) {
  constexpr int kSize = Tile<V>::kSize;
  constexpr int kKept = kRepertoire == Repertoire::kCommon ? kKeptResults : 0;
  const Tile<V> tile(arguments.space);
  if (arguments.guard.failed()) return;
  V x[kSize] = {};
  V kept[kKeptResults][kSize] = {};
  const auto fetch = [&](uint8_t source, V(&values)[kSize]) {
    if (source < Step::kFirstKept) return tile.read(arguments.inputs[source], arguments.dtype, values);
#pragma unroll
    for (int k = 0; k != kKept; ++k) {
      if (source == Step::kFirstKept + k) assign(values, kept[k]);
    }
  };

#pragma unroll 1
  for (int number = 0; number < arguments.step_count; ++number) {
    const Step step = arguments.steps[number];
    V y[kSize];
    assign(y, x);
    if (step.second < Step::kPrevious) fetch(step.second, y);
    if (step.first != Step::kPrevious) fetch(step.first, x);
    if constexpr (kRepertoire == Repertoire::kCommon) {
      apply_op<kRepertoire, kSize>(step, x, y);
    } else {
      // The elements take turns at the front, so that each formula is compiled once.
#pragma unroll 1
      for (int turn = 0; turn < kSize; ++turn) {
        apply_op<kRepertoire, 1>(step, x, y);
        rotate(x);
        rotate(y);
      }
    }
    if (step.kept_as == Step::kNone) continue;
#pragma unroll
    for (int k = 0; k != kKept; ++k) {
      if (step.kept_as == Step::kFirstKept + k) assign(kept[k], x);
    }
  }

  if (arguments.gives_bool) {
    tile.write(static_cast<bool*>(arguments.output), x,
               [](V value) { return numerics::element::NotEqual{}(value, V{}); });
    return;
  }
  with_stored_type<V>(arguments.dtype, [&]<class T>(T /*type*/) {
    tile.write(static_cast<T*>(arguments.output), x, [](V value) { return to_storage<T>(value); });
  });
}

}  // namespace interpreter

// An Interpreter for programs whose dtype is computed as V.
template <class V, interpreter::Repertoire kRepertoire = interpreter::Repertoire::kRest>
void interpret_as(const KernelContext& context, const Program& program, RunGuard guard,
                  const MutableTensorView& output) {
  const MapLayout layout(output.shape(), {program.shapes, static_cast<size_t>(program.input_count)});
  interpreter::Arguments arguments{guard,
                                   output.raw(),
                                   program.dtype,
                                   output.dtype() == DType::kBool,
                                   program.step_count,
                                   Tile<V>::space(layout, output.size())};
  for (int i = 0; i < program.step_count; ++i) arguments.steps[i] = program.steps[i];
  for (int i = 0; i < program.input_count; ++i) {
    arguments.inputs[i] = Tile<V>::operand(layout, output.size(), i, program.inputs[i], program.dtype);
  }
  launch(context, interpreter::interpret<V, kRepertoire>, Tile<V>::grid(output.size()), arguments);
}

}  // namespace runnel::cuda
