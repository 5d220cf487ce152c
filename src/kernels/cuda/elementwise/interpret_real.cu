#include "kernels/cuda/elementwise/interpreter.cuh"

namespace runnel::cuda {

void interpret_real(const KernelContext& context, const Program& program, RunGuard guard,
                    const MutableTensorView& output) {
  dispatch(FloatTypes{}, program.dtype, [&]<class T>() { interpret_as<Wide<T>>(context, program, guard, output); });
}

}  // namespace runnel::cuda
