#include "runtime/kernel_operation.h"

#include <algorithm>
#include <forward_list>

#include "backend/attr_transport.h"
#include "backend/host_inputs.h"
#include "backend/status.h"
#include "base/packable_buffer.h"
#include "runtime/derived_forms.h"
#include "runtime/device.h"
#include "runtime/recorder.h"
#include "runtime/resources.h"
#include "runtime/run_state.h"
#include "runtime/thread_pool.h"
#include "runtime/update_gate.h"
#include "runtime/variable.h"

namespace runnel {
namespace {

RnTensor view_of(const Tensor& tensor, bool may_stay_packed = false) {
  const bool stays_packed = may_stay_packed && tensor.buffer()->is_packable() && tensor.fills_buffer();
  return {stays_packed ? nullptr : tensor.raw(), tensor.shape().data(), tensor.size(), tensor.rank(),
          static_cast<int32_t>(tensor.dtype())};
}

// Holds the locks of the variables that a kernel updates. They are taken in address order, which rules out deadlock.
class VariableLocks {
 public:
  VariableLocks(std::span<const Tensor> inputs, uint64_t mask) {
    if (mask == 0) return;
    UpdateGate::enter();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (mask_has(mask, i)) mutexes_.push_back(&object_as<Variable>(inputs[i]).mutex());
    }
    std::sort(mutexes_.begin(), mutexes_.end(), std::less<>());
    mutexes_.erase(std::unique(mutexes_.begin(), mutexes_.end()), mutexes_.end());
    for (std::mutex* mutex : mutexes_) mutex->lock();
  }
  VariableLocks(const VariableLocks&) = delete;
  VariableLocks& operator=(const VariableLocks&) = delete;
  ~VariableLocks() {
    for (std::mutex* mutex : mutexes_) mutex->unlock();
  }

 private:
  std::vector<std::mutex*> mutexes_;
};

class KernelOperation final : public Operation {
 public:
  explicit KernelOperation(KernelRequest& request);
  ~KernelOperation() override {
    if (!device_ || !device_->is_inherited()) row_.destroy(kernel_);
  }

  void run(OpCall& call) const override;

 private:
  friend struct HostCall;

  Device* device_unless(uint64_t host_mask, size_t position) const {
    return mask_has(host_mask, position) ? nullptr : device_;
  }

  const RnKernelRow& row_;
  std::string node_name_;
  std::vector<DType> output_dtypes_;
  Device* device_;
  void* kernel_ = nullptr;
};

// The core's side of an RnCall.
struct HostCall : RnCall {
  const KernelOperation& operation;
  OpCall& call;
  RnTensor* output_views;
  std::vector<BufferRef> scratch = {};
  std::forward_list<PackableBuffer::Loan> loans = {};

  static HostCall& of(RnCall* call) { return *static_cast<HostCall*>(call); }

  const Tensor& input(int32_t index) const {
    if (index < 0 || index >= input_count) fail(Code::kInternal, "the kernel asked for input ", index);
    return call.inputs[index];
  }

  DType output_dtype(int32_t index) const {
    if (index < 0 || index >= output_count) fail(Code::kInternal, "the kernel asked for output ", index);
    return operation.output_dtypes_[index];
  }

  const RnTensor* set_output(int32_t index, Tensor tensor) {
    call.outputs[index] = std::move(tensor);
    output_views[index] = view_of(call.outputs[index]);
    return &output_views[index];
  }

  const Tensor* reusable_input(DType dtype, const Dims& shape, const Device* device, int place) const {
    const uint64_t candidates = operation.row_.in_place_inputs;
    if (candidates == 0 || !call.run.reuses_buffers() || !is_plain(dtype)) return nullptr;
    const int64_t count = element_count(shape);
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const Tensor& tensor = call.inputs[i];
      if (mask_has(candidates, i) && tensor.size() == count && tensor.is_exclusive() && tensor.device() == device &&
          is_plain(tensor.dtype()) && element_size(tensor.dtype()) == element_size(dtype) &&
          call.run.arena().allows_reuse(tensor, place)) {
        return &tensor;
      }
    }
    return nullptr;
  }

