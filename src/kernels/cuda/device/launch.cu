#include <set>

#include "kernels/cuda/device/cluster.cuh"
#include "kernels/cuda/device/launch.cuh"

namespace runnel::cuda {
namespace {

// Kernels that ask for much have no static shared memory.
void allow_all_shared_memory(const Card& card, const void* kernel) {
  static std::mutex mutex;
  static auto* const allowed = new std::set<std::pair<const Card*, const void*>>;
  const std::lock_guard lock(mutex);
  if (allowed->contains({&card, kernel})) return;
  const auto most = static_cast<int>(card.shared_bytes());
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most), "preparing a kernel");
  allowed->emplace(&card, kernel);
}

}  // namespace

void launch_erased(const Card& card, const void* kernel, const Grid& grid, void** arguments) {
  launch_erased_clusters(card, kernel, grid, 1, arguments);
}

void launch_erased_clusters(const Card& card, const void* kernel, const Grid& grid, int size, void** arguments) {
  if (grid.blocks.x == 0 || grid.blocks.y == 0 || grid.blocks.z == 0) return;
  const Card::Stream stream = card.stream();
  if (grid.shared_bytes > kSharedBytesWithoutAsking) allow_all_shared_memory(card, kernel);
  cudaLaunchAttribute attributes[2] = {};
  cudaLaunchConfig_t config{grid.blocks, grid.threads, grid.shared_bytes, stream, attributes, 0};
  if (grid.start == Start::kEarly && starts_kernels_early(card.code_architecture())) {
    cudaLaunchAttribute& early = attributes[config.numAttrs++];
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
  }
  if (size > 1) {
    cudaLaunchAttribute& cluster = attributes[config.numAttrs++];
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {static_cast<unsigned>(size), 1, 1};
  }
  check(cudaLaunchKernelExC(&config, kernel, arguments), "launching a kernel");
}

}  // namespace runnel::cuda
