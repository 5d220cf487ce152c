// One GPU: its stream and its memory.
#pragma once

#include <cuda_runtime_api.h>

#include <mutex>
#include <vector>

#include "backend/device_abi.h"
#include "backend/kernel_context.h"
#include "kernels/cuda/device/current_card.h"

namespace runnel::cuda {

class Staging;

// Throws unless a CUDA call succeeded. `action` completes "CUDA failed while ...".
void check(cudaError_t result, const char* action);
// For clean-up, which has nobody to tell.
void ignore(cudaError_t result) noexcept;

int card_attribute(int ordinal, cudaDeviceAttr attribute);

// Work goes through one stream, so memory may be freed, and given out again, while kernels that use it are still
// queued. Thread-safe, and never destroyed.
class Card {
 public:
  // While this lasts, the card is the calling thread's current one, as any work on its streams requires.
  class Stream {
   public:
    Stream(int ordinal, cudaStream_t stream) : current_(ordinal), stream_(stream) {}
    operator cudaStream_t() const { return stream_; }

   private:
    CurrentCard current_;
    cudaStream_t stream_;
  };

  explicit Card(int ordinal);
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;

  int ordinal() const { return ordinal_; }
  int multiprocessors() const { return multiprocessors_; }
  // The most that one block can have.
  size_t shared_bytes() const { return shared_bytes_; }
  // What the kernels that run here were compiled for, as 10 * major + minor. The card itself may be newer.
  int code_architecture() const { return code_architecture_; }
  // Whether the card and its code both are.
  bool is_hopper() const { return is_hopper_; }
  // Ask anew for each call of a kernel: a thread that is recording, or has stepped aside, has a stream of its own.
  Stream stream() const;
  // Sends the calling thread's work to a borrowed stream, or with null to the card's again.
  static void divert_this_thread(cudaStream_t borrowed, bool is_captured) noexcept;
  // A stream for one run to have to itself. None is destroyed, because cuDNN keeps those that it has seen.
  cudaStream_t borrow_stream() const;
  void return_stream(cudaStream_t borrowed) const noexcept;

  // Aligned to 256 bytes. Fails with RESOURCE_EXHAUSTED, and leaves the card usable, if there is not enough.
  void* allocate(size_t size) const;
  void deallocate(void* memory) const noexcept;
  void hold_at_most(size_t size) const;

  // The host side is free to be read or reused on return.
  void copy(void* target, const void* source, size_t size, RnCopyDirection direction,
            const RnHostCopier* copier = nullptr) const;
  void fill_bytes(void* target, unsigned char value, size_t size) const;
  void synchronize() const;

 private:
  int ordinal_;
  int multiprocessors_;
  size_t shared_bytes_;
  int code_architecture_ = 0;
  bool is_hopper_ = false;
  cudaStream_t stream_ = nullptr;
  cudaMemPool_t pool_ = nullptr;
  Staging* uploads_ = nullptr;
  Staging* downloads_ = nullptr;

  struct SpareStream {
    cudaStream_t stream;
    bool is_borrowed;
  };
  mutable std::mutex spares_mutex_;
  mutable std::vector<SpareStream> spares_;
};

inline const Card& card_of(const KernelContext& context) { return *static_cast<const Card*>(context.device()); }

}  // namespace runnel::cuda
