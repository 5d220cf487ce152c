#include "kernels/cuda/elementwise/interpreter.cuh"

namespace runnel::cuda {

void interpret_complex(const KernelContext& context, const Program& program, RunGuard guard,
                       const MutableTensorView& output) {
  dispatch(ComplexTypes{}, program.dtype, [&]<class T>() { interpret_as<T>(context, program, guard, output); });
}

}  // namespace runnel::cuda
