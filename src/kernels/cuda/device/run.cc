#include "kernels/cuda/device/run.h"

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

ErrorSite Run::add_site(const char* node_name, ErrorWording wording) {
  if (!record_) {
    record_ = static_cast<ErrorRecord*>(card_.allocate(sizeof(ErrorRecord)));
    card_.fill_bytes(record_, 0, sizeof(ErrorRecord));
  }
  if (sites_.size() == kMaxUnreadSites) read_record();
  sites_.push_back({node_name, std::move(wording)});
  has_unread_sites_ = true;
  return {record_, static_cast<unsigned>(sites_.size())};
}

void Run::read_record() {
  if (has_unread_sites_ && !failure_) {
    ErrorRecord record{};
    card_.copy(&record, record_, sizeof record, RN_COPY_TO_HOST);
    if (record.site != 0) {
      const Site& site = sites_.at(record.site - 1);
      failure_ = cat("node '", site.node_name, "': ", site.wording(reported_position(record), reported_value(record)));
    }
  }
  has_unread_sites_ = false;
  if (!recording_) sites_.clear();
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
