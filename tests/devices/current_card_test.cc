// A host program that uses CUDA itself finds its thread as it left it.
#include <thread>

#include "support/driver_call.h"
#include "support/op_test.h"

namespace runnel::test {
namespace {

// Sorting, a large copy, a recording and its replay each reach CUDA in their own way.
void expect_context_to_stay(void* context) {
  {
    TestGraph graph(kGpu);
    const Value x = graph.placeholder(DType::kFloat);
    const Value results[] = {-x, graph.op("Unique", {x})};
    for (int run = 0; run < 8; ++run) graph.fetch(results[run % 2], {{x, Tensor::zeros(DType::kFloat, {1 << 20})}});
  }
  void* current = nullptr;
  ASSERT_EQ(call_driver("cuCtxGetCurrent", &current), 0);
  EXPECT_EQ(current, context);
}

using CurrentCard = DeviceTest;
INSTANTIATE_TEST_SUITE_P(, CurrentCard, ::testing::Values(kGpu), device_label);

TEST_P(CurrentCard, IsRestored) {
  std::thread([] {
    expect_context_to_stay(nullptr);
    void* own = nullptr;
    ASSERT_EQ(call_driver("cuCtxCreate_v2", &own, 0U, 0), 0);
    expect_context_to_stay(own);
    EXPECT_EQ(call_driver("cuCtxDestroy_v2", own), 0);
  }).join();
}

}  // namespace
}  // namespace runnel::test
