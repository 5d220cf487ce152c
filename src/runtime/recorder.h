// Runs a program without doing its work on the card, and keeps that work to be replayed.
//
// A replay is right if the host would have queued the same work again. So the arguments are on the card, and it is
// noted which of them the host looks at; variables are noted, and checked before each replay; and whatever else would
// make a run differ, or leave a trace on the host, throws before it has any effect. The program then runs in the
// ordinary way.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "runtime/device.h"
#include "runtime/lanes.h"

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

// What recorded work computes in. Recordings that are never replayed at the same time share it.
struct RecordingMemory {
  bool contains(const void* address) const;

  Device& device;
  std::vector<BufferRef> blocks = {};
};

// The calling thread records from construction to destruction.
class Recorder final : Lanes::Card {
 public:
  Recorder(const DeviceRun& run, RecordingMemory& memory);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  static Recorder* current();  // null unless this thread is recording

  // Room on the card for an argument like `example`. The host can read it only if `on_host` has its value.
  Tensor add_argument(const Tensor& example, Tensor on_host);
  Tensor read_on_host(const Tensor& tensor);

  // Whatever follows is the work of one more kernel, which reads these, and writes only what it allocates or notes.
  void start_kernel(std::span<const Tensor> inputs);
  const DeviceRun& run_on(const Device& device) const;
  BufferRef allocate(const Device& device, size_t size);
  void note_write(const Buffer& buffer) { lanes_.write(buffer.data()); }
  // For a copy that no kernel makes.
  void copy(void* target, const Device* device, const Tensor& source);

  // Call these with the variable's lock held. `value` is the variable's own reference.
  void note_read(const Variable& variable, const Tensor& value);
  void note_update(const Variable& variable, const Tensor& value, const Device* device);
  // A recording needs fixed addresses, so it copies into the variable's buffer instead of sharing the source's.
  void assign(const Variable& variable, const Tensor& value, const Tensor& source);

  void note_form_of(const Buffer& source) { form_sources_.insert(&source); }

  // In the order in which to lock them.
  std::vector<RecordedVariable> variables() const;
  std::vector<size_t> arguments_read_by_host() const;  // ascending
  size_t kernel_count() const { return kernel_count_; }
  // Of memory to compute in, and of what is assigned.
  size_t bytes_needed() const { return block_bytes_ + assigned_bytes_; }
  // Without this, the memory is left as it was found.
  void finish();

 private:
  class Loan;
  using IdleBlocks = std::multimap<size_t, void*>;

  struct Argument {
    Tensor on_card;
    Tensor on_host;
    bool is_read_by_host = false;
  };

  void start_stage(int lane) const override { run_.start_stage(lane); }
  void await_stage(int stage) const override { run_.await_stage(stage); }
  IdleBlocks::iterator add_block(size_t size);
  RecordedVariable& note(const Variable& variable, const Tensor& value);

  const DeviceRun& run_;
  RecordingMemory& memory_;
  size_t kept_blocks_;
  Lanes lanes_{*this};
  std::shared_ptr<IdleBlocks> idle_blocks_;
  std::vector<Argument> arguments_;
  std::set<const void*> used_blocks_;
  size_t held_bytes_ = 0;   // in all of the memory
  size_t block_bytes_ = 0;  // of the blocks that this work needs
  size_t spare_bytes_ = 0;  // of those that it takes only so that lanes need not wait
  size_t assigned_bytes_ = 0;
  size_t kernel_count_ = 0;
  std::map<const Variable*, RecordedVariable> variables_;
  std::set<const Buffer*> form_sources_;
};

}  // namespace runnel
