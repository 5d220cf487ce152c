#include "runtime/run_state.h"

#include "base/error.h"
#include "runtime/derived_forms.h"
#include "runtime/device.h"
#include "runtime/premises.h"
#include "runtime/recorder.h"

namespace runnel {
namespace {

const Layout& no_layout() {
  static const Layout* const empty = new Layout;
  return *empty;
}

}  // namespace

RunState::RunState(ThreadPool& threads, bool reuse_buffers) : RunState(threads, reuse_buffers, no_layout(), nullptr) {}

RunState::RunState(ThreadPool& threads, bool reuse_buffers, const Layout& layout, const Premises* premises)
    : threads_(threads),
      caller_(threads),
      reuse_buffers_(reuse_buffers),
      layout_(layout),
      arena_(layout),
      premises_(premises) {}

RunState::RunState(ThreadPool& threads, const RunState& whole, const std::atomic<bool>& is_abandoned)
    : RunState(threads, whole.reuse_buffers_, whole.layout_, whole.premises_) {
  call_depth = whole.call_depth;
  limits_ = whole.limits_;
  is_abandoned_ = &is_abandoned;
}

RunState::~RunState() = default;

void RunState::check_abandonment() const {
  if (is_abandoned_->load(std::memory_order_relaxed)) fail(Code::kCancelled, "another part of the run has failed");
}

bool RunState::is_stale() const { return premises_ && !premises_->hold(); }

void RunState::check_premises() const {
  if (is_stale()) fail(Code::kAborted, "another thread changed a variable that the plan relies on");
}

void RunState::commit() {
  check_premises();
  premises_ = nullptr;
}

Tensor* RunState::slots(size_t count) {
  if (std::ssize(slots_by_depth_) < call_depth) slots_by_depth_.resize(call_depth);
  std::vector<Tensor>& slots = slots_by_depth_[call_depth - 1];
  if (slots.size() < count) slots.resize(count);
  return slots.data();
}

void* RunState::run_on(Device& device) {
  if (Recorder* recorder = Recorder::current()) return recorder->run_on(device).handle();
  device.require_usable();  // the process may have forked since the last step
  for (const std::unique_ptr<DeviceRun>& run : device_runs_) {
    if (&run->device() == &device) return run->handle();
  }
  return device_runs_.emplace_back(std::make_unique<DeviceRun>(device))->handle();
}

void RunState::check_devices() {
  for (const std::unique_ptr<DeviceRun>& run : device_runs_) run->check();
}

void RunState::transfer(Tensor& tensor, Device* device) {
  if (Recorder* recorder = Recorder::current(); recorder && !device && !keeps_derived_forms(tensor)) {
    tensor = recorder->read_on_host(tensor);
    return;
  }
  if (tensor.device()) check_devices();
  tensor = move_to(tensor, device, &threads_);
}

}  // namespace runnel
