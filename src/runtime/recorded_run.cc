#include "runtime/recorded_run.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/premises.h"
#include "runtime/run_state.h"
#include "runtime/update_gate.h"
#include "runtime/variable.h"

namespace runnel {
namespace {

// A replay saves a few microseconds for each kernel. That is lost if it must copy more than this, and does not repay
// holding memory if the kernels need more than that.
constexpr size_t kMaxCopiedBytesPerKernel = size_t{1} << 20;
constexpr size_t kMaxBytesPerKernel = size_t{4} << 20;

// Refers to memory that something else keeps alive.
Tensor borrowed(const Tensor& tensor) {
  return {tensor.dtype(), tensor.shape(),
          BufferRef(new Buffer(tensor.raw(), tensor.byte_size(), Buffer::Origin::kCaller, tensor.device()))};
}

size_t bytes_on_card(std::span<const Tensor> tensors) {
  size_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.device() ? tensor.byte_size() : 0;
  return bytes;
}

bool is_as_recorded(const RecordedVariable& recorded) {
  const Tensor& value = recorded.variable->locked_value();
  if (recorded.needs_same_value) return recorded.variable->write_count() == recorded.write_count;
  return value.has_value() && value.raw() == recorded.data && value.dtype() == recorded.dtype &&
         value.shape() == recorded.shape && (!recorded.is_written || value.is_exclusive());
}

class AllLocked {
 public:
  explicit AllLocked(std::span<const RecordedVariable> variables) : variables_(variables) {
    for (const RecordedVariable& recorded : variables_) recorded.variable->mutex().lock();
  }
  AllLocked(const AllLocked&) = delete;
  AllLocked& operator=(const AllLocked&) = delete;
  ~AllLocked() {
    for (const RecordedVariable& recorded : variables_) recorded.variable->mutex().unlock();
  }

 private:
  std::span<const RecordedVariable> variables_;
};

}  // namespace

RecordedRun::RecordedRun(const Subject& subject, std::span<const Tensor> arguments, RecordingMemory& memory,
                         ThreadPool& threads)
    : run_(memory.device),
      is_whole_(subject.premises != nullptr),
      layout_values_(subject.layout.values),
      results_(subject.program.results.size()) {
  std::vector<Tensor> on_host(arguments.size());
  for (size_t i = 0; i < arguments.size() && !is_whole_; ++i) {
    if (arguments[i].byte_size() <= RN_SMALL_COPY_BYTES) on_host[i] = copy_to(arguments[i], nullptr);
  }
  Recorder recorder(run_, memory);
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    arguments_.push_back(inputs.emplace_back(recorder.add_argument(arguments[i], std::move(on_host[i]))).raw());
  }
  if (is_whole_) subject.premises->note_in(recorder);
  RunState state(threads, true, subject.layout, nullptr);
  subject.program.run(inputs, results_, state);
  for (Tensor& result : results_) {
    require(result.has_value() && is_plain(result.dtype()), "only numbers can be replayed");
    require(!result.device() || result.device() == &run_.device(), "it uses two cards");
    if (result.device()) result = borrowed(result);
  }
  choose_deliveries(memory);
  variables_ = recorder.variables();
  writes_variables_ = std::ranges::any_of(variables_, &RecordedVariable::is_written);
  kernel_count_ = recorder.kernel_count();
  arguments_read_by_host_ = recorder.arguments_read_by_host();
  const bool overlaps_copies = is_whole_ && subject.is_shared && !writes_variables_;
  require(overlaps_copies || recorder.bytes_needed() <= kernel_count_ * kMaxBytesPerKernel, "its kernels are long");
  require(is_whole_ || bytes_on_card(arguments) + bytes_on_card(results_) <= kernel_count_ * kMaxCopiedBytesPerKernel,
          "it has too much to copy");
  recorder.finish();
}

