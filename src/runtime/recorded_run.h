// A program's work on a card for one set of arguments, kept to be done again for others like them. See Recorder.
#pragma once

#include <span>
#include <vector>

#include "runtime/layout.h"
#include "runtime/program.h"
#include "runtime/recorder.h"

namespace runnel {

class Premises;
class ThreadPool;

// Used by one thread at a time, as are all those that share its memory.
class RecordedRun {
 public:
  struct Subject {
    const Program& program;
    const Layout& layout;
    // Null for a part of a run. Its results may stay on the card, and the host may read its small arguments.
    const Premises* premises;
    // Whether other threads run it too. Unless it writes variables, its work then goes beside theirs.
    bool is_shared;
  };

  // Throws, with no effect, if it cannot be recorded or would not repay that.
  RecordedRun(const Subject& subject, std::span<const Tensor> arguments, RecordingMemory& memory, ThreadPool& threads);

  size_t kernel_count() const { return kernel_count_; }
  // A replay is right only if these have the values that were recorded.
  const std::vector<size_t>& arguments_read_by_host() const { return arguments_read_by_host_; }

  // False, with no effect, if a variable has changed in a way that the recording cannot follow.
  bool replay(std::span<const Tensor> arguments, std::span<Tensor> results, bool is_shared, ThreadPool& threads) const;

 private:
  enum class Delivery : uint8_t { kAsItIs, kCopiedOnCard, kFetched };

  void choose_deliveries(const RecordingMemory& memory);
  void copy_in(std::span<const Tensor> arguments, ThreadPool& threads) const;
  std::vector<RnCopy> prepare_results(std::span<Tensor> results) const;
  void finish(std::span<Tensor> results, ThreadPool& threads) const;

  DeviceRun run_;
  bool is_whole_;
  bool writes_variables_ = false;
  size_t kernel_count_ = 0;
  std::vector<Tensor> layout_values_;  // the recorded work reads their copies on the card
  std::vector<void*> arguments_;
  std::vector<size_t> arguments_read_by_host_;
  std::vector<Tensor> results_;
  std::vector<Delivery> deliveries_;
  std::vector<RecordedVariable> variables_;
};

}  // namespace runnel
