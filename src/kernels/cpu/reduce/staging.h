// Lets a kernel that is written for float and double serve the other real dtypes, with one rounding at the end.
#pragma once

#include <cstring>

#include "backend/kernel_context.h"

namespace runnel::cpu {

template <class From, class To>
RUNNEL_INLINE To plain_cast(From value) {
  return static_cast<To>(value);
}

// Fixed steps through a local array let the compiler vectorise without proving that the pointers differ.
template <class From, class To, To (*kConvert)(From) = plain_cast<From, To>>
void convert_each(const void* input, int64_t count, void* output) {
  constexpr int kStep = 16;
  const From* from = static_cast<const From*>(input);
  To* to = static_cast<To*>(output);
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep) {
    To converted[kStep];
    for (int j = 0; j < kStep; ++j) converted[j] = kConvert(from[i + j]);
    std::memcpy(to + i, converted, sizeof converted);
  }
  for (; i < count; ++i) to[i] = kConvert(from[i]);
}

// A conversion for the float norms, vectorised for the active target.
void square_floats(const void* input, int64_t count, void* output);

// Elements [first, first + count) of a tensor of any real dtype.
void load_floats(const TensorView& input, int64_t first, int64_t count, float* output);

// The input's own elements if it is of T; otherwise T is float, and they are converted into scratch memory.
template <class T>
const T* staged_input(KernelContext& context, const TensorView& input) {
  if constexpr (std::is_same_v<T, float>) {
    if (input.dtype() != DType::kFloat) {
      float* floats = context.scratch<float>(input.size());
      context.parallel_for(input.size(), 2, [&](int64_t first, int64_t last) {
        load_floats(input, first, last - first, floats + first);
      });
      return floats;
    }
  }
  return input.data<T>();
}

void store_floats(KernelContext& context, const float* floats, const MutableTensorView& output);

// An output that is computed as T. If T is float, the output may be of any floating dtype.
template <class T>
class StagedOutput {
 public:
  StagedOutput(KernelContext& context, int index, const Dims& shape)
      : context_(context), output_(context.allocate_output(index, shape)), data_(output_.data<T>()) {
    if (std::is_same_v<T, float> && output_.dtype() != DType::kFloat) data_ = context.scratch<T>(output_.size());
  }

  T* data() const { return data_; }
  int64_t size() const { return output_.size(); }
  // Call it once the values are written.
  void commit() const {
    if constexpr (std::is_same_v<T, float>) {
      if (output_.dtype() != DType::kFloat) store_floats(context_, data_, output_);
    }
  }

 private:
  KernelContext& context_;
  MutableTensorView output_;
  T* data_;
};

}  // namespace runnel::cpu
