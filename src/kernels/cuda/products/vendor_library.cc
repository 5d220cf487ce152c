#include "kernels/cuda/products/vendor_library.h"

#include <dlfcn.h>

namespace runnel::cuda {

VendorLibrary::VendorLibrary(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (!handle_) handle_ = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  }
  is_usable_ = handle_ != nullptr;
}

VendorLibrary::Symbol VendorLibrary::find(const char* name) {
  void* address = handle_ ? dlsym(handle_, name) : nullptr;
  if (!address) is_usable_ = false;
  return {address};
}

void* allocate_workspace(KernelContext& context, int64_t size) {
  constexpr size_t kAlignment = 256;
  if (size == 0) return nullptr;
  size_t room = size + kAlignment;
  void* memory = context.scratch_bytes(static_cast<int64_t>(room));
  return std::align(kAlignment, size, memory, room);
}

}  // namespace runnel::cuda
