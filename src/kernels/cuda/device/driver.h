// The few calls that CUDA's runtime lacks, or for which it would make a context.
#pragma once

#include <cuda.h>

namespace runnel::cuda {

struct Driver {
  CUresult (*create_context)(CUcontext*, unsigned flags, CUdevice);  // cuda.h names a later version from CUDA 13 on
  decltype(&cuCtxDestroy) destroy_context;
  decltype(&cuCtxGetCurrent) current_context;
  decltype(&cuCtxSetCurrent) set_current_context;
  decltype(&cuDeviceGet) device;
  decltype(&cuKernelGetAttribute) kernel_attribute;
  decltype(&cuTensorMapEncodeTiled) map_boxes;
  decltype(&cuTensorMapEncodeIm2col) map_windows;
  decltype(&cuGetErrorString) describe_error;
  decltype(&cuModuleLoadDataEx) load_module;
  decltype(&cuModuleGetFunction) module_function;
  decltype(&cuFuncGetAttribute) function_attribute;
  decltype(&cuFuncSetAttribute) set_function_attribute;
  decltype(&cuLaunchKernelEx) launch;
};

const Driver& driver();

}  // namespace runnel::cuda
