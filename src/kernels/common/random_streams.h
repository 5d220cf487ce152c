// Where a random op's bits come from.
#pragma once

#include <atomic>

#include "backend/kernel_table.h"
#include "numerics/philox.h"

namespace runnel {

enum class Seeding {
  kAttributes,     // stateful: `seed` and `seed2`, and a position that each run moves on
  kSeedInput,      // one input of two integers
  kKeyAndCounter,  // three inputs: key, counter and algorithm
};

inline constexpr int32_t kPhiloxAlgorithm = 1;

numerics::PhiloxStream stream_from_seed(const TensorView& seed);

class StreamSource {
 public:
  // `first_input` is where the inputs that `seeding` names begin. Fails for an unseeded op under strict determinism.
  StreamSource(const KernelSetup& setup, Seeding seeding, int first_input);

  // A stateful source never hands out the same `blocks` again.
  numerics::PhiloxStream take(const KernelContext& context, uint64_t blocks) const;

 private:
  Seeding seeding_;
  int first_input_;
  numerics::PhiloxStream start_{};
  mutable std::atomic<uint64_t> blocks_taken_{0};
};

}  // namespace runnel
