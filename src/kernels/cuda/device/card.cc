#include "kernels/cuda/device/card.h"

namespace runnel::cuda {
namespace {

// CUDA stages ordinary host memory before an asynchronous copy returns, but reads pinned memory later.
bool is_pinned(const void* host_memory) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, host_memory), "examining host memory");
  return attributes.type != cudaMemoryTypeUnregistered;
}

// The runtime remembers a failure until it is asked, and would blame the next launch for it.
void forget_last_error() { static_cast<void>(cudaGetLastError()); }

}  // namespace

void check(cudaError_t result, const char* action) {
  if (result == cudaSuccess) return;
  forget_last_error();
  fail(result == cudaErrorMemoryAllocation ? Code::kResourceExhausted : Code::kInternal, "CUDA failed while ", action,
       ": ", cudaGetErrorString(result));
}

int card_attribute(int ordinal, cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, ordinal), "examining a card");
  return value;
}

Card::Card(int ordinal) : ordinal_(ordinal), multiprocessors_(card_attribute(ordinal, cudaDevAttrMultiProcessorCount)) {
  check(cudaSetDevice(ordinal), "opening a card");
  check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");

  // A pool of our own, because the default one's settings belong to the host program too.
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = ordinal;
  check(cudaMemPoolCreate(&pool_, &properties), "creating a memory pool");
  // Otherwise every wait would return the free memory to the driver, and the next run would map it again.
  uint64_t keep_everything = UINT64_MAX;
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &keep_everything), "creating a memory pool");
}

cudaStream_t Card::stream() const {
  check(cudaSetDevice(ordinal_), "selecting a card");
  return stream_;
}

void* Card::allocate(size_t size) const {
  void* memory = nullptr;
  if (size == 0) return memory;
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  cudaError_t result = cudaMallocFromPoolAsync(&memory, size, pool_, stream());
  if (result == cudaErrorMemoryAllocation) {
    // The pool may hold enough, in pieces that are too small.
    forget_last_error();
    synchronize();
    check(cudaMemPoolTrimTo(pool_, 0), "releasing memory");
    check(cudaMemGetInfo(&free_bytes, &total_bytes), "measuring free memory");
    result = cudaMallocFromPoolAsync(&memory, size, pool_, stream_);
  }
  if (result == cudaErrorMemoryAllocation) {
    forget_last_error();
    fail(Code::kResourceExhausted, "out of GPU memory: ", size, " bytes are needed, and ", free_bytes, " of ",
         total_bytes, " are free");
  }
  check(result, "allocating memory");
  return memory;
}

void Card::deallocate(void* memory) const noexcept {
  // This fails only once the context is lost or the process is exiting, and then the memory is gone anyway.
  if (memory && (cudaSetDevice(ordinal_) != cudaSuccess || cudaFreeAsync(memory, stream_) != cudaSuccess)) {
    forget_last_error();
  }
}

void Card::copy(void* target, const void* source, size_t size, RnCopyDirection direction) const {
  if (size == 0) return;
  const cudaMemcpyKind kind = direction == RN_COPY_TO_DEVICE ? cudaMemcpyHostToDevice
                              : direction == RN_COPY_TO_HOST ? cudaMemcpyDeviceToHost
                                                             : cudaMemcpyDeviceToDevice;
  check(cudaMemcpyAsync(target, source, size, kind, stream()), "copying memory");
  if (direction == RN_COPY_TO_HOST || (direction == RN_COPY_TO_DEVICE && is_pinned(source))) synchronize();
}

void Card::fill_bytes(void* target, unsigned char value, size_t size) const {
  if (size != 0) check(cudaMemsetAsync(target, value, size, stream()), "filling memory");
}

void Card::synchronize() const { check(cudaStreamSynchronize(stream()), "running queued work"); }

}  // namespace runnel::cuda
