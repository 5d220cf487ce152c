// The host's side of a run: its deferred errors (see errors.h), and its work if that was recorded.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/cuda/device/card.h"
#include "kernels/cuda/device/errors.h"
#include "kernels/cuda/device/recording.h"

namespace runnel::cuda {

// Used by one thread at a time. A run without error sites costs the card nothing.
class Run {
 public:
  explicit Run(const Card& card) : card_(card) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  ErrorSite add_site(const char* node_name, ErrorWording wording);
  RunGuard guard() const;
  void throw_if_failed();
  void fetch_and_check(std::span<const RnCopy> copies);
  void copy_unless_failed(void* target, const void* source, size_t size) const;

  void step_aside();
  void step_back();

  void start_recording() { recording_.emplace(card_); }
  void finish_recording() { recording().finish(); }
  void start_stage(int lane) { recording().start_stage(lane); }
  void await_stage(int stage) { recording().await_stage(stage); }
  void replay();

 private:
  struct Site {
    std::string node_name;
    ErrorWording wording;
  };

  void read_record();
  void take_in(const ErrorRecord& record);
  Recording& recording();

  const Card& card_;
  ErrorRecord* record_ = nullptr;  // on the card
  std::vector<Site> sites_;
  bool has_unread_sites_ = false;
  std::optional<std::string> failure_;
  std::optional<Recording> recording_;
  cudaStream_t aside_ = nullptr;
  cudaEvent_t earlier_work_ = nullptr;
};

}  // namespace runnel::cuda
