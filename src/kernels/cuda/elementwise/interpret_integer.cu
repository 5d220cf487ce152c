#include "kernels/cuda/elementwise/interpreter.cuh"

namespace runnel::cuda {

void interpret_integer(const KernelContext& context, const Program& program, RunGuard guard,
                       const MutableTensorView& output) {
  dispatch(Join<IntegerTypes, BoolType>{}, program.dtype,
           [&]<class T>() { interpret_as<T>(context, program, guard, output); });
}

}  // namespace runnel::cuda
