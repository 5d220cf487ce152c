// This is a program of its own, so that no other test has opened a card.
#include "support/driver_call.h"
#include "support/op_test.h"

namespace runnel::test {
namespace {

using ListingTheCards = DeviceTest;  // its SetUp lists them
INSTANTIATE_TEST_SUITE_P(, ListingTheCards, ::testing::Values(kGpu), device_label);

// A context holds hundreds of megabytes of a card that the program may never use.
TEST_P(ListingTheCards, LeavesNoContext) {
  void* current = nullptr;
  ASSERT_EQ(call_driver("cuCtxGetCurrent", &current), 0);
  EXPECT_EQ(current, nullptr);
  unsigned flags = 0;
  int is_active = 0;
  ASSERT_EQ(call_driver("cuDevicePrimaryCtxGetState", 0, &flags, &is_active), 0);
  EXPECT_EQ(is_active, 0);
}

}  // namespace
}  // namespace runnel::test
