#include "kernels/cuda/device/device_api.h"

namespace runnel::cuda {

int oldest_architecture() {
  constexpr int kAscending[] = {__CUDA_ARCH_LIST__};
  return kAscending[0] / 10;
}

}  // namespace runnel::cuda
