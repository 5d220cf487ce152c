// A thread's launches, captured as a CUDA graph that one call queues again.
#pragma once

#include "kernels/cuda/device/card.h"

namespace runnel::cuda {

// Construction starts the capture. Finish it, or destroy it, on the same thread.
class Recording {
 public:
  explicit Recording(const Card& card);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  void finish();
  void launch() const;

 private:
  cudaError_t end_capture(cudaGraph_t& graph) noexcept;

  const Card& card_;
  cudaStream_t stream_ = nullptr;  // while capturing
  cudaGraphExec_t executable_ = nullptr;
};

}  // namespace runnel::cuda
