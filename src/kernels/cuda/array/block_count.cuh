// Running totals over the threads of a block, for kernels that keep some elements in their order.
#pragma once

#include "kernels/cuda/device/launch.cuh"

namespace runnel::cuda {

struct BlockCount {
  int before;  // in the threads ahead of this one
  int total;
};

// Every thread of the block, which is made of whole warps, calls this together.
__device__ inline BlockCount count_in_block(int value) {
  __shared__ int warp_totals[kWarpSize];
  const int lane = threadIdx.x % kWarpSize;
  const int warp = threadIdx.x / kWarpSize;
  int through = value;
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const int earlier = __shfl_up_sync(~0U, through, distance);
    if (lane >= distance) through += earlier;
  }
  if (lane == kWarpSize - 1) warp_totals[warp] = through;
  __syncthreads();
  BlockCount count{through - value, 0};
  for (int other = 0; other < blockDim.x / kWarpSize; ++other) {
    if (other < warp) count.before += warp_totals[other];
    count.total += warp_totals[other];
  }
  __syncthreads();  // the next call writes the totals again
  return count;
}

}  // namespace runnel::cuda
