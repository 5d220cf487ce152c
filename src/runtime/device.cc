#include "runtime/device.h"

#include <algorithm>
#include <cstring>

#include "backend/status.h"
#include "runtime/derived_forms.h"
#include "runtime/recorder.h"
#include "runtime/thread_pool.h"

namespace runnel {
namespace {

// One core copies at a fifth of the speed of the bus.
void copy_on_threads(void* threads, void* target, const void* source, size_t size) {
  static constexpr size_t kWorthWaking = size_t{1} << 20;
  static constexpr size_t kPiece = size_t{128} << 10;
  if (size < kWorthWaking) {
    std::memcpy(target, source, size);
    return;
  }
  struct Job {
    char* target;
    const char* source;
    size_t size;
  } whole{static_cast<char*>(target), static_cast<const char*>(source), size};
  const auto copy_piece = [](void* user, int64_t index, int32_t /*worker*/) {
    const Job& job = *static_cast<Job*>(user);
    const size_t start = index * kPiece;
    std::memcpy(job.target + start, job.source + start, std::min(kPiece, job.size - start));
  };
  static_cast<ThreadPool*>(threads)->parallel_for(static_cast<int64_t>((size + kPiece - 1) / kPiece), copy_piece,
                                                  &whole);
}

}  // namespace

class Device::OwnBuffer final : public Buffer {
 public:
  OwnBuffer(Device& device, size_t size) : Buffer(take(device, size), size, Origin::kOwned, &device) {}
  ~OwnBuffer() override {
    if (!device()->is_inherited()) device()->api_.deallocate(device()->handle_, data());
    device()->used_ -= size();
  }

