#include "runtime/step_observer.h"

#include <cstring>

#include "runtime/clock.h"
#include "runtime/device.h"
#include "runtime/program.h"
#include "runtime/run_state.h"

namespace runnel {
namespace {

// Each round is a bijection of the state, so a change in any one word changes the result.
uint64_t mix_in(uint64_t state, std::string_view bytes) {
  const auto mix = [&](uint64_t word) {
    state = (state ^ word) * 0x9E3779B97F4A7C15;
    state ^= state >> 32;
  };
  mix(bytes.size());
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, bytes.size() - at < sizeof word ? bytes.size() - at : sizeof word);
    mix(word);
  }
  return state;
}

uint64_t digest_of(Tensor tensor, RunState& run) {
  if (!tensor.has_value() || holds_objects(tensor.dtype())) return 0;
  run.bring(tensor, nullptr);
  uint64_t state = 1;
  if (tensor.dtype() != DType::kString) return mix_in(state, {tensor.data<char>(), tensor.byte_size()});
  for (const TString& text : tensor.values<TString>()) state = mix_in(state, text.view());
  return state;
}

}  // namespace

std::vector<TensorSummary> StepObserver::summarise(std::span<const Tensor> tensors, RunState& run) const {
  std::vector<TensorSummary> summaries;
  summaries.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    summaries.push_back(
        {tensor.dtype(), tensor.has_value() ? tensor.shape() : Dims(), wants_digests_ ? digest_of(tensor, run) : 0});
  }
  return summaries;
}

void StepObserver::run_and_report(const Step& step, OpCall& call) const {
  std::vector<TensorSummary> inputs = summarise(call.inputs, call.run);
  const int64_t start = monotonic_ns();
  step.operation->run(call);
  if (step.device) step.device->synchronize();
  const int64_t duration = monotonic_ns() - start;
  // The steps that ran instead have had their own reports.
  if (call.declined) return;
  observe({step, start, duration, std::move(inputs), summarise(call.outputs, call.run)});
}

}  // namespace runnel
