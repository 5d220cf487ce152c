// Errors that only a kernel on the card can find, such as a bad index. Waiting for each kernel's verdict would stall
// the stream, so kernels write to a record on the card, which the core has read before anything can see a result.
//
//   const ErrorSite site = error_site(context, [limit](int64_t position, int64_t value) { return cat(...); });
//   launch(context, gather, grid, ..., site);       // if (index >= limit) site.report(i, index);
//   launch(context, update, grid, ..., run_guard(context));  // if (guard.failed()) return;
//
// Later kernels still run, so one that reports must stay in bounds, and should write all of its output.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "backend/kernel_context.h"

namespace runnel::cuda {

// A run's first error: the one at the lowest position, at the first site that reported. All zeros while there is none.
struct ErrorRecord {
  // No atomic is wide enough for a position and a value. So each word holds the position above a part of the value,
  // inverted, and keeps the maximum: whatever the order of the reports, all words end up describing the same one.
  static constexpr int kWords = 3;
  static constexpr int kValueBitsPerWord = 22;
  static constexpr unsigned long long kValueMask = (1ULL << kValueBitsPerWord) - 1;

  unsigned long long words[kWords];
  unsigned site;  // counted from 1
};

// A place in a kernel that may find an error. Pass it by value.
struct ErrorSite {
  ErrorRecord* record;
  unsigned site;

#ifdef __CUDACC__
  // `position` is not negative, and below 2^42.
  __device__ void report(int64_t position, int64_t value) const {
    const unsigned earlier = atomicCAS(&record->site, 0, site);
    if (earlier != 0 && earlier != site) return;
    for (int word = 0; word < ErrorRecord::kWords; ++word) {
      const auto part = static_cast<uint64_t>(value) >> (word * ErrorRecord::kValueBitsPerWord);
      const auto above = static_cast<uint64_t>(position) << ErrorRecord::kValueBitsPerWord;
      atomicMax(&record->words[word], ~(above | (part & ErrorRecord::kValueMask)));
    }
  }
#endif
};

// Tells a kernel whether an earlier launch of this run has reported. A kernel that writes a variable must ask, and do
// nothing if so: on the CPU, the run would have ended before it.
struct RunGuard {
  const ErrorRecord* record;  // null if nothing can have reported

#ifdef __CUDACC__
  __device__ bool failed() const { return record != nullptr && record->site != 0; }
#endif
};

// Words a report as an INVALID_ARGUMENT message. It is called after the kernel has returned, so capture by value.
using ErrorWording = std::function<std::string(int64_t position, int64_t value)>;

// Each site makes the core's next check wait for the stream, so take one only where the data can be wrong. It serves
// the launches of this kernel that are queued before the next site is taken.
ErrorSite error_site(const KernelContext& context, ErrorWording wording);

// Covers the sites taken so far, this kernel's too.
RunGuard run_guard(const KernelContext& context);

}  // namespace runnel::cuda