 private:
  static void* take(Device& device, size_t size) {
    device.require_usable();
    const size_t limit = device.memory_limit();
    size_t used = device.used_;
    do {
      if (size > limit || used > limit - size) {
        fail(Code::kResourceExhausted, "out of GPU memory: ", size, " bytes are needed, and ", used, " of the ", limit,
             limit < device.memory_bytes_ ? " that per_process_gpu_memory_fraction or memory_limit_mb allows"
                                          : " on the card",
             " are in use");
      }
    } while (!device.used_.compare_exchange_weak(used, used + size));
    BoundaryStatus status;
    void* memory = device.api_.allocate(device.handle_, size > 0 ? size : 1, &status);
    if (status.code != 0) device.used_ -= size;
    status.throw_if_failed();
    return memory;
  }
};

Device::Device(const RnDeviceApi& api, int ordinal, size_t memory_bytes)
    : api_(api), ordinal_(ordinal), memory_bytes_(memory_bytes), limit_(memory_bytes) {
  BoundaryStatus status;
  handle_ = api.open(ordinal, &status);
  status.throw_if_failed();
}

void Device::require_usable() const {
  if (is_inherited()) fail(Code::kFailedPrecondition, kNoGpuAfterFork);
}

BufferRef Device::allocate(size_t size) { return BufferRef(new OwnBuffer(*this, size)); }

void Device::copy(void* target, const void* source, size_t size, RnCopyDirection direction, ThreadPool* threads) const {
  if (size == 0) return;
  require_usable();
  const RnHostCopier copier{copy_on_threads, threads};
  BoundaryStatus status;
  api_.copy(handle_, target, source, size, direction, threads ? &copier : nullptr, &status);
  status.throw_if_failed();
}

void Device::copy_together(std::span<const RnCopy> copies) const {
  if (copies.empty()) return;
  require_usable();
  BoundaryStatus status;
  api_.copy_together(handle_, copies.data(), copies.size(), &status);
  status.throw_if_failed();
}

void Device::synchronize() const {
  require_usable();
  BoundaryStatus status;
  api_.synchronize(handle_, &status);
  status.throw_if_failed();
}

void Device::apply_limits() noexcept {
  if (is_inherited()) return;
  const size_t limit = requested_limits_.empty() ? memory_bytes_ : *requested_limits_.begin();
  if (limit_.exchange(limit) == limit && !requested_limits_.empty()) return;
  BoundaryStatus ignored;  // a card that has failed says so in the next run
  api_.hold_at_most(handle_, limit, &ignored);
}

DeviceLease::DeviceLease(Device& device, size_t memory_limit) : device_(device), limit_(memory_limit) {
  const std::lock_guard lock(device.mutex_);
  device.requested_limits_.insert(limit_);
  device.apply_limits();
}

DeviceLease::~DeviceLease() {
  const std::lock_guard lock(device_.mutex_);
  device_.requested_limits_.erase(device_.requested_limits_.find(limit_));
  device_.apply_limits();
}

DeviceRun::DeviceRun(Device& device) : device_(device) {
  device.require_usable();
  BoundaryStatus status;
  handle_ = device.api().begin_run(device.handle(), &status);
  status.throw_if_failed();
}

DeviceRun::~DeviceRun() {
  if (!device_.is_inherited()) device_.api().end_run(handle_);
}

void DeviceRun::call(void (*action)(void*, RnStatus*)) const {
  device_.require_usable();
  BoundaryStatus status;
  action(handle_, &status);
  status.throw_if_failed();
}

void DeviceRun::call(void (*action)(void*, int32_t, RnStatus*), int number) const {
  device_.require_usable();
  BoundaryStatus status;
  action(handle_, number, &status);
  status.throw_if_failed();
}

void DeviceRun::aside(const std::function<void()>& work) const {
  call(device_.api().step_aside);
  try {
    work();
  } catch (...) {
    BoundaryStatus ignored;  // the first failure is the one to report
    device_.api().step_back(handle_, &ignored);
    throw;
  }
  call(device_.api().step_back);
}

void DeviceRun::fetch_and_check(std::span<const RnCopy> copies) const {
  device_.require_usable();
  BoundaryStatus status;
  device_.api().fetch_and_check(handle_, copies.data(), copies.size(), &status);
  status.throw_if_failed();
}

void DeviceRun::copy_unless_failed(const Tensor& target, const Tensor& source) const {
  device_.require_usable();
  BoundaryStatus status;
  device_.api().copy_unless_failed(handle_, target.raw(), source.raw(), source.byte_size(), &status);
  status.throw_if_failed();
}

Tensor allocate_tensor(DType dtype, Dims shape, Device* device) {
  if (!device || !is_plain(dtype)) return {dtype, std::move(shape)};
  const size_t size = checked_multiply(element_count(shape), static_cast<int64_t>(element_size(dtype)));
  Recorder* recorder = Recorder::current();
  return {dtype, std::move(shape), recorder ? recorder->allocate(*device, size) : device->allocate(size)};
}

void copy_into(void* target, Device* device, const Tensor& source, ThreadPool* threads) {
  Device* origin = source.device();
  if (!origin && !device) {
    copy_elements(source.dtype(), source.raw(), target, source.size());
  } else if (Recorder* recorder = Recorder::current()) {
    recorder->copy(target, device, source);
  } else if (origin && device && origin != device) {
    const Tensor staged(source.dtype(), source.shape());
    origin->copy(staged.raw(), source.raw(), source.byte_size(), RN_COPY_TO_HOST, threads);
    device->copy(target, staged.raw(), source.byte_size(), RN_COPY_TO_DEVICE, threads);
  } else {
    const RnCopyDirection direction = !origin ? RN_COPY_TO_DEVICE : device ? RN_COPY_ON_DEVICE : RN_COPY_TO_HOST;
    (origin ? origin : device)->copy(target, source.raw(), source.byte_size(), direction, threads);
  }
}

Tensor copy_to(const Tensor& tensor, Device* device, ThreadPool* threads) {
  if (!device && !tensor.device()) return tensor.clone();
  Tensor copy = allocate_tensor(tensor.dtype(), tensor.shape(), device);
  copy_into(copy.raw(), copy.device(), tensor, threads);
  return copy;
}

Tensor move_to(Tensor tensor, Device* device, ThreadPool* threads) {
  if (tensor.device() == device || !is_plain(tensor.dtype())) return tensor;
  const DerivedForm form(tensor, cat("copy on ", device ? device->ordinal() : -1));
  if (BufferRef kept = form.find()) return {tensor.dtype(), tensor.shape(), std::move(kept)};
  Tensor copy = copy_to(tensor, device, threads);
  if (!form.can_be_kept()) return copy;
  copy.buffer()->mark_long_lived();
  return {tensor.dtype(), tensor.shape(), form.keep(copy.buffer())};
}

Tensor hand_over(Tensor tensor) {
  // A small view would keep its whole buffer alive.
  if (tensor.device() || !tensor.is_exclusive() || !tensor.fills_buffer()) tensor = copy_to(tensor, nullptr);
  tensor.buffer()->drop_derived();
  tensor.buffer()->hand_to_caller();
  return tensor;
}

}  // namespace runnel
