#include "kernels/common/random_streams.h"

#include <unistd.h>

namespace runnel {
namespace {

constexpr int32_t kAutomaticAlgorithm = 3;

numerics::PhiloxStream stream_from_attributes(const KernelSetup& setup) {
  int64_t seeds[] = {setup.attrs.get_int("seed"), setup.attrs.get_int("seed2")};
  if (seeds[0] == 0 && seeds[1] == 0) {
    if (setup.strict_determinism) {
      fail(Code::kUnimplemented, setup.op, " has no seed, so it cannot repeat as TF_DETERMINISTIC_OPS asks; ",
           "set its seed or seed2 attribute");
    }
    if (getentropy(seeds, sizeof seeds) != 0) fail(Code::kUnavailable, "the system gave no entropy to seed ", setup.op);
  }
  return numerics::stateful_stream(seeds[0], seeds[1]);
}

numerics::PhiloxStream stream_from_key(const TensorView& key, const TensorView& counter, const TensorView& algorithm) {
  const int64_t chosen = algorithm.require_rank(0, "alg").to_int("alg");
  require(chosen == kPhiloxAlgorithm || chosen == kAutomaticAlgorithm, "random algorithm ", chosen,
          " is not supported; use 1 (Philox) or 3 (automatic)");
  require(key.require_rank(1, "key").size() == 1, "key must have one element, but has ", key.size());
  require(counter.require_rank(1, "counter").size() >= 2, "counter must have two elements, but has ", counter.size());
  return {key.data<uint64_t>()[0], counter.data<uint64_t>()[0], counter.data<uint64_t>()[1]};
}

}  // namespace

numerics::PhiloxStream stream_from_seed(const TensorView& seed) {
  require(seed.require_rank(1, "seed").size() == 2, "seed must have two elements, but has ", seed.size());
  if (element_size(seed.dtype()) == 8)
    return numerics::stateless_stream(seed.data<uint64_t>()[0], seed.data<uint64_t>()[1]);
  const Dims widened = seed.to_ints();
  return numerics::stateless_stream(widened[0], widened[1]);
}

StreamSource::StreamSource(const KernelSetup& setup, Seeding seeding, int first_input)
    : seeding_(seeding), first_input_(first_input) {
  if (seeding == Seeding::kAttributes) start_ = stream_from_attributes(setup);
}

numerics::PhiloxStream StreamSource::take(const KernelContext& context, uint64_t blocks) const {
  if (seeding_ == Seeding::kAttributes)
    return start_.skipped(blocks_taken_.fetch_add(blocks, std::memory_order_relaxed));
  if (seeding_ == Seeding::kSeedInput) return stream_from_seed(context.input(first_input_));
  return stream_from_key(context.input(first_input_), context.input(first_input_ + 1), context.input(first_input_ + 2));
}

}  // namespace runnel
