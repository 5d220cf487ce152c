#include "kernels/cuda/device/card.h"

#include <utility>

#include "kernels/cuda/device/architectures.h"
#include "kernels/cuda/device/staging.h"

namespace runnel::cuda {
namespace {

// CUDA stages ordinary host memory before an asynchronous copy returns, but reads pinned memory later.
bool is_pinned(const void* host_memory) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, host_memory), "examining host memory");
  return attributes.type != cudaMemoryTypeUnregistered;
}

thread_local cudaStream_t diverted_stream = nullptr;
thread_local bool is_recording = false;

void refuse_while_recording() {
  if (is_recording) fail(Code::kFailedPrecondition, "a recording cannot wait for the card, or involve the host");
}

}  // namespace

// The runtime remembers a failure until it is asked, and would blame the next launch for it.
void ignore(cudaError_t result) noexcept {
  if (result != cudaSuccess) static_cast<void>(cudaGetLastError());
}

void check(cudaError_t result, const char* action) {
  if (result == cudaSuccess) return;
  ignore(result);
  fail(result == cudaErrorMemoryAllocation ? Code::kResourceExhausted : Code::kInternal, "CUDA failed while ", action,
       ": ", cudaGetErrorString(result));
}

int card_attribute(int ordinal, cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, ordinal), "examining a card");
  return value;
}

Card::Card(int ordinal)
    : ordinal_(ordinal),
      multiprocessors_(card_attribute(ordinal, cudaDevAttrMultiProcessorCount)),
      shared_bytes_(card_attribute(ordinal, cudaDevAttrMaxSharedMemoryPerBlockOptin)) {
  const CurrentCard current(ordinal);
  check(cudaSetDevice(ordinal), "opening a card");
  cudaFuncAttributes code{};
  check(cudaFuncGetAttributes(&code, probe_kernel()), "loading a kernel");
  code_architecture_ = code.ptxVersion;
  is_hopper_ = code.ptxVersion == 90 && card_attribute(ordinal, cudaDevAttrComputeCapabilityMajor) == 9;
  check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");

  // A pool of our own, because the default one's settings belong to the host program too.
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = ordinal;
  check(cudaMemPoolCreate(&pool_, &properties), "creating a memory pool");
  // Otherwise every wait would return the free memory to the driver, and the next run would map it again.
  hold_at_most(SIZE_MAX);
  uploads_ = new Staging;
  downloads_ = new Staging;
}

Card::Stream Card::stream() const { return {ordinal_, diverted_stream ? diverted_stream : stream_}; }

void Card::divert_this_thread(cudaStream_t borrowed, bool is_captured) noexcept {
  diverted_stream = borrowed;
  is_recording = is_captured;
}

cudaStream_t Card::borrow_stream() const {
  const CurrentCard current(ordinal_);
  const std::lock_guard lock(spares_mutex_);
  for (SpareStream& spare : spares_) {
    if (!std::exchange(spare.is_borrowed, true)) return spare.stream;
  }
  spares_.reserve(spares_.size() + 1);
  cudaStream_t created = nullptr;
  check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), "creating a stream");
  spares_.push_back({created, true});
  return created;
}

void Card::return_stream(cudaStream_t borrowed) const noexcept {
  const std::lock_guard lock(spares_mutex_);
  for (SpareStream& spare : spares_) {
    if (spare.stream == borrowed) spare.is_borrowed = false;
  }
}

void* Card::allocate(size_t size) const {
  void* memory = nullptr;
  if (size == 0) return memory;
  const CurrentCard current(ordinal_);
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  cudaError_t result = cudaMallocFromPoolAsync(&memory, size, pool_, stream_);
  if (result == cudaErrorMemoryAllocation) {
    // The pool may hold enough, in pieces that are too small.
    ignore(result);
    synchronize();
    check(cudaMemPoolTrimTo(pool_, 0), "releasing memory");
    check(cudaMemGetInfo(&free_bytes, &total_bytes), "measuring free memory");
    result = cudaMallocFromPoolAsync(&memory, size, pool_, stream_);
  }
  if (result == cudaErrorMemoryAllocation) {
    ignore(result);
    fail(Code::kResourceExhausted, "out of GPU memory: ", size, " bytes are needed, and ", free_bytes, " of ",
         total_bytes, " are free");
  }
  check(result, "allocating memory");
  return memory;
}

void Card::deallocate(void* memory) const noexcept {
  if (!memory) return;
  const CurrentCard current(ordinal_);
  // This fails only once the context is lost or the process is exiting, and then the memory is gone anyway.
  ignore(cudaFreeAsync(memory, stream_));
}

void Card::hold_at_most(size_t size) const {
  const CurrentCard current(ordinal_);
  uint64_t threshold = size;
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &threshold), "limiting memory");
  synchronize();
  check(cudaMemPoolTrimTo(pool_, 0), "releasing memory");
}

void Card::copy(void* target, const void* source, size_t size, RnCopyDirection direction,
                const RnHostCopier* copier) const {
  if (size == 0) return;
  const auto queue = [&](cudaMemcpyKind kind) {
    check(cudaMemcpyAsync(target, source, size, kind, stream()), "copying memory");
  };
  if (direction == RN_COPY_ON_DEVICE) return queue(cudaMemcpyDeviceToDevice);
  refuse_while_recording();
  const CurrentCard current(ordinal_);  // examining memory would otherwise open the first card
  const bool is_upload = direction == RN_COPY_TO_DEVICE;
  const bool is_direct = is_pinned(is_upload ? source : target);
  if (is_direct || size < Staging::kSmallestCopy) {
    queue(is_upload ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost);
    if (is_direct || !is_upload) synchronize();
  } else if (is_upload) {
    uploads_->upload(stream(), target, source, size, copier);
  } else {
    if (diverted_stream) synchronize();  // or other threads' results would wait for this one's
    downloads_->download(stream(), target, source, size, copier);
  }
}

void Card::fill_bytes(void* target, unsigned char value, size_t size) const {
  if (size != 0) check(cudaMemsetAsync(target, value, size, stream()), "filling memory");
}

void Card::synchronize() const {
  refuse_while_recording();
  check(cudaStreamSynchronize(stream()), "running queued work");
}

}  // namespace runnel::cuda
