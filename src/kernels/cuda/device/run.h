// The host's side of a run: its deferred errors (see errors.h), and its work if that was recorded.
#pragma once

#include <optional>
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
  ~Run() { card_.deallocate(record_); }

  ErrorSite add_site(const char* node_name, ErrorWording wording);
  RunGuard guard() const { return {!has_unread_sites_ && !failure_ ? nullptr : record_}; }
  void throw_if_failed();
  void copy_unless_failed(void* target, const void* source, size_t size) const;

  void start_recording() { recording_.emplace(card_); }
  void finish_recording() { recording().finish(); }
  void replay();

 private:
  struct Site {
    std::string node_name;
    ErrorWording wording;
  };

  void read_record();
  Recording& recording();

  const Card& card_;
  ErrorRecord* record_ = nullptr;  // on the card
  std::vector<Site> sites_;
  bool has_unread_sites_ = false;
  std::optional<std::string> failure_;
  std::optional<Recording> recording_;
};

}  // namespace runnel::cuda
