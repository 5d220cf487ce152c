// Accelerators as the core sees them. A null Device* is the host.
#pragma once

#include <string>

#include "backend/device_abi.h"
#include "base/tensor.h"

namespace runnel {

// One per card, shared by all sessions and never destroyed. Thread-safe.
class Device {
 public:
  Device(const RnDeviceApi& api, int ordinal);

  int ordinal() const { return ordinal_; }
  const RnDeviceApi& api() const { return api_; }
  void* handle() const { return handle_; }

  BufferRef allocate(size_t size);
  void copy(void* target, const void* source, size_t size, RnCopyDirection direction) const;
  void synchronize() const;

 private:
  const RnDeviceApi& api_;
  int ordinal_;
  void* handle_ = nullptr;
};

// Uninitialised. Strings, resources and variants are always on the host.
Tensor allocate_tensor(DType dtype, Dims shape, Device* device);

// The elements in a fresh buffer on `device`.
Tensor copy_to(const Tensor& tensor, Device* device);

// `tensor` itself if it is there already. The copy of a constant or a variable is kept until that is written.
Tensor move_to(Tensor tensor, Device* device);

// Whether forms derived from this tensor may be kept in its buffer, and the key for one.
bool keeps_derived_forms(const Tensor& tensor);
std::string derived_form_key(const Tensor& tensor, std::string_view form);

// A host tensor that nothing else refers to, aligned to kBufferAlignment and marked as the caller's.
Tensor hand_over(Tensor tensor);

}  // namespace runnel
