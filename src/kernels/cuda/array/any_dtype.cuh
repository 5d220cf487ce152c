// Reading and writing elements whose dtype is known only at run time. All threads take one branch, which costs little
// beside a memory access and saves compiling a kernel for each dtype.
#pragma once

#include "backend/kernel_context.h"
#include "numerics/scalar.h"

namespace runnel::cuda {

template <class TypeList>
class AnyInput;

template <class... Ts>
class AnyInput<Types<Ts...>> {
 public:
  AnyInput(const void* data, DType dtype) : data_(data), dtype_(dtype) {
    if (!Types<Ts...>::kSet.contains(dtype)) fail_unsupported_dtype(dtype, Types<Ts...>::kSet);
  }
  explicit AnyInput(const TensorView& tensor) : AnyInput(tensor.raw(), tensor.dtype()) {}

  template <class Result, class Convert>
  __device__ __forceinline__ Result read(int64_t i, Convert convert) const {
    Result result{};
    static_cast<void>(((dtype_ == kDTypeOf<Ts> && (result = convert(static_cast<const Ts*>(data_)[i]), true)) || ...));
    return result;
  }
  template <class Result>
  __device__ __forceinline__ Result as(int64_t i) const {
    return read<Result>(i, [](auto element) { return static_cast<Result>(widen(element)); });
  }

 private:
  const void* data_;
  DType dtype_;
};

template <class TypeList>
class AnyOutput;

template <class... Ts>
class AnyOutput<Types<Ts...>> {
 public:
  AnyOutput(void* data, DType dtype) : data_(data), dtype_(dtype) {
    if (!Types<Ts...>::kSet.contains(dtype)) fail_unsupported_dtype(dtype, Types<Ts...>::kSet);
  }
  explicit AnyOutput(const MutableTensorView& tensor) : AnyOutput(tensor.raw(), tensor.dtype()) {}

  // Stores a computed value, with one rounding and one NaN.
  template <class Value>
  __device__ __forceinline__ void write(int64_t i, Value value) const {
    static_cast<void>(
        ((dtype_ == kDTypeOf<Ts> && (static_cast<Ts*>(data_)[i] = narrow<Ts>(static_cast<Wide<Ts>>(value)), true)) ||
         ...));
  }

 private:
  void* data_;
  DType dtype_;
};

}  // namespace runnel::cuda
