#include "runtime/lanes.h"

#include <algorithm>
#include <functional>

namespace runnel {

void Lanes::Front::take_in(const Front& other) {
  for (size_t lane = 0; lane < size(); ++lane) (*this)[lane] = std::max((*this)[lane], other[lane]);
}

bool Lanes::Front::covers(const Front& other) const { return std::ranges::equal(*this, other, std::greater_equal<>()); }

Lanes::Lanes(const Card& card) : card_(card) {
  ends_[0] = 0;
  stages_.push_back({0, ends_});
}

// The busiest of the lanes whose work it needs anyway, or else the one that has been idle longest.
int Lanes::choose_lane(const Front& needed) const {
  int chosen = kNever;
  for (int lane = 0; lane < std::ssize(ends_); ++lane) {
    if (needed[lane] == ends_[lane] && (chosen == kNever || ends_[lane] > ends_[chosen])) chosen = lane;
  }
  return chosen != kNever ? chosen : static_cast<int>(std::ranges::min_element(ends_) - ends_.begin());
}

void Lanes::start_stage(std::span<const void* const> reads) {
  Front needed = fence_ == kNever ? Front() : stages_[fence_].done;
  for (const void* memory : reads) {
    if (const int writer = usages_[memory].writer; writer != kNever) needed.take_in(stages_[writer].done);
  }
  const int lane = choose_lane(needed);
  card_.start_stage(lane);
  stages_.push_back({lane, ends_[lane] == kNever ? Front() : stages_[ends_[lane]].done});
  stages_.back().done[lane] = ends_[lane] = present();
  await(needed);
  for (const void* memory : reads) usages_[memory].users[lane] = present();
}

// The latest goes first, since it may cover the others.
void Lanes::await(Front needed) {
  std::ranges::sort(needed, std::greater<>());
  Front& done = stages_.back().done;
  for (const int stage : needed) {
    if (stage == kNever || done[stages_[stage].lane] >= stage) continue;
    card_.await_stage(stage);
    done.take_in(stages_[stage].done);
  }
}

void Lanes::write(const void* memory) {
  Usage& usage = usages_[memory];
  await(usage.users);
  usage = {present(), {}};
  usage.users[stages_.back().lane] = present();
}

bool Lanes::can_write_at_once(const void* memory) const {
  const auto found = usages_.find(memory);
  return found == usages_.end() || stages_.back().done.covers(found->second.users);
}

void Lanes::fence() {
  await(ends_);
  fence_ = present();
}

}  // namespace runnel