  static Tensor alias(const Tensor& source, DType dtype, Dims shape, size_t byte_offset) {
    return {dtype, std::move(shape), source.buffer(), source.byte_offset() + byte_offset};
  }

  const RnTensor* allocate_output(int32_t index, Dims shape) {
    const DType dtype = output_dtype(index);
    Device* device = operation.device_unless(operation.row_.host_outputs, index);
    const int place = call.places.empty() ? kNoPlace : call.places[index];
    if (const Tensor* reused = index == 0 ? reusable_input(dtype, shape, device, place) : nullptr) {
      reused->buffer()->drop_derived();
      if (Recorder* recorder = device ? Recorder::current() : nullptr) recorder->note_write(*reused->buffer().get());
      return set_output(index, alias(*reused, dtype, std::move(shape), 0));
    }
    if (place != kNoPlace) {
      const int64_t bytes = checked_multiply(element_count(shape), static_cast<int64_t>(element_size(dtype)));
      if (BufferRef planned = call.run.arena().lend(place, bytes)) {
        return set_output(index, {dtype, std::move(shape), std::move(planned)});
      }
    }
    return set_output(index, allocate_tensor(dtype, std::move(shape), device));
  }

  // An update that has begun must finish, or the variable would be left half written.
  bool is_interruptible() const { return operation.row_.updated_inputs == 0; }

  BufferRef allocate(size_t size) const {
    if (!operation.device_) return Buffer::allocate(size);
    return allocate_tensor(DType::kUint8, {static_cast<int64_t>(size)}, operation.device_).buffer();
  }

  // Only such an input is passed without its data.
  PackableBuffer& packable(int32_t index) const { return static_cast<PackableBuffer&>(*input(index).buffer().get()); }

  RnLoan borrow(int32_t index) {
    const PackableBuffer::Loan& loan = loans.emplace_front(packable(index));
    return {loan.elements(), &loan, [](const void* lender, size_t offset, size_t size, void* target) {
              static_cast<const PackableBuffer::Loan*>(lender)->copy(offset, size, target);
            }};
  }

  void pin(int32_t index) { (output_views - input_count)[index].data = call.inputs[index].raw(); }

  const void* derive(int32_t index, std::string_view name, size_t size, void (*fill)(void*, void*, RnStatus*),
                     void* user, const RnUnpacker* inverse) {
    const DerivedForm form(input(index), name);
    // The input keeps its buffer, and so the form, alive and unwritten for the whole call.
    if (const BufferRef kept = form.find()) return kept->data();
    BufferRef buffer = allocate(size);
    BoundaryStatus status;
    fill(user, buffer->data(), &status);
    status.throw_if_failed();
    if (!form.can_be_kept()) return scratch.emplace_back(std::move(buffer))->data();
    const void* kept = form.keep(std::move(buffer))->data();
    if (!inputs[index].data && inverse && inverse->unpack) {
      packable(index).replace_elements(kept, inverse->unpack, {inverse->layout.data, inverse->layout.size});
    }
    return kept;
  }
};

KernelOperation::KernelOperation(KernelRequest& request)
    : row_(request.row),
      node_name_(std::move(request.node_name)),
      output_dtypes_(std::move(request.output_dtypes)),
      device_(request.device) {
  if (device_) device_->require_usable();
  const PackedAttrs attrs(request.attrs);
  const DType dtype = row_.type_attr ? request.attrs.get_type(row_.type_attr) : DType::kInvalid;
  const RnKernelSetup setup{row_.op, attrs.view().data(), attrs.view().size(), static_cast<int32_t>(dtype),
                            request.strict_determinism ? 1 : 0};
  BoundaryStatus status;
  kernel_ = row_.create(row_.factory, &setup, &status);
  status.throw_if_failed();
}

