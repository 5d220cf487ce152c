// Copying runs of neighbouring elements of any dtype, on the calling thread.
#pragma once

#include "base/dtype.h"

namespace runnel::cpu {

// Zero, false or the empty string, in any dtype.
alignas(16) inline constexpr char kZeroElement[24] = {};

// Copies runs of one length. Steps are in bytes.
class RunCopier {
 public:
  RunCopier(DType dtype, int64_t length)
      : bytes_(length * static_cast<int64_t>(element_size(dtype))), holds_strings_(dtype == DType::kString) {}

  int64_t bytes() const { return bytes_; }

  void copy(const char* source, char* target) const { copy_each(1, source, 0, target, 0); }
  void copy_each(int64_t count, const char* source, int64_t source_step, char* target, int64_t target_step) const;
  // Run i of `target` becomes run rows[i] of `source`, or the run at `filler` if rows[i] is negative.
  void gather(int64_t count, const int64_t* rows, const char* source, const char* filler, char* target) const;
  // Run rows[i] of `target` becomes the run i steps into `source`, in order.
  void scatter(int64_t count, const int64_t* rows, const char* source, int64_t source_step, char* target) const;

 private:
  template <class Loop>
  void with_mover(const Loop& loop) const;

  int64_t bytes_;
  bool holds_strings_;
};

}  // namespace runnel::cpu
