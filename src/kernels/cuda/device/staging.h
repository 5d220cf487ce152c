// Large copies between ordinary host memory and a card. A card reads only pinned memory at full speed, so they go in
// pieces through a ring of pinned blocks, which the host fills or empties while the card moves the others.
#pragma once

#include <mutex>

#include "kernels/cuda/device/card.h"

namespace runnel::cuda {

// Thread-safe, and never destroyed. Use each for one direction.
class Staging {
 public:
  // Below this, the driver's own way is quicker.
  static constexpr size_t kSmallestCopy = size_t{64} << 10;

  void upload(cudaStream_t stream, void* target, const void* source, size_t size, const RnHostCopier* copier);
  void download(cudaStream_t stream, void* target, const void* source, size_t size, const RnHostCopier* copier);

 private:
  static constexpr size_t kBlocks = 4;

  struct Block {
    char* memory = nullptr;
    cudaEvent_t is_moved = nullptr;
  };

  // Made on first use. Waits until the card has finished with it.
  Block& idle_block(size_t turn);

  std::mutex mutex_;
  Block blocks_[kBlocks];
  size_t turn_ = 0;
};

}  // namespace runnel::cuda
