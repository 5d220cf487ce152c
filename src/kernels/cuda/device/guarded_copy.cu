#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/run.h"

namespace runnel::cuda {
namespace {

__global__ void copy_guardedly(char* target, const char* source, int64_t size, RunGuard guard) {
  follow_earlier_kernels();
  if (!guard.failed()) copy_bytes(target, source, size);
}

}  // namespace

void Run::copy_unless_failed(void* target, const void* source, size_t size) const {
  if (size == 0) return;
  auto bytes = static_cast<int64_t>(size);
  RunGuard earlier = guard();
  void* arguments[] = {&target, &source, &bytes, &earlier};
  launch_erased(card_, reinterpret_cast<const void*>(copy_guardedly), grid_for(ceil_div(bytes, kPackBytes)).early(),
                arguments);
}

}  // namespace runnel::cuda
