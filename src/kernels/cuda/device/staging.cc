#include "kernels/cuda/device/staging.h"

#include <algorithm>
#include <cstring>

namespace runnel::cuda {
namespace {

constexpr size_t kBlockBytes = size_t{4} << 20;
constexpr size_t kSmallestPiece = size_t{1} << 20;

// The host and the card overlap only from the second piece on, so a middling copy is cut finer.
size_t piece_size(size_t size) { return std::clamp(size / 4, kSmallestPiece, kBlockBytes); }

void copy_on_host(const RnHostCopier* copier, void* target, const void* source, size_t size) {
  if (copier) {
    copier->copy(copier->user, target, source, size);
  } else {
    std::memcpy(target, source, size);
  }
}

}  // namespace

Staging::Block& Staging::idle_block(size_t turn) {
  Block& block = blocks_[turn % kBlocks];
  if (!block.is_moved) check(cudaEventCreateWithFlags(&block.is_moved, cudaEventDisableTiming), "creating an event");
  if (!block.memory) {
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, kBlockBytes, cudaHostAllocDefault), "pinning host memory");
    block.memory = static_cast<char*>(memory);
  }
  check(cudaEventSynchronize(block.is_moved), "running queued work");
  return block;
}

void Staging::upload(cudaStream_t stream, void* target, const void* source, size_t size, const RnHostCopier* copier) {
  const std::lock_guard lock(mutex_);
  const size_t piece = piece_size(size);
  for (size_t done = 0; done < size; done += piece) {
    const size_t bytes = std::min(piece, size - done);
    const Block& block = idle_block(turn_++);
    copy_on_host(copier, block.memory, static_cast<const char*>(source) + done, bytes);
    check(cudaMemcpyAsync(static_cast<char*>(target) + done, block.memory, bytes, cudaMemcpyHostToDevice, stream),
          "copying memory");
    check(cudaEventRecord(block.is_moved, stream), "copying memory");
  }
}

void Staging::download(cudaStream_t stream, void* target, const void* source, size_t size, const RnHostCopier* copier) {
  const std::lock_guard lock(mutex_);
  const size_t piece = piece_size(size);
  const size_t pieces = (size + piece - 1) / piece;
  const auto bytes_of = [&](size_t index) { return std::min(piece, size - index * piece); };
  size_t requested = 0;
  for (size_t index = 0; index < pieces; ++index) {
    for (; requested < std::min(pieces, index + kBlocks); ++requested) {
      const Block& block = idle_block(requested);
      check(cudaMemcpyAsync(block.memory, static_cast<const char*>(source) + requested * piece, bytes_of(requested),
                            cudaMemcpyDeviceToHost, stream),
            "copying memory");
      check(cudaEventRecord(block.is_moved, stream), "copying memory");
    }
    copy_on_host(copier, static_cast<char*>(target) + index * piece, idle_block(index).memory, bytes_of(index));
  }
}

}  // namespace runnel::cuda
