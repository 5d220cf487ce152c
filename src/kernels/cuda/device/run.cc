#include "kernels/cuda/device/run.h"

#include <algorithm>

#include "kernels/cuda/device/copy_together.h"
#include "kernels/cuda/device/mailbox.h"

namespace runnel::cuda {
namespace {

// Bounds the host memory of a long loop that nothing checks.
constexpr size_t kMaxUnreadSites = 4096;

Run& run_of(const KernelContext& context) { return *static_cast<Run*>(context.device_run()); }

int64_t reported_position(const ErrorRecord& record) {
  return static_cast<int64_t>(~record.words[0] >> ErrorRecord::kValueBitsPerWord);
}

int64_t reported_value(const ErrorRecord& record) {
  uint64_t value = 0;
  for (int word = 0; word < ErrorRecord::kWords; ++word) {
    value |= (~record.words[word] & ErrorRecord::kValueMask) << (word * ErrorRecord::kValueBitsPerWord);
  }
  return static_cast<int64_t>(value);
}

}  // namespace

Run::~Run() {
  card_.deallocate(record_);
  if (earlier_work_) ignore(cudaEventDestroy(earlier_work_));
}

RunGuard Run::guard() const {
  if (!has_unread_sites_ && !failure_) return {};
  if (recording_) recording_->await_reports();
  return {record_};
}

void Run::step_aside() {
  const Card::Stream usual = card_.stream();
  if (!earlier_work_) check(cudaEventCreateWithFlags(&earlier_work_, cudaEventDisableTiming), "creating an event");
  check(cudaEventRecord(earlier_work_, usual), "marking queued work");
  aside_ = card_.borrow_stream();
  const cudaError_t result = cudaStreamWaitEvent(aside_, earlier_work_);
  if (result != cudaSuccess) card_.return_stream(aside_);
  check(result, "marking queued work");
  Card::divert_this_thread(aside_, false);
}

void Run::step_back() {
  const cudaError_t result = cudaStreamSynchronize(card_.stream());
  Card::divert_this_thread(nullptr, false);
  card_.return_stream(aside_);
  check(result, "running queued work");
}

ErrorSite Run::add_site(const char* node_name, ErrorWording wording) {
  if (recording_) recording_->prepare_to_report();
  if (!record_) {
    record_ = static_cast<ErrorRecord*>(card_.allocate(sizeof(ErrorRecord)));
    card_.fill_bytes(record_, 0, sizeof(ErrorRecord));
  }
  if (sites_.size() == kMaxUnreadSites) read_record();
  sites_.push_back({node_name, std::move(wording)});
  has_unread_sites_ = true;
  return {record_, static_cast<unsigned>(sites_.size())};
}

void Run::take_in(const ErrorRecord& record) {
  if (record.site != 0 && !failure_) {
    const Site& site = sites_.at(record.site - 1);
    failure_ = cat("node '", site.node_name, "': ", site.wording(reported_position(record), reported_value(record)));
  }
  has_unread_sites_ = false;
  if (!recording_) sites_.clear();
}

void Run::read_record() {
  ErrorRecord record{};
  if (has_unread_sites_ && !failure_) card_.copy(&record, record_, sizeof record, RN_COPY_TO_HOST);
  take_in(record);
}

void Run::fetch_and_check(std::span<const RnCopy> copies) {
  const CurrentCard current(card_.ordinal());
  ErrorRecord record{};
  std::vector<RnCopy> wanted(copies.begin(), copies.end());
  if (has_unread_sites_) wanted.insert(wanted.begin(), {&record, record_, sizeof record, 0});
  const Mailbox mailbox;
  std::vector<RnCopy> posted;
  size_t used = 0;
  for (const RnCopy& copy : wanted) {
    require(copy.size <= Mailbox::kBytes - used, "a fetch is too large");
    posted.push_back({mailbox.data() + used, copy.source, copy.size, 0});
    used += copy.size;
  }
  copy_together(card_, posted);
  card_.synchronize();
  for (size_t i = 0; i < wanted.size(); ++i)
    std::copy_n(static_cast<char*>(posted[i].target), posted[i].size, static_cast<char*>(wanted[i].target));
  take_in(record);
  throw_if_failed();
}

Recording& Run::recording() {
  if (!recording_) fail(Code::kInternal, "this run was not recorded");
  return *recording_;
}

// The recording clears the record itself, before its first site.
void Run::replay() {
  failure_.reset();
  has_unread_sites_ = !sites_.empty();
  recording().launch();
}

void Run::throw_if_failed() {
  read_record();
  if (failure_) fail(Code::kInvalidArgument, *failure_);
}

ErrorSite error_site(const KernelContext& context, ErrorWording wording) {
  return run_of(context).add_site(context.node_name(), std::move(wording));
}

RunGuard run_guard(const KernelContext& context) { return run_of(context).guard(); }

}  // namespace runnel::cuda
