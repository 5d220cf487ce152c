#include <algorithm>
#include <cstring>

#include "kernels/cuda/device/copy_together.h"
#include "kernels/cuda/device/launch.cuh"

namespace runnel::cuda {
namespace {

struct Batch {
  static constexpr int kCapacity = 32;

  struct Copy {
    char* target;
    const char* source;  // null for one that is carried
    int64_t size;
    int64_t carried_at;
  };

  Copy copies[kCapacity];
  alignas(kPackBytes) char carried[RN_SMALL_COPY_BYTES];
};

__global__ void copy_batch(const __grid_constant__ Batch batch) {
  follow_earlier_kernels();
  const Batch::Copy& copy = batch.copies[blockIdx.y];
  copy_bytes(copy.target, copy.source ? copy.source : batch.carried + copy.carried_at, copy.size);
}

}  // namespace

void copy_together(const Card& card, std::span<const RnCopy> copies) {
  constexpr int64_t kMostBlocks = 1024;
  for (auto copy = copies.begin(); copy != copies.end();) {
    Batch batch;
    unsigned count = 0;
    int64_t carried = 0;
    int64_t longest = 0;
    for (; copy != copies.end() && count < Batch::kCapacity; ++copy) {
      const auto size = static_cast<int64_t>(copy->size);
      if (size == 0) continue;
      const bool is_carried = copy->is_from_host != 0;
      require(!is_carried || size <= RN_SMALL_COPY_BYTES, "a copy from the host is too large to be carried");
      if (is_carried && carried + size > RN_SMALL_COPY_BYTES) break;
      batch.copies[count++] = {static_cast<char*>(copy->target),
                               is_carried ? nullptr : static_cast<const char*>(copy->source), size, carried};
      longest = std::max(longest, size);
      if (!is_carried) continue;
      std::memcpy(batch.carried + carried, copy->source, size);
      carried += ceil_div(size, kPackBytes) * kPackBytes;
    }
    const auto blocks = static_cast<unsigned>(std::min(ceil_div(longest, kPackBytes * kBlockThreads), kMostBlocks));
    void* arguments[] = {&batch};
    launch_erased(card, reinterpret_cast<const void*>(copy_batch), Grid{{blocks, count}}.early(), arguments);
  }
}

}  // namespace runnel::cuda
