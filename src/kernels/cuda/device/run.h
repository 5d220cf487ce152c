// The host's side of a run's deferred errors; see errors.h.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/cuda/device/card.h"
#include "kernels/cuda/device/errors.h"

namespace runnel::cuda {

// Used by one thread at a time. A run without error sites costs the card nothing.
class Run {
 public:
  explicit Run(const Card& card) : card_(card) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { card_.deallocate(record_); }

  ErrorSite add_site(const char* node_name, ErrorWording wording);
  RunGuard guard() const { return {unread_sites_.empty() && !failure_ ? nullptr : record_}; }
  void throw_if_failed();

 private:
  struct Site {
    std::string node_name;
    ErrorWording wording;
  };

  void read_record();

  const Card& card_;
  ErrorRecord* record_ = nullptr;  // on the card
  std::vector<Site> unread_sites_;
  std::optional<std::string> failure_;
};

}  // namespace runnel::cuda
