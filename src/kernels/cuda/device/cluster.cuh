// Blocks that run together and write each other's shared memory. Only on Hopper is a block not alone in its own.
#pragma once

#include "kernels/cuda/products/async_copy.cuh"

namespace runnel::cuda {

inline constexpr int kMostClusterBlocks = 8;

void launch_erased_clusters(const Card& card, const void* kernel, const Grid& grid, int size, void** arguments);

// As `launch`, for a kernel whose first parameter is the number of neighbouring blocks in a cluster.
template <class... Params>
void launch_clusters(const KernelContext& context, void (*kernel)(int, Params...), const Grid& grid, int size,
                     std::type_identity_t<Params>... arguments) {
  void* addresses[] = {&size, &arguments...};
  launch_erased_clusters(card_of(context), reinterpret_cast<const void*>(kernel), grid, size, addresses);
}

// All threads make it, early in the kernel, and then call `await_start` before any `share`.
class Cluster {
 public:
  __device__ __forceinline__ explicit Cluster(int size) : size_(size) {
#if __CUDA_ARCH__ >= 900
    if (size_ > 1) asm volatile("barrier.cluster.arrive.relaxed;");
#endif
  }

  // A block has no shared memory until it runs.
  __device__ __forceinline__ void await_start() const {
#if __CUDA_ARCH__ >= 900
    if (size_ > 1) asm volatile("barrier.cluster.wait;" ::: "memory");
#endif
  }

  // A whole warp stores its first lane's value at this place of every block's shared memory.
  __device__ __forceinline__ void share(float* place, float value) const {
    const int lane = threadIdx.x % kWarpSize;
#if __CUDA_ARCH__ >= 900
    if (size_ > 1) {
      value = __shfl_sync(~0U, value, 0);
      if (lane >= size_) return;
      asm volatile("{ .reg .b32 at; mapa.shared::cluster.u32 at, %0, %1; st.shared::cluster.f32 [at], %2; }" ::"r"(
                       shared_address(place)),
                   "r"(lane), "f"(value)
                   : "memory");
      return;
    }
#endif
    if (lane == 0) *place = value;
  }

  __device__ __forceinline__ void synchronise() const {
#if __CUDA_ARCH__ >= 900
    if (size_ > 1) {
      asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
      return;
    }
#endif
    __syncthreads();
  }

 private:
  int size_;
};

}  // namespace runnel::cuda
