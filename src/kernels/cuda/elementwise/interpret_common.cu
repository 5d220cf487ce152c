#include "kernels/cuda/elementwise/interpreter.cuh"

namespace runnel::cuda {

void interpret_common(const KernelContext& context, const Program& program, RunGuard guard,
                      const MutableTensorView& output) {
  dispatch(FloatTypes{}, program.dtype, [&]<class T>() {
    interpret_as<Wide<T>, interpreter::Repertoire::kCommon>(context, program, guard, output);
  });
}

}  // namespace runnel::cuda
