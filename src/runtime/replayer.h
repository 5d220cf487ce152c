// Replaces the many launches of a plan, or of a part of it, with one, once that has run a few times in the same way.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "runtime/feed_checks.h"
#include "runtime/recorded_run.h"

namespace runnel {

// Thread-safe. Each of the two ways to run sets `results` and returns true; or else the program must run.
class Replayer {
 public:
  // Counts a thread as running the plan.
  class Caller {
   public:
    explicit Caller(Replayer& replayer);
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
    ~Caller() { --replayer_.callers_; }

   private:
    Replayer& replayer_;
  };

  // `whole` is the plan's program if its only effects are on variables, and else null.
  Replayer(const Program* whole, const Premises& premises, Device& device);
  ~Replayer();

  Device& device() const { return device_; }

  // The results are on the host.
  bool try_whole(std::span<const Tensor> arguments, std::span<Tensor> results, RunState& state);
  // For steps without effects. `key` tells apart the layouts that matter to them. It may move arguments between
  // devices.
  bool try_part(const Program& part, std::string key, std::span<Tensor> arguments, std::span<Tensor> results,
                RunState& state);

 private:
  class Seat;
  struct TakenSeat;

  static constexpr size_t kSeats = 8;

  TakenSeat take_seat();
  bool passes_checks(std::span<const Tensor> arguments, const RunState& state) const;

  std::optional<FeedChecks> whole_;
  const Premises& premises_;
  Device& device_;
  std::atomic<int> callers_{0};
  std::atomic<bool> is_shared_{false};  // it has had several at once
  std::array<std::unique_ptr<Seat>, kSeats> seats_;
};

}  // namespace runnel
