// Runs a program without doing its work on the card, and keeps that work to be replayed.
//
// A replay is right if the host would have queued the same work again. So the arguments are on the card, where the
// host cannot look at them; variables are noted, and checked before each replay; and whatever else would make a run
// differ, or leave a trace on the host, throws before it has any effect. The program then runs in the ordinary way.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "runtime/device.h"

namespace runnel {

class Variable;

// A variable as a recording found it.
struct RecordedVariable {
  std::shared_ptr<Variable> variable;
  const Buffer* buffer;  // only to compare: holding it would make every update copy it
  const void* data;
  DType dtype;
  Dims shape;
  uint64_t write_count;
  bool is_written = false;
  bool needs_same_value = false;  // the host read it, or the work uses a form derived from it
};

// The calling thread records from construction to destruction.
class Recorder {
 public:
  // The memory that the recorded work computes in goes to `blocks`.
  Recorder(const DeviceRun& run, std::vector<BufferRef>& blocks);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  static Recorder* current();  // null unless this thread is recording

  // The run for one more kernel.
  const DeviceRun& run_on(const Device& device);
  BufferRef allocate(const Device& device, size_t size);

  // Call these with the variable's lock held. `value` is the variable's own reference.
  void note_read(const Variable& variable, const Tensor& value);
  void note_update(const Variable& variable, const Tensor& value, const Device* device);
  // A recording needs fixed addresses, so it copies into the variable's buffer instead of sharing the source's.
  void assign(const Variable& variable, const Tensor& value, const Tensor& source);

  void note_form_of(const Buffer& source) { form_sources_.insert(&source); }

  // In the order in which to lock them.
  std::vector<RecordedVariable> finish();

 private:
  class Loan;
  using IdleBlocks = std::multimap<size_t, void*>;

  RecordedVariable& note(const Variable& variable, const Tensor& value);

  const DeviceRun& run_;
  std::vector<BufferRef>& blocks_;
  std::shared_ptr<IdleBlocks> idle_blocks_;
  size_t block_bytes_ = 0;
  size_t assigned_bytes_ = 0;
  size_t kernel_count_ = 0;
  std::map<const Variable*, RecordedVariable> variables_;
  std::set<const Buffer*> form_sources_;
};

}  // namespace runnel
