// Deals a recording's work out to a few lanes, which a card may run side by side. The work comes in stages, as a rule
// one for each op, and a stage waits for those that wrote what it reads, or used what it writes.
#pragma once

#include <array>
#include <span>
#include <unordered_map>
#include <vector>

#include "backend/device_abi.h"

namespace runnel {

// Memory is known by the start of its buffer. Stage 0 is under way at first, on lane 0.
class Lanes {
 public:
  // See RnDeviceApi.
  class Card {
   public:
    virtual void start_stage(int lane) const = 0;
    virtual void await_stage(int stage) const = 0;

   protected:
    ~Card() = default;
  };

  explicit Lanes(const Card& card);

  void start_stage(std::span<const void* const> reads);
  // The rest are about the present stage.
  void write(const void* memory);
  bool can_write_at_once(const void* memory) const;
  // For work whose memory is not known: it follows all earlier stages, and all later ones follow it.
  void fence();

 private:
  static constexpr int kNever = -1;

  // A stage of each lane.
  struct Front : std::array<int, RN_RECORDING_LANES> {
    Front() { fill(kNever); }
    void take_in(const Front& other);
    bool covers(const Front& other) const;
  };
  struct Stage {
    int lane;
    Front done;  // by the time that it is
  };
  struct Usage {
    int writer = kNever;
    Front users;
  };

  int present() const { return static_cast<int>(stages_.size()) - 1; }
  int choose_lane(const Front& needed) const;
  void await(Front needed);

  const Card& card_;
  std::vector<Stage> stages_;
  Front ends_;
  int fence_ = kNever;
  std::unordered_map<const void*, Usage> usages_;
};

}  // namespace runnel
