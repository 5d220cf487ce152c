// A thread's launches, captured as a CUDA graph that one call queues again. Each lane is captured on a stream.
#pragma once

#include <array>
#include <vector>

#include "kernels/cuda/device/card.h"

namespace runnel::cuda {

// Construction starts the capture. Finish it, or destroy it, on the same thread.
class Recording {
 public:
  explicit Recording(const Card& card);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // See RnDeviceApi.
  void start_stage(int lane);
  void await_stage(int stage) const;
  // Kernels report errors in the order in which they were recorded, and one that asks sees just the earlier reports.
  void prepare_to_report();
  void await_reports() const;

  void finish();
  void launch() const;

 private:
  cudaEvent_t end_of(cudaStream_t lane);
  void await(cudaEvent_t event) const;
  void await_all_lanes();
  cudaError_t end_capture(cudaGraph_t& graph) noexcept;

  const Card& card_;
  std::array<cudaStream_t, RN_RECORDING_LANES> lanes_ = {};  // while capturing, those in use
  int lane_ = 0;
  std::vector<cudaEvent_t> events_;
  std::vector<cudaEvent_t> stage_ends_;
  int last_reporting_stage_ = -1;
  cudaGraphExec_t executable_ = nullptr;
};

}  // namespace runnel::cuda
