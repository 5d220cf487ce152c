#include "runtime/run_state.h"

#include <ctime>

#include "backend/status.h"
#include "runtime/device.h"

namespace runnel {
namespace {

int64_t now_ms() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

}  // namespace

RunState::RunState(ThreadPool& threads, bool reuse_buffers, int64_t timeout_ms)
    : threads_(threads), reuse_buffers_(reuse_buffers) {
  if (timeout_ms > 0 && timeout_ms < INT64_MAX / 2) deadline_ms_ = now_ms() + timeout_ms;
}

RunState::~RunState() {
  for (const auto& [device, record] : records_) device->api().end_run(device->handle(), record);
}

void RunState::check_clock() const {
  if (now_ms() > deadline_ms_) fail(Code::kDeadlineExceeded, "the run took longer than its time-out");
}

void* RunState::record_on(Device& device) {
  for (const DeviceRecord& entry : records_) {
    if (entry.device == &device) return entry.record;
  }
  records_.reserve(records_.size() + 1);
  BoundaryStatus status;
  void* record = device.api().begin_run(device.handle(), &status);
  status.throw_if_failed();
  records_.push_back({&device, record});
  return record;
}

void RunState::check_devices() {
  for (const auto& [device, record] : records_) {
    BoundaryStatus status;
    device->api().check_run(device->handle(), record, &status);
    status.throw_if_failed();
  }
}

void RunState::transfer(Tensor& tensor, Device* device) {
  if (tensor.device()) check_devices();
  tensor = move_to(std::move(tensor), device);
}

}  // namespace runnel
