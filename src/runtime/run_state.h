// What all the steps of one run share. It belongs to the calling thread.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/tensor.h"
#include "runtime/float_mode.h"

namespace runnel {

class DeviceRun;
class StepObserver;
class ThreadPool;

class RunState {
 public:
  RunState(ThreadPool& threads, bool reuse_buffers, int64_t timeout_ms = 0);
  RunState(const RunState&) = delete;
  RunState& operator=(const RunState&) = delete;
  ~RunState();

  ThreadPool& threads() const { return threads_; }
  bool reuses_buffers() const { return reuse_buffers_; }

  // Fails with DEADLINE_EXCEEDED once the time is up.
  void check_deadline() const {
    if (deadline_ms_ != 0) check_clock();
  }

  // The handle of this run on a device, where kernels leave the errors that they find.
  void* run_on(Device& device);
  // Throws the first such error. Call it before acting on anything that a device computed.
  void check_devices();
  // `move_to`, after that check if the tensor comes from a device.
  void bring(Tensor& tensor, Device* device) {
    if (tensor.device() != device) transfer(tensor, device);
  }

  // Empty slots for a program at the present `call_depth`, which must leave them empty unless the run fails. A loop's
  // body thus allocates none after its first turn.
  Tensor* slots(size_t count);

  int call_depth = 0;
  const StepObserver* observer = nullptr;

 private:
  void check_clock() const;
  void transfer(Tensor& tensor, Device* device);

  ScopedFloatMode float_mode_;
  ThreadPool& threads_;
  bool reuse_buffers_;
  int64_t deadline_ms_ = 0;
  std::vector<std::vector<Tensor>> slots_by_depth_;
  std::vector<std::unique_ptr<DeviceRun>> device_runs_;
};

}  // namespace runnel