void KernelOperation::run(OpCall& call) const {
  constexpr size_t kViewsOnStack = 16;
  RnTensor stack_views[kViewsOnStack];
  const size_t view_count = call.inputs.size() + call.outputs.size();
  std::vector<RnTensor> heap_views(view_count > kViewsOnStack ? view_count : 0);
  RnTensor* views = heap_views.empty() ? stack_views : heap_views.data();

  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (mask_has(row_.updated_inputs, i)) continue;
    Tensor& input = call.inputs[i];
    if (input.dtype() == DType::kResource) input = object_as<Variable>(input).read();
    call.run.bring(input, is_host_input(row_.host_inputs, i, call.inputs.size()) ? nullptr : device_);
    views[i] = view_of(input, mask_has(row_.packed_inputs, i));
  }
  if (row_.updated_inputs != 0 && !device_) call.run.check_devices();  // a failed run must not go on to train
  if (Recorder* recorder = device_ ? Recorder::current() : nullptr) recorder->start_kernel(call.inputs);
  const VariableLocks locks(call.inputs, row_.updated_inputs);
  for (size_t i = 0; row_.updated_inputs != 0 && i < call.inputs.size(); ++i) {
    if (mask_has(row_.updated_inputs, i)) views[i] = view_of(object_as<Variable>(call.inputs[i]).writable(device_));
  }

  HostCall host_call{{views, static_cast<int32_t>(call.inputs.size()), static_cast<int32_t>(call.outputs.size()),
                      call.run.threads().thread_count(), 0, node_name_.c_str(), device_ ? device_->handle() : nullptr,
                      device_ ? call.run.run_on(*device_) : nullptr},
                     *this,
                     call,
                     views + call.inputs.size()};
  BoundaryStatus status;
  row_.compute(kernel_, &host_call, &status);
  status.throw_if_failed();
  call.declined = host_call.declined != 0;
  for (size_t i = 0; i < call.outputs.size() && !call.declined; ++i) {
    if (!call.outputs[i].has_value()) fail(Code::kInternal, "the kernel left output ", i, " unset");
  }
}

constexpr RnHost kHostServices = {
    .abi_version = RN_PLUGIN_ABI_VERSION,
    .allocate_output =
        [](RnCall* call, int32_t index, const int64_t* dims, int32_t rank, RnStatus* status) {
          return guarded(status, [&] { return HostCall::of(call).allocate_output(index, {dims, dims + rank}); });
        },
    .forward_input =
        [](RnCall* call, int32_t index, int32_t input, const int64_t* dims, int32_t rank, size_t byte_offset,
           RnStatus* status) {
          return guarded(status, [&] {
            HostCall& host = HostCall::of(call);
            return host.set_output(
                index, HostCall::alias(host.input(input), host.output_dtype(index), {dims, dims + rank}, byte_offset));
          });
        },
    .allocate_scratch =
        [](RnCall* call, size_t size, RnStatus* status) {
          HostCall& host = HostCall::of(call);
          return guarded(status, [&] { return host.scratch.emplace_back(host.allocate(size))->data(); });
        },
    .is_long_lived = [](RnCall* call, int32_t input) -> int32_t {
      return keeps_derived_forms(HostCall::of(call).call.inputs[input]);
    },
    .derive =
        [](RnCall* call, int32_t input, RnString key, size_t size, void (*fill)(void*, void*, RnStatus*), void* user,
           const RnUnpacker* inverse, RnStatus* status) {
          return guarded(status, [&] {
            return HostCall::of(call).derive(input, {key.data, key.size}, size, fill, user, inverse);
          });
        },
    .borrow = [](RnCall* call, int32_t input,
                 RnStatus* status) { return guarded(status, [&] { return HostCall::of(call).borrow(input); }); },
    .pin = [](RnCall* call, int32_t input) { HostCall::of(call).pin(input); },
    .parallel_for =
        [](RnCall* call, int64_t count, ThreadPool::Task task, void* user) {
          const HostCall& host = HostCall::of(call);
          host.call.run.parallel_for(count, task, user, host.is_interruptible());
        },
    .check_interruption =
        [](RnCall* call, RnStatus* status) {
          const HostCall& host = HostCall::of(call);
          if (host.is_interruptible()) guarded(status, [&] { host.call.run.check_interruption(); });
        },
};

}  // namespace

std::unique_ptr<Operation> make_kernel_operation(KernelRequest request) {
  return std::make_unique<KernelOperation>(request);
}

const RnHost& host_services() { return kHostServices; }

}  // namespace runnel
