#include "kernels/common/movement.h"
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/storage.cuh"
#include "kernels/cuda/products/operands.h"

namespace runnel::cuda {
namespace {

using HalfTypes = Types<Half, Bfloat16>;

template <class From, class To>
__global__ void convert(const From* source, To* target, int64_t size) {
  for (int64_t i = first_item(); i < size; i += item_step()) target[i] = to_storage<To>(from_storage(source[i]));
}

template <class T>
__global__ void spread(const T* b, int64_t size, bool conjugate_a, bool conjugate_b, T* planes) {
  for (int64_t i = first_item(); i < size; i += item_step()) {
    const T value = conjugate_b ? conjugate(b[i]) : b[i];
    planes[i] = value;
    planes[size + i] = conjugate_a ? T{value.im, -value.re} : T{-value.im, value.re};
  }
}

}  // namespace

const void* in_working_dtype(KernelContext& context, const Operand& operand, DType working) {
  if (operand.dtype == working) return operand.data;
  if (working_dtype(operand.dtype) != working) {
    fail(Code::kUnimplemented, "a product in ", working, " cannot take a factor of dtype ", operand.dtype);
  }
  float* floats = context.scratch<float>(operand.size);
  dispatch(HalfTypes{}, operand.dtype, [&]<class T>() {
    launch(context, convert<T, float>, grid_for(operand.size), static_cast<const T*>(operand.data), floats,
           operand.size);
  });
  return floats;
}

WorkingOutput::WorkingOutput(KernelContext& context, const MutableTensorView& output)
    : context_(context),
      output_(output),
      data_(dtype() == output.dtype() ? output.raw() : context.scratch<float>(output.size())) {}

Addresses WorkingOutput::addresses(const Operand& a, const Operand& b) const {
  return {dtype(), in_working_dtype(context_, a, dtype()), in_working_dtype(context_, b, dtype()), data_};
}

void WorkingOutput::fill_with_zeros() const {
  card_of(context_).fill_bytes(data_, 0, output_.size() * element_size(dtype()));
}

void WorkingOutput::commit() const {
  if (dtype() == output_.dtype()) return;
  dispatch(HalfTypes{}, output_.dtype(), [&]<class T>() {
    launch(context_, convert<float, T>, grid_for(output_.size()), static_cast<const float*>(data_), output_.data<T>(),
           output_.size());
  });
}

const void* spread_into_planes(KernelContext& context, DType dtype, const void* b, int64_t plane_size, bool conjugate_a,
                               bool conjugate_b) {
  void* planes = context.scratch_bytes(checked_multiply(2 * plane_size, element_size(dtype)));
  dispatch(ComplexTypes{}, dtype, [&]<class T>() {
    launch(context, spread<T>, grid_for(plane_size), static_cast<const T*>(b), plane_size, conjugate_a, conjugate_b,
           static_cast<T*>(planes));
  });
  return planes;
}

void rearrange(KernelContext& context, const Loops& loops, DType dtype, const void* source, void* target) {
  View from;
  View to;
  for (const Loop& loop : loops.in_result_order()) {
    from.sizes.push_back(loop.size);
    from.strides.push_back(loop.a);
    to.strides.push_back(loop.c);
  }
  to.sizes = from.sizes;
  device::copy_view(context, dtype, source, from, target, to);
}

}  // namespace runnel::cuda
