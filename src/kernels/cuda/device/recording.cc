#include "kernels/cuda/device/recording.h"

#include <utility>

namespace runnel::cuda {

// The card's own stream cannot be captured, because other threads go on using it. The relaxed mode leaves them, and
// the host program, free to make any call meanwhile.
Recording::Recording(const Card& card) : card_(card), lanes_{card.borrow_stream()} {
  const Card::Stream current = card.stream();
  const cudaError_t started = cudaStreamBeginCapture(lanes_[0], cudaStreamCaptureModeRelaxed);
  if (started != cudaSuccess) card.return_stream(lanes_[0]);
  check(started, "starting to record");
  Card::divert_this_thread(lanes_[0], true);
}

Recording::~Recording() {
  const Card::Stream current = card_.stream();
  cudaGraph_t abandoned = nullptr;
  if (lanes_[0]) ignore(end_capture(abandoned));
  if (abandoned) ignore(cudaGraphDestroy(abandoned));
  if (executable_) ignore(cudaGraphExecDestroy(executable_));
}

cudaEvent_t Recording::end_of(cudaStream_t lane) {
  const Card::Stream current = card_.stream();
  cudaEvent_t& event = events_.emplace_back();
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  check(cudaEventRecord(event, lane), "recording");
  return event;
}

void Recording::await(cudaEvent_t event) const { check(cudaStreamWaitEvent(card_.stream(), event), "recording"); }

// A stream joins the capture by waiting for an event of it.
void Recording::start_stage(int lane) {
  stage_ends_.push_back(end_of(lanes_[lane_]));
  const bool is_new = !lanes_.at(lane);
  if (is_new) lanes_[lane] = card_.borrow_stream();
  lane_ = lane;
  Card::divert_this_thread(lanes_[lane], true);
  if (is_new) await(stage_ends_[0]);
}

void Recording::await_stage(int stage) const { await(stage_ends_.at(stage)); }

void Recording::await_all_lanes() {
  for (cudaStream_t lane : lanes_) {
    if (lane && lane != lanes_[lane_]) await(end_of(lane));
  }
}

void Recording::prepare_to_report() {
  await_all_lanes();
  last_reporting_stage_ = static_cast<int>(stage_ends_.size());
}

void Recording::await_reports() const {
  if (last_reporting_stage_ >= 0 && last_reporting_stage_ < std::ssize(stage_ends_)) await_stage(last_reporting_stage_);
}

// A capture whose lanes are not joined cannot be ended cleanly, even to be thrown away.
cudaError_t Recording::end_capture(cudaGraph_t& graph) noexcept {
  cudaError_t result = cudaSuccess;
  try {
    Card::divert_this_thread(lanes_[lane_ = 0], true);
    await_all_lanes();
  } catch (...) {
    result = cudaErrorStreamCaptureUnjoined;
  }
  Card::divert_this_thread(nullptr, false);
  const cudaError_t ended = cudaStreamEndCapture(lanes_[0], &graph);
  for (cudaStream_t lane : std::exchange(lanes_, {})) card_.return_stream(lane);
  for (cudaEvent_t event : std::exchange(events_, {})) ignore(cudaEventDestroy(event));
  stage_ends_ = std::vector<cudaEvent_t>();
  return ended != cudaSuccess ? ended : result;
}

void Recording::finish() {
  const Card::Stream current = card_.stream();
  cudaGraph_t graph = nullptr;
  cudaError_t result = end_capture(graph);
  if (result == cudaSuccess) result = cudaGraphInstantiateWithFlags(&executable_, graph, 0);
  if (graph) ignore(cudaGraphDestroy(graph));
  check(result, "preparing a recording");
}

void Recording::launch() const { check(cudaGraphLaunch(executable_, card_.stream()), "replaying a recording"); }

}  // namespace runnel::cuda
