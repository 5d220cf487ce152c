#include "kernels/cuda/elementwise/map.cuh"
#include "kernels/cuda/elementwise/specialized.h"

namespace runnel::cuda {
namespace {

namespace element = numerics::element;

// Every type adds to the build time, so the rarer ones are left to the interpreter.
using OrderedTypes = Join<FloatTypes, IndexTypes>;
using ArithmeticTypes = Join<InexactTypes, IndexTypes>;
using OnlyFloat = Types<float>;
// Twice as many of these pass in the same time, which is more than the interpreter keeps up with.
using HalfTypes = Types<Half, Bfloat16>;
using ActivationTypes = Join<OnlyFloat, HalfTypes>;

template <class Formula, class T, int... kOperands>
void map_formula(const KernelContext& context, const AlignedOperands& operands, RunGuard guard,
                 const MutableTensorView& output) {
  using Result = decltype(Formula{}((static_cast<void>(kOperands), Wide<T>{})...));
  using Out = std::conditional_t<std::is_same_v<Result, Wide<T>>, T, Result>;
  map<Out, T>(context, Widened<Out, Formula>(), guard, output, operands[kOperands]...);
}

template <class Formula, class TypeList, int... kOperands>
SpecializedKernel kernel_for(DType dtype) {
  SpecializedKernel kernel = nullptr;
  if (TypeList::kSet.contains(dtype)) {
    dispatch(TypeList{}, dtype, [&]<class T>() { kernel = &map_formula<Formula, T, kOperands...>; });
  }
  return kernel;
}

template <class Formula, class TypeList>
constexpr auto kUnary = &kernel_for<Formula, TypeList, 0>;
template <class Formula, class TypeList>
constexpr auto kBinary = &kernel_for<Formula, TypeList, 0, 1>;

}  // namespace

SpecializedKernel find_specialized(OpCode code, DType dtype) {
  static constexpr std::pair<OpCode, SpecializedKernel (*)(DType)> kFinders[] = {
      {OpCode::kNeg, kUnary<element::Neg, ArithmeticTypes>},
      {OpCode::kSqrt, kUnary<element::Sqrt, InexactTypes>},
      {OpCode::kSquare, kUnary<element::Square, OnlyFloat>},
      {OpCode::kRelu, kUnary<element::Relu, ActivationTypes>},
      {OpCode::kRelu6, kUnary<element::Relu6, ActivationTypes>},
      {OpCode::kReluGrad, kBinary<element::ReluGrad, ActivationTypes>},
      {OpCode::kExp, kUnary<element::Exp, HalfTypes>},
      {OpCode::kTanh, kUnary<element::Tanh, HalfTypes>},
      {OpCode::kSigmoid, kUnary<element::Sigmoid, HalfTypes>},
      {OpCode::kAdd, kBinary<element::Add, ArithmeticTypes>},
      {OpCode::kAddV2, kBinary<element::Add, ArithmeticTypes>},
      {OpCode::kBiasAdd, kBinary<element::Add, ArithmeticTypes>},
      {OpCode::kSub, kBinary<element::Sub, ArithmeticTypes>},
      {OpCode::kMul, kBinary<element::Mul, ArithmeticTypes>},
      {OpCode::kDiv, kBinary<element::Div, InexactTypes>},
      {OpCode::kRealDiv, kBinary<element::Div, InexactTypes>},
      {OpCode::kMaximum, kBinary<element::Maximum, OrderedTypes>},
      {OpCode::kMinimum, kBinary<element::Minimum, OrderedTypes>},
      {OpCode::kLogicalNot, kUnary<element::LogicalNot, BoolType>},
      {OpCode::kLogicalAnd, kBinary<element::And, BoolType>},
      {OpCode::kLogicalOr, kBinary<element::Or, BoolType>},
      {OpCode::kConj, kUnary<element::Conj, ComplexTypes>},
      {OpCode::kReal, kUnary<element::RealPart, ComplexTypes>},
      {OpCode::kImag, kUnary<element::ImagPart, ComplexTypes>},
      {OpCode::kAngle, kUnary<element::Angle, ComplexTypes>},
      {OpCode::kComplexAbs, kUnary<element::ComplexAbs, ComplexTypes>},
      {OpCode::kComplex, kBinary<element::MakeComplex, FullFloatTypes>},
  };
  for (const auto& [listed, find] : kFinders) {
    if (listed == code) return find(dtype);
  }
  return nullptr;
}

}  // namespace runnel::cuda
