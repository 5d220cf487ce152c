#include <gtest/gtest.h>
#include <sys/resource.h>

#include "formats/files.h"
#include "fuzz/targets.h"

namespace runnel::fuzz {
namespace {

class Replay : public testing::TestWithParam<Target> {
 protected:
  // Some inputs ask for gigabytes. A sanitizer cannot work under this limit.
  static void SetUpTestSuite() {
    const rlimit one_gibibyte = {1 << 30, 1 << 30};
    if (!RUNNEL_SANITIZED) setrlimit(RLIMIT_DATA, &one_gibibyte);
  }
};

INSTANTIATE_TEST_SUITE_P(, Replay, testing::ValuesIn(kTargets), [](const auto& info) { return info.param.name; });

// Seeds that were all refused would start the search nowhere.
TEST_P(Replay, SeedsAreAcceptedAndTheirHalvesSurvived) {
  const Seeds seeds = GetParam().seeds();
  size_t accepted = 0;
  for (const std::string& seed : seeds) {
    accepted += GetParam().run(seed) ? 1 : 0;
    EXPECT_NO_THROW(GetParam().run(seed.substr(0, seed.size() / 2)));
  }
  EXPECT_GT(3 * accepted, seeds.size());
}

TEST_P(Replay, PastFindingsAreSurvived) {
  const std::string folder = "fuzz/findings/";
  for (const std::string& name : directory_entries(folder)) {
    if (!name.starts_with(GetParam().name + std::string("-"))) continue;
    EXPECT_NO_THROW(GetParam().run(read_file(folder + name))) << name;
  }
}

}  // namespace
}  // namespace runnel::fuzz
