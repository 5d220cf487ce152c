#include "api/eager.h"
#include "api/tensor.h"

using namespace runnel;
using namespace runnel::api;

struct TFE_TensorDebugInfo {
  Dims shape;
};

namespace {

constexpr const char* kHostDevice = "/job:localhost/replica:0/task:0/device:CPU:0";

const TFE_TensorHandle& handle_of(const TFE_TensorHandle* handle) { return deref(handle, "the tensor handle"); }

}  // namespace

HandleRef runnel::api::share(TFE_TensorHandle* handle) {
  deref(handle, "the tensor handle").references.fetch_add(1, std::memory_order_relaxed);
  return HandleRef(handle);
}

HandleRef runnel::api::new_handle(const Engine& engine, Tensor value) {
  const std::string& device = engine.describe(value.device()).name;
  return HandleRef(new TFE_TensorHandle{std::move(value), device});
}

TFE_TensorHandle* TFE_NewTensorHandle(const TF_Tensor* t, TF_Status* status) {
  return guarded(status, [&] { return new TFE_TensorHandle{value_of(t), kHostDevice}; });
}

void TFE_DeleteTensorHandle(TFE_TensorHandle* h) {
  if (h && h->references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete h;
}

TFE_TensorHandle* TFE_TensorHandleCopySharingTensor(TFE_TensorHandle* h, TF_Status* status) {
  return guarded(status, [&] { return share(h).release(); });
}

TFE_TensorHandle* TFE_TensorHandleCopyToDevice(TFE_TensorHandle* h, TFE_Context* ctx, const char* device_name,
                                               TF_Status* status) {
  return guarded(status, [&] {
    Engine& engine = deref(ctx, "the context").engine;
    const int device = engine.find_device(text_of(device_name, "the device's name"));
    return new_handle(engine, engine.move_to_device(handle_of(h).value, device)).release();
  });
}

TF_Tensor* TFE_TensorHandleResolve(TFE_TensorHandle* h, TF_Status* status) {
  return guarded(status, [&] { return new_tensor(handle_of(h).value).release(); });
}

TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle* h) {
  return static_cast<TF_DataType>(h ? h->value.dtype() : DType::kInvalid);
}

int TFE_TensorHandleNumDims(TFE_TensorHandle* h, TF_Status* status) {
  return guarded(status, -1, [&] { return handle_of(h).value.rank(); });
}

int64_t TFE_TensorHandleDim(TFE_TensorHandle* h, int dim_index, TF_Status* status) {
  return guarded(status, -1, [&] {
    const Dims& shape = handle_of(h).value.shape();
    require(dim_index >= 0 && dim_index < shape.size(), "the shape ", shape, " has no dimension ", dim_index);
    return shape[dim_index];
  });
}

int64_t TFE_TensorHandleNumElements(TFE_TensorHandle* h, TF_Status* status) {
  return guarded(status, -1, [&] { return handle_of(h).value.size(); });
}

const char* TFE_TensorHandleDeviceName(TFE_TensorHandle* h, TF_Status* status) {
  return guarded(status, [&] { return handle_of(h).device.c_str(); });
}

const char* TFE_TensorHandleBackingDeviceName(TFE_TensorHandle* h, TF_Status* status) {
  return TFE_TensorHandleDeviceName(h, status);
}

TFE_TensorDebugInfo* TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle* h, TF_Status* status) {
  return guarded(status, [&] { return new TFE_TensorDebugInfo{handle_of(h).value.shape()}; });
}

void TFE_DeleteTensorDebugInfo(TFE_TensorDebugInfo* debug_info) { delete debug_info; }

int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo* debug_info) {
  return debug_info ? debug_info->shape.size() : -1;
}

int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo* debug_info, int dim_index) {
  return dim_index >= 0 && dim_index < TFE_TensorDebugInfoOnDeviceNumDims(debug_info) ? debug_info->shape[dim_index]
                                                                                      : -1;
}
