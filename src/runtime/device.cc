#include "runtime/device.h"

#include "backend/status.h"

namespace runnel {
namespace {

class DeviceBuffer final : public Buffer {
 public:
  DeviceBuffer(Device& device, size_t size) : Buffer(allocate_on(device, size), size, Origin::kOwned, &device) {}
  ~DeviceBuffer() override { device()->api().deallocate(device()->handle(), data()); }

 private:
  static void* allocate_on(Device& device, size_t size) {
    BoundaryStatus status;
    void* memory = device.api().allocate(device.handle(), size > 0 ? size : 1, &status);
    status.throw_if_failed();
    return memory;
  }
};

}  // namespace

Device::Device(const RnDeviceApi& api, int ordinal) : api_(api), ordinal_(ordinal) {
  BoundaryStatus status;
  handle_ = api.open(ordinal, &status);
  status.throw_if_failed();
}

BufferRef Device::allocate(size_t size) { return BufferRef(new DeviceBuffer(*this, size)); }

void Device::copy(void* target, const void* source, size_t size, RnCopyDirection direction) const {
  if (size == 0) return;
  BoundaryStatus status;
  api_.copy(handle_, target, source, size, direction, &status);
  status.throw_if_failed();
}

void Device::synchronize() const {
  BoundaryStatus status;
  api_.synchronize(handle_, &status);
  status.throw_if_failed();
}

Tensor allocate_tensor(DType dtype, Dims shape, Device* device) {
  if (!device || !is_plain(dtype)) return {dtype, std::move(shape)};
  BufferRef buffer =
      device->allocate(checked_multiply(element_count(shape), static_cast<int64_t>(element_size(dtype))));
  return {dtype, std::move(shape), std::move(buffer)};
}

Tensor copy_to(const Tensor& tensor, Device* device) {
  Device* source = tensor.device();
  if (!source && (!device || !is_plain(tensor.dtype()))) return tensor.clone();
  if (source && device && source != device) return copy_to(copy_to(tensor, nullptr), device);
  Tensor copy = allocate_tensor(tensor.dtype(), tensor.shape(), device);
  const RnCopyDirection direction = !source ? RN_COPY_TO_DEVICE : device ? RN_COPY_ON_DEVICE : RN_COPY_TO_HOST;
  (source ? source : device)->copy(copy.raw(), tensor.raw(), tensor.byte_size(), direction);
  return copy;
}

Tensor move_to(Tensor tensor, Device* device) {
  if (tensor.device() == device || !is_plain(tensor.dtype())) return tensor;
  if (!keeps_derived_forms(tensor)) return copy_to(tensor, device);
  const std::string key = derived_form_key(tensor, cat("copy on ", device ? device->ordinal() : -1));
  BufferRef copy = tensor.buffer()->find_derived(key);
  if (!copy) {
    copy = tensor.buffer()->keep_derived(key, copy_to(tensor, device).buffer());
    copy->mark_long_lived();
  }
  return {tensor.dtype(), tensor.shape(), std::move(copy)};
}

bool keeps_derived_forms(const Tensor& tensor) {
  return tensor.buffer()->is_long_lived() && tensor.buffer()->origin() != Buffer::Origin::kCaller;
}

std::string derived_form_key(const Tensor& tensor, std::string_view form) {
  const auto bytes_of = [](const auto* first, size_t count) {
    return std::string_view(reinterpret_cast<const char*>(first), count * sizeof *first);
  };
  const int64_t position[] = {tensor.data<char>() - static_cast<char*>(tensor.buffer()->data()),
                              static_cast<int64_t>(tensor.dtype()), tensor.rank()};
  return cat(bytes_of(position, std::size(position)), bytes_of(tensor.shape().data(), tensor.rank()), form);
}

Tensor hand_over(Tensor tensor) {
  // A small view would keep its whole buffer alive.
  const bool fills_buffer = tensor.raw() == tensor.buffer()->data() && tensor.byte_size() == tensor.buffer()->size();
  if (tensor.device() || !tensor.is_exclusive() || !fills_buffer) tensor = copy_to(tensor, nullptr);
  tensor.buffer()->drop_derived();
  tensor.buffer()->hand_to_caller();
  return tensor;
}

}  // namespace runnel
