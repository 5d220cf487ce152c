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
  if (unread_sites_.size() == kMaxUnreadSites) read_record();
  unread_sites_.push_back({node_name, std::move(wording)});
  return {record_, static_cast<unsigned>(unread_sites_.size())};
}

void Run::read_record() {
  if (!unread_sites_.empty() && !failure_) {
    ErrorRecord record{};
    card_.copy(&record, record_, sizeof record, RN_COPY_TO_HOST);
    if (record.site != 0) {
      const Site& site = unread_sites_.at(record.site - 1);
      failure_ = cat("node '", site.node_name, "': ", site.wording(reported_position(record), reported_value(record)));
    }
  }
  unread_sites_.clear();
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
