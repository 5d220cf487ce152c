#include "kernels/cuda/elementwise/map_layout.h"

#include "base/error.h"
#include "geometry/broadcast.h"

namespace runnel::cuda {

MapLayout::MapLayout(const Dims& result, std::span<const Dims> operands) {
  Dims operand_strides[kMaxLayoutOperands];
  for (size_t i = 0; i < operands.size(); ++i) operand_strides[i] = broadcast_strides(operands[i], result);

  for (int axis = result.size() - 1; axis >= 0; --axis) {
    if (result[axis] == 1) continue;
    bool continues = rank > 0;
    for (size_t i = 0; continues && i < operands.size(); ++i) {
      continues = operand_strides[i][axis] == strides[rank - 1][i] * sizes[rank - 1];
    }
    if (continues) {
      sizes[rank - 1] *= result[axis];
      continue;
    }
    if (rank == kMaxMapAxes) {
      fail(Code::kUnimplemented, "the GPU broadcasts over at most ", kMaxMapAxes, " runs of axes, but the operands of ",
           result, " have more");
    }
    for (size_t i = 0; i < operands.size(); ++i) strides[rank][i] = operand_strides[i][axis];
    sizes[rank++] = result[axis];
  }
  if (rank == 0) sizes[rank++] = 1;
}

}  // namespace runnel::cuda