// A part's small integers and booleans are what the host decides by. A result outside the memory may be a variable's
// buffer, which another thread is free to change once it is unlocked.
void RecordedRun::choose_deliveries(const RecordingMemory& memory) {
  size_t room = RN_SMALL_FETCH_BYTES;
  for (const Tensor& result : results_) {
    const size_t size = result.byte_size();
    const bool is_own = memory.contains(result.raw());
    const bool is_for_host = is_whole_ || (!is_inexact(result.dtype()) && size <= RN_SMALL_COPY_BYTES);
    if (result.device() && is_own && is_for_host && size <= room) {
      deliveries_.push_back(Delivery::kFetched);
      room -= size;
    } else {
      deliveries_.push_back(!result.device() || (is_own && is_whole_) ? Delivery::kAsItIs : Delivery::kCopiedOnCard);
    }
  }
}

void RecordedRun::copy_in(std::span<const Tensor> arguments, ThreadPool& threads) const {
  Device& device = run_.device();
  std::vector<RnCopy> copies;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Tensor& argument = arguments[i];
    if (argument.device() ? argument.device() == &device : argument.byte_size() <= RN_SMALL_COPY_BYTES) {
      copies.push_back({arguments_[i], argument.raw(), argument.byte_size(), argument.device() ? 0 : 1});
    } else {
      copy_into(arguments_[i], &device, argument, &threads);
    }
  }
  device.copy_together(copies);
}

// Returns the copies on the card that fill them.
std::vector<RnCopy> RecordedRun::prepare_results(std::span<Tensor> results) const {
  std::vector<RnCopy> copies;
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& recorded = results_[i];
    const bool is_copied = deliveries_[i] == Delivery::kCopiedOnCard;
    results[i] = is_copied ? allocate_tensor(recorded.dtype(), recorded.shape(), &run_.device()) : recorded;
    if (is_copied) copies.push_back({results[i].raw(), recorded.raw(), recorded.byte_size(), 0});
  }
  return copies;
}

void RecordedRun::finish(std::span<Tensor> results, ThreadPool& threads) const {
  ++run_.device().replay_count;
  std::vector<RnCopy> fetches;
  for (size_t i = 0; i < results.size(); ++i) {
    if (deliveries_[i] != Delivery::kFetched) continue;
    results[i] = Tensor(results_[i].dtype(), results_[i].shape());
    fetches.push_back({results[i].raw(), results_[i].raw(), results_[i].byte_size(), 0});
  }
  fetches.empty() ? run_.check() : run_.fetch_and_check(fetches);
  if (!is_whole_) return;
  for (Tensor& result : results) result = move_to(std::move(result), nullptr, &threads);
}

bool RecordedRun::replay(std::span<const Tensor> arguments, std::span<Tensor> results, bool is_shared,
                         ThreadPool& threads) const {
  Device& device = run_.device();
  std::vector<Tensor> made(results.size());
  const std::vector<RnCopy> copies = prepare_results(made);
  const auto is_in_reach = [&](const Tensor& tensor) { return !tensor.device() || tensor.device() == &device; };
  if (is_shared && !writes_variables_ && std::ranges::all_of(arguments, is_in_reach)) {
    // Whoever writes a variable meanwhile finds its buffer shared, and so leaves that as it is.
    std::vector<Tensor> held = made;
    {
      const AllLocked locked(variables_);
      if (!std::ranges::all_of(variables_, is_as_recorded)) return false;
      for (const RecordedVariable& recorded : variables_) held.push_back(recorded.variable->locked_value());
    }
    run_.aside([&] {
      copy_in(arguments, threads);
      run_.replay();
      device.copy_together(copies);
      finish(made, threads);
    });
  } else {
    copy_in(arguments, threads);
    if (writes_variables_) UpdateGate::enter();
    {
      const AllLocked locked(variables_);
      if (!std::ranges::all_of(variables_, is_as_recorded)) return false;
      for (const RecordedVariable& recorded : variables_) {
        if (recorded.is_written) recorded.variable->writable(&device);
      }
      run_.replay();
      device.copy_together(copies);
    }
    finish(made, threads);
  }
  std::ranges::move(made, results.begin());
  return true;
}

}  // namespace runnel
