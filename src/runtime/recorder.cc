#include "runtime/recorder.h"

#include "base/error.h"
#include "runtime/variable.h"

namespace runnel {
namespace {

// A recording keeps its memory between runs, and copies what it assigns. Work that needs more than this of either is
// too slow for its launches to matter.
constexpr size_t kShareOfMemory = 64;
constexpr size_t kMaxBytesPerKernel = size_t{4} << 20;
constexpr size_t kMaxKernels = 20'000;
constexpr size_t kBlockGranule = 256;

thread_local Recorder* active_recorder = nullptr;

void insist(bool condition, const char* otherwise) {
  if (!condition) fail(Code::kFailedPrecondition, "this run cannot be recorded: ", otherwise);
}

}  // namespace

// Recorded work runs in one order, so a block can be lent again as soon as its tensor is gone.
class Recorder::Loan final : public Buffer {
 public:
  Loan(std::shared_ptr<IdleBlocks> idle, IdleBlocks::iterator block, size_t size, Device& device)
      : Buffer(block->second, size, Origin::kOwned, &device), idle_(std::move(idle)), block_(idle_->extract(block)) {}
  ~Loan() override { idle_->insert(std::move(block_)); }

 private:
  std::shared_ptr<IdleBlocks> idle_;
  IdleBlocks::node_type block_;
};

Recorder::Recorder(const DeviceRun& run, std::vector<BufferRef>& blocks)
    : run_(run), blocks_(blocks), idle_blocks_(std::make_shared<IdleBlocks>()) {
  run.start_recording();
  active_recorder = this;
}

Recorder::~Recorder() { active_recorder = nullptr; }

Recorder* Recorder::current() { return active_recorder; }

const DeviceRun& Recorder::run_on(const Device& device) {
  insist(&device == &run_.device(), "it uses two cards");
  insist(++kernel_count_ <= kMaxKernels, "it is too long");
  return run_;
}

BufferRef Recorder::allocate(const Device& device, size_t size) {
  insist(&device == &run_.device(), "it uses two cards");
  const size_t rounded = (size / kBlockGranule + 1) * kBlockGranule;
  auto block = idle_blocks_->lower_bound(rounded);
  if (block == idle_blocks_->end() || block->first / 4 > rounded) {
    insist(rounded <= device.memory_limit() / kShareOfMemory - block_bytes_, "it needs too much memory");
    block = idle_blocks_->emplace(rounded, blocks_.emplace_back(run_.device().allocate(rounded))->data());
    block_bytes_ += rounded;
  }
  return BufferRef(new Loan(idle_blocks_, block, size, run_.device()));
}

RecordedVariable& Recorder::note(const Variable& variable, const Tensor& value) {
  insist(is_plain(value.dtype()), "a variable holds no numbers");
  auto found = variables_.find(&variable);
  if (found == variables_.end()) {
    RecordedVariable first{std::const_pointer_cast<Variable>(variable.shared_from_this()),
                           value.buffer().get(),
                           value.raw(),
                           value.dtype(),
                           value.shape(),
                           variable.write_count()};
    first.needs_same_value = value.device() != &run_.device();
    found = variables_.emplace(&variable, std::move(first)).first;
  }
  insist(found->second.write_count == variable.write_count(), "another thread wrote a variable");
  return found->second;
}

void Recorder::note_read(const Variable& variable, const Tensor& value) { note(variable, value); }

void Recorder::note_update(const Variable& variable, const Tensor& value, const Device* device) {
  insist(device == &run_.device() && value.device() == device, "it writes a variable off the card");
  insist(value.is_exclusive(), "it writes a variable whose value is shared");
  note(variable, value).is_written = true;
  value.buffer()->drop_derived();
}

void Recorder::assign(const Variable& variable, const Tensor& value, const Tensor& source) {
  insist(value.dtype() == source.dtype() && value.shape() == source.shape(), "it reshapes a variable");
  note_update(variable, value, source.device());
  assigned_bytes_ += source.byte_size();
  run_on(*source.device()).copy_unless_failed(value, source);
}

std::vector<RecordedVariable> Recorder::finish() {
  insist(block_bytes_ + assigned_bytes_ <= kernel_count_ * kMaxBytesPerKernel, "its kernels are long");
  std::vector<RecordedVariable> variables;
  for (auto& [address, variable] : variables_) {
    variable.needs_same_value |= form_sources_.contains(variable.buffer);
    insist(!variable.needs_same_value || !variable.is_written, "it uses an old form of a variable that it writes");
    variables.push_back(std::move(variable));
  }
  run_.finish_recording();
  return variables;
}

}  // namespace runnel
