#include "kernels/cuda/device/driver.h"

#include <dlfcn.h>

#include "base/error.h"

namespace runnel::cuda {
namespace {

template <class Function>
void find(Function& function, const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  function = reinterpret_cast<Function>(library ? dlsym(library, name) : nullptr);
  if (!function) fail(Code::kUnavailable, "the NVIDIA driver lacks ", name);
}

}  // namespace

const Driver& driver() {
  static const Driver found = [] {
    Driver calls{};
    find(calls.create_context, "cuCtxCreate_v2");
    find(calls.destroy_context, "cuCtxDestroy_v2");
    find(calls.current_context, "cuCtxGetCurrent");
    find(calls.set_current_context, "cuCtxSetCurrent");
    find(calls.device, "cuDeviceGet");
    find(calls.kernel_attribute, "cuKernelGetAttribute");
    find(calls.map_boxes, "cuTensorMapEncodeTiled");
    find(calls.map_windows, "cuTensorMapEncodeIm2col");
    find(calls.describe_error, "cuGetErrorString");
    find(calls.load_module, "cuModuleLoadDataEx");
    find(calls.module_function, "cuModuleGetFunction");
    find(calls.function_attribute, "cuFuncGetAttribute");
    find(calls.set_function_attribute, "cuFuncSetAttribute");
    find(calls.launch, "cuLaunchKernelEx");
    return calls;
  }();
  return found;
}

}  // namespace runnel::cuda
