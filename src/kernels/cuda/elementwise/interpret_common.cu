#include "kernels/cuda/elementwise/interpreter.cuh"

namespace runnel::cuda {

void interpret_common(const KernelContext& context, const Program& program, RunGuard guard,
                      const MutableTensorView& output) {
  constexpr auto kCommon = interpreter::Repertoire::kCommon;
  // More elements for each thread spread the cost of decoding a step, if that still leaves enough threads.
  constexpr int64_t kLargeOutput = int64_t{1} << 21;
  if (program.dtype == DType::kDouble) return interpret_as<double, kCommon>(context, program, guard, output);
  if (output.size() >= kLargeOutput) return interpret_as<float, kCommon, 4>(context, program, guard, output);
  interpret_as<float, kCommon>(context, program, guard, output);
}

}  // namespace runnel::cuda
