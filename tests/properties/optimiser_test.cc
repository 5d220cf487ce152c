#include <cstdlib>

#include "properties/random_graph.h"

namespace runnel::test {
namespace {

// RUNNEL_PROPERTY_SEEDS asks for a longer search.
uint64_t seed_count() {
  const char* setting = std::getenv("RUNNEL_PROPERTY_SEEDS");
  return setting ? std::strtoull(setting, nullptr, 10) : 500;
}

// Later runs meet cached plans, reused buffers and updated variables.
TEST(RandomGraphs, TheOptimiserChangesNoBit) {
  for (uint64_t seed = 0; seed < seed_count(); ++seed) {
    SCOPED_TRACE(cat("seed ", seed));
    RandomGraph plain(seed, {.intra_op_threads = 1, .optimize = false});
    RandomGraph optimised(seed, {.intra_op_threads = 1 + static_cast<int>(seed % 3)});
    for (int run = 0; run < 3; ++run) ASSERT_EQ(optimised.run(), plain.run()) << "run " << run;
  }
}

}  // namespace
}  // namespace runnel::test
