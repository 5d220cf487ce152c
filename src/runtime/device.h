// Accelerators as the core sees them. A null Device* is the host.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <set>
#include <span>
#include <string>

#include "backend/device_abi.h"
#include "base/tensor.h"
#include "runtime/fork_gate.h"

namespace runnel {

class ThreadPool;

inline constexpr std::string_view kNoGpuAfterFork =
    "a forked process cannot use the GPUs that its parent had started; a new session will use the CPU";

// One per card, shared by all sessions and never destroyed. Thread-safe.
class Device {
 public:
  Device(const RnDeviceApi& api, int ordinal, size_t memory_bytes);

  int ordinal() const { return ordinal_; }
  const RnDeviceApi& api() const { return api_; }
  void* handle() const { return handle_; }
  // A driver's state does not survive a fork, so a child can only drop its references to a card.
  bool is_inherited() const { return generation_ != fork_gate::generation(); }
  void require_usable() const;
  size_t memory_limit() const { return limit_.load(std::memory_order_relaxed); }

  // Fails with RESOURCE_EXHAUSTED past the limit.
  BufferRef allocate(size_t size);
  // `threads` help with the host's side of a large copy.
  void copy(void* target, const void* source, size_t size, RnCopyDirection direction,
            ThreadPool* threads = nullptr) const;
  void copy_together(std::span<const RnCopy> copies) const;
  void synchronize() const;

  std::atomic<uint64_t> replay_count{0};  // nothing else shows that a run was replayed

 private:
  friend class DeviceLease;
  class OwnBuffer;

  void apply_limits() noexcept;

  const RnDeviceApi& api_;
  int ordinal_;
  uint32_t generation_ = fork_gate::generation();
  size_t memory_bytes_;
  void* handle_ = nullptr;
  std::atomic<size_t> used_{0};
  std::atomic<size_t> limit_;
  std::mutex mutex_;
  std::multiset<size_t> requested_limits_;
};

// A session's use of a card. The process keeps within the smallest limit that any lease asks for, and
// idle memory goes back to the driver when the last lease ends.
class DeviceLease {
 public:
  DeviceLease(Device& device, size_t memory_limit);
  DeviceLease(const DeviceLease&) = delete;
  DeviceLease& operator=(const DeviceLease&) = delete;
  ~DeviceLease();

  Device& device() const { return device_; }

 private:
  Device& device_;
  size_t limit_;
};

// One run's record on a card, where kernels leave the errors that they find. See RnDeviceApi.
class DeviceRun {
 public:
  explicit DeviceRun(Device& device);
  DeviceRun(const DeviceRun&) = delete;
  DeviceRun& operator=(const DeviceRun&) = delete;
  ~DeviceRun();

  Device& device() const { return device_; }
  void* handle() const { return handle_; }

  void check() const { call(device_.api().check_run); }
  void fetch_and_check(std::span<const RnCopy> copies) const;
  void copy_unless_failed(const Tensor& target, const Tensor& source) const;
  void start_recording() const { call(device_.api().start_recording); }
  void finish_recording() const { call(device_.api().finish_recording); }
  void start_stage(int lane) const { call(device_.api().start_stage, lane); }
  void await_stage(int stage) const { call(device_.api().await_stage, stage); }
  void replay() const { call(device_.api().replay); }
  // What `work` queues runs beside other threads' work, and is done on return.
  void aside(const std::function<void()>& work) const;

 private:
  void call(void (*action)(void* run, RnStatus* status)) const;
  void call(void (*action)(void* run, int32_t number, RnStatus* status), int number) const;

  Device& device_;
  void* handle_ = nullptr;
};

// Uninitialised. Strings, resources and variants are always on the host.
Tensor allocate_tensor(DType dtype, Dims shape, Device* device);

// Assigns the elements of `source` to as many at `target`, which is memory of `device`.
void copy_into(void* target, Device* device, const Tensor& source, ThreadPool* threads = nullptr);

// The elements in a fresh buffer on `device`.
Tensor copy_to(const Tensor& tensor, Device* device, ThreadPool* threads = nullptr);

// `tensor` itself if it is there already. The copy of a constant or a variable is kept until that is written.
Tensor move_to(Tensor tensor, Device* device, ThreadPool* threads = nullptr);

// A host tensor that nothing else refers to, aligned to kBufferAlignment and marked as the caller's.
Tensor hand_over(Tensor tensor);

}  // namespace runnel
