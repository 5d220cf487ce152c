// The tensors of an element-wise op.
#pragma once

#include "geometry/elementwise.h"
#include "kernels/cuda/device/errors.h"
#include "kernels/cuda/elementwise/map_layout.h"

namespace runnel::cuda {

// For an output that is not a variable, which may be computed whatever went before.
inline constexpr RunGuard kUnguarded{nullptr};

// A kernel's first inputs, checked against a form, and reshaped so that plain broadcasting lines them up.
class AlignedOperands {
 public:
  AlignedOperands(const KernelContext& context, OperandForm form);
  AlignedOperands(const AlignedOperands&) = delete;
  AlignedOperands& operator=(const AlignedOperands&) = delete;

  TensorView operator[](int index) const { return TensorView(&tensors_[index]); }
  std::span<const Dims> shapes() const { return {shapes_, count_}; }
  const Dims& result_shape() const { return result_shape_; }

 private:
  size_t count_;
  Dims shapes_[kMaxOperands];
  RnTensor tensors_[kMaxOperands] = {};
  Dims result_shape_;
};

}  // namespace runnel::cuda
