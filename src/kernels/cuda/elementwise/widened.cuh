// Lets one kernel serve float, half and bfloat16, by looking at the dtype only where it loads and stores.
#pragma once

#include "base/dtype.h"
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/storage.cuh"

namespace runnel::cuda {

// Calls `body` with a value of the type that `dtype` names, whose wide type is V.
template <class V, class Body>
__device__ __forceinline__ void with_stored_type(DType dtype, Body body) {
  if constexpr (std::is_same_v<V, float>) {
    if (dtype != DType::kFloat) return dtype == DType::kHalf ? body(Half{}) : body(Bfloat16{});
  }
  body(V{});
}

template <class V>
__device__ __forceinline__ V load_widened(DType dtype, const void* data, int64_t index) {
  V value;
  with_stored_type<V>(dtype, [&]<class T>(T /*type*/) { value = from_storage(static_cast<const T*>(data)[index]); });
  return value;
}

}  // namespace runnel::cuda
