#include "kernels/cuda/elementwise/checks.h"

#include "kernels/common/elementwise.h"
#include "kernels/cuda/device/errors.h"
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/storage.cuh"

namespace runnel::cuda {
namespace {

using numerics::element::Refusal;

// Each thread looks at many elements, so that a tensor full of bad values makes few reports.
constexpr int kElementsPerThread = 16;

template <class T>
__global__ void find_refused(const T* values, int64_t count, Refusal refusal, ErrorSite site) {
  bool found = false;
#pragma unroll 4
  for (int64_t i = first_item(); i < count; i += item_step())
    found |= numerics::element::is_refused(refusal, values[i]);
  if (__syncthreads_or(found) != 0 && threadIdx.x == 0) site.report(0, 0);
}

constexpr unsigned kHasNan = 1;
constexpr unsigned kHasInfinity = 2;

template <class T>
__global__ void find_non_finite(const T* values, int64_t count, unsigned* findings) {
  unsigned found = 0;
#pragma unroll 4
  for (int64_t i = first_item(); i < count; i += item_step()) {
    const Wide<T> value = from_storage(values[i]);
    found |= (is_nan(value) ? kHasNan : 0) | (numerics::element::IsInf{}(value) ? kHasInfinity : 0);
  }
  if (found != 0) atomicOr(findings, found);
}

// The message describes the whole tensor, so the report waits for a launch of its own.
__global__ void report_findings(const unsigned* findings, ErrorSite site) {
  if (*findings != 0) site.report(0, *findings);
}

template <class T>
class CheckNumerics {
 public:
  explicit CheckNumerics(const Attrs& attrs) : message_(attrs.get_string("message")) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    auto* findings = context.scratch<unsigned>(1);
    card_of(context).fill_bytes(findings, 0, sizeof *findings);
    launch(context, find_non_finite<T>, grid_for(ceil_div(input.size(), kElementsPerThread)), input.data<T>(),
           input.size(), findings);
    const ErrorSite site = error_site(context, [message = message_](int64_t /*position*/, int64_t found) {
      return describe_non_finite(message, (found & kHasNan) != 0, (found & kHasInfinity) != 0);
    });
    launch(context, report_findings, grid_for(1, 1), findings, site);
    context.forward_input(0, 0, input.shape());
  }

 private:
  std::string message_;
};

}  // namespace

void report_refused(const KernelContext& context, Refusal refusal, const TensorView& operand) {
  const ErrorSite site = error_site(context, [refusal](int64_t /*position*/, int64_t /*value*/) {
    return std::string(numerics::element::refusal_message(refusal));
  });
  dispatch(IntegerTypes{}, operand.dtype(), [&]<class T>() {
    launch(context, find_refused<T>, grid_for(ceil_div(operand.size(), kElementsPerThread)), operand.data<T>(),
           operand.size(), refusal, site);
  });
}

void register_check_numerics_kernels(KernelTable& table) {
  for (const char* op : {"CheckNumerics", "CheckNumericsV2"}) table.add<CheckNumerics, FloatTypes>(op);
}

}  // namespace runnel::cuda
