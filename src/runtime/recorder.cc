#include "runtime/recorder.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "runtime/variable.h"

namespace runnel {
namespace {

// Recordings keep their memory between runs.
constexpr size_t kShareOfMemory = 32;
constexpr size_t kMaxSpareBytes = size_t{32} << 20;
constexpr size_t kMaxKernels = 20'000;
constexpr size_t kBlockGranule = 256;
constexpr size_t kMostWaste = 4;
constexpr int kMostTries = 64;

thread_local Recorder* active_recorder = nullptr;

void insist(bool condition, const char* otherwise) {
  if (!condition) fail(Code::kFailedPrecondition, "this run cannot be recorded: ", otherwise);
}

}  // namespace

// A block can be lent again as soon as its tensor is gone, because the next writer waits for its users.
class Recorder::Loan final : public Buffer {
 public:
  Loan(std::shared_ptr<IdleBlocks> idle, IdleBlocks::iterator block, size_t size, Device& device)
      : Buffer(block->second, size, Origin::kOwned, &device), idle_(std::move(idle)), block_(idle_->extract(block)) {}
  ~Loan() override { idle_->insert(std::move(block_)); }

 private:
  std::shared_ptr<IdleBlocks> idle_;
  IdleBlocks::node_type block_;
};

bool RecordingMemory::contains(const void* address) const {
  return std::ranges::any_of(blocks, [&](const BufferRef& block) {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(block->data()) < block->size();
  });
}

Recorder::Recorder(const DeviceRun& run, RecordingMemory& memory)
    : run_(run), memory_(memory), kept_blocks_(memory.blocks.size()), idle_blocks_(std::make_shared<IdleBlocks>()) {
  for (const BufferRef& block : memory.blocks) {
    idle_blocks_->emplace(block->size(), block->data());
    held_bytes_ += block->size();
  }
  run.start_recording();
  active_recorder = this;
}

Recorder::~Recorder() {
  active_recorder = nullptr;
  memory_.blocks.resize(kept_blocks_);
}

Recorder* Recorder::current() { return active_recorder; }

Tensor Recorder::add_argument(const Tensor& example, Tensor on_host) {
  arguments_.push_back({allocate_tensor(example.dtype(), example.shape(), &run_.device()), std::move(on_host)});
  return arguments_.back().on_card;
}

Tensor Recorder::read_on_host(const Tensor& tensor) {
  const auto argument = std::ranges::find(arguments_, tensor.buffer().get(),
                                          [](const Argument& known) { return known.on_card.buffer().get(); });
  insist(argument != arguments_.end() && argument->on_host.has_value(), "the host must look at what the card has");
  argument->is_read_by_host = true;
  return {tensor.dtype(), tensor.shape(), argument->on_host.buffer(), tensor.byte_offset()};
}

void Recorder::start_kernel(std::span<const Tensor> inputs) {
  insist(++kernel_count_ <= kMaxKernels, "it is too long");
  std::vector<const void*> reads;
  for (const Tensor& input : inputs) {
    if (input.device()) reads.push_back(input.buffer()->data());
  }
  lanes_.start_stage(reads);
}

const DeviceRun& Recorder::run_on(const Device& device) const {
  insist(&device == &run_.device(), "it uses two cards");
  return run_;
}

Recorder::IdleBlocks::iterator Recorder::add_block(size_t size) {
  held_bytes_ += size;
  insist(held_bytes_ <= run_.device().memory_limit() / kShareOfMemory, "it needs too much memory");
  return idle_blocks_->emplace(size, memory_.blocks.emplace_back(run_.device().allocate(size))->data());
}

BufferRef Recorder::allocate(const Device& device, size_t size) {
  run_on(device);
  // Coarse sizes let a tensor that grows from one recording to the next keep its block for a while.
  const size_t granule = std::max(std::bit_floor(size) / 4, kBlockGranule);
  const size_t rounded = std::max((size + granule - 1) / granule, size_t{1}) * granule;
  const auto first = idle_blocks_->lower_bound(rounded);
  auto block = first;
  const auto suits = [&] { return block != idle_blocks_->end() && block->first / kMostWaste <= rounded; };
  for (int tries = 1; tries < kMostTries && suits() && !lanes_.can_write_at_once(block->second); ++tries) ++block;
  const bool is_spare = block != first;
  if (is_spare && spare_bytes_ + rounded > std::min(kMaxSpareBytes, device.memory_limit() / kShareOfMemory / 4)) {
    block = first;
  } else if (!suits()) {
    block = add_block(rounded);
  }
  if (used_blocks_.insert(block->second).second) (is_spare ? spare_bytes_ : block_bytes_) += rounded;
  lanes_.write(block->second);
  return BufferRef(new Loan(idle_blocks_, block, size, run_.device()));
}

// What the host has is the same in every replay, so a small tensor goes into the recording as it is.
void Recorder::copy(void* target, const Device* device, const Tensor& source) {
  insist(device == &run_.device(), "it copies a tensor off the card");
  insist(source.device() ? source.device() == device : source.byte_size() <= RN_SMALL_COPY_BYTES,
         "it copies a large tensor to the card");
  lanes_.fence();
  const RnCopy whole{target, source.raw(), source.byte_size(), source.device() ? 0 : 1};
  device->copy_together({&whole, 1});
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
  note_write(*value.buffer().get());
}

void Recorder::assign(const Variable& variable, const Tensor& value, const Tensor& source) {
  insist(value.dtype() == source.dtype() && value.shape() == source.shape(), "it reshapes a variable");
  start_kernel({&source, 1});
  note_update(variable, value, source.device());
  assigned_bytes_ += source.byte_size();
  run_on(*source.device()).copy_unless_failed(value, source);
}

std::vector<RecordedVariable> Recorder::variables() const {
  std::vector<RecordedVariable> variables;
  for (const auto& [address, noted] : variables_) {
    RecordedVariable& variable = variables.emplace_back(noted);
    variable.needs_same_value |= form_sources_.contains(variable.buffer);
    insist(!variable.needs_same_value || !variable.is_written, "it uses an old form of a variable that it writes");
  }
  return variables;
}

std::vector<size_t> Recorder::arguments_read_by_host() const {
  std::vector<size_t> positions;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (arguments_[i].is_read_by_host) positions.push_back(i);
  }
  return positions;
}

void Recorder::finish() {
  run_.finish_recording();
  kept_blocks_ = memory_.blocks.size();
}

}  // namespace runnel
