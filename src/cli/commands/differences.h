// How two computations of one thing differ.
#pragma once

#include <optional>

#include "cli/worker/protocol.h"

namespace runnel::cli {

struct Difference {
  std::string mismatch;  // of type or shape; the rest is then unset
  size_t elements = 0;
  size_t differing = 0;
  bool is_real = false;  // otherwise any difference is too large
  double largest = 0;    // infinite if only one side has a NaN or an infinity somewhere
  double relative = 0;   // to the other's largest finite magnitude

  bool is_within(double tolerance) const {
    return mismatch.empty() && (is_real ? relative <= tolerance : differing == 0);
  }
};

Difference compare_tensors(const PlainTensor& own, const PlainTensor& other);

struct DifferingStep {
  Step step;
  bool has_same_inputs = false;  // so that the step itself is the cause
};

// The first of `steps` whose results differ from those of its counterpart. A step without one is passed over.
std::optional<DifferingStep> first_differing_step(std::span<const Step> steps, std::span<const Step> reference);

}  // namespace runnel::cli
