#include "runtime/lanes.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bitset>
#include <map>

#include "support/tensors.h"

namespace runnel::test {
namespace {

constexpr size_t kStages = 200;

// Works out which stages a card would have finished before each.
struct Order final : Lanes::Card {
  void start_stage(int lane) const override {
    earlier.emplace_back();
    if (ends.contains(lane)) await_stage(ends[lane]);
    ends[lane] = static_cast<int>(earlier.size()) - 1;
  }
  void await_stage(int stage) const override {
    earlier.back() |= earlier.at(stage);
    earlier.back().set(stage);
  }

  mutable std::vector<std::bitset<kStages>> earlier{1};
  mutable std::map<int, int> ends = {{0, 0}};
};

TEST(Lanes, KeepEveryOrderThatMemoryNeeds) {
  const char memory[20] = {};
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    const auto any = [&] { return &memory[random.between(0, std::ssize(memory) - 1)]; };
    struct Work {
      std::vector<const void*> reads;
      const void* written;
      bool is_fence;
    };
    std::vector<Work> stages(1);
    const Order order;
    Lanes lanes(order);
    while (stages.size() < kStages) {
      Work work{{}, any(), random.between(0, 40) == 0};
      for (int64_t count = random.between(0, 2); count > 0; --count) work.reads.push_back(any());
      lanes.start_stage(work.reads);
      const bool is_free = lanes.can_write_at_once(work.written);
      const auto before = order.earlier.back();
      lanes.write(work.written);
      EXPECT_EQ(is_free, order.earlier.back() == before);
      if (work.is_fence) lanes.fence();
      for (size_t i = 1; i < stages.size(); ++i) {
        const Work& other = stages[i];
        const bool conflicts = other.is_fence || work.is_fence || other.written == work.written ||
                               std::ranges::count(other.reads, work.written) > 0 ||
                               std::ranges::count(work.reads, other.written) > 0;
        ASSERT_TRUE(!conflicts || order.earlier.back()[i]) << seed << ": " << stages.size() << " after " << i;
      }
      stages.push_back(work);
    }
  }
}

TEST(Lanes, LetBranchesRunSideBySide) {
  const char memory[4] = {};
  const Order order;
  Lanes lanes(order);
  const auto add = [&](const std::vector<const void*>& reads, const void* written) {
    lanes.start_stage(reads);
    lanes.write(written);
    return order.earlier.back().to_ulong() >> 1;
  };
  add({}, memory);
  for (int branch = 1; branch <= 3; ++branch) EXPECT_EQ(add({memory}, memory + branch), 0b1U);
  EXPECT_EQ(add({memory + 1, memory + 2, memory + 3}, memory), 0b1111U);
}

}  // namespace
}  // namespace runnel::test
