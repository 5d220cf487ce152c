#include "kernels/cpu/array/movement.h"

#include <cstring>

namespace runnel {

DTypeSet device::movable_types() { return kDataTypes; }

void device::assign_view(KernelContext& context, const TensorView& source, const View& from,
                         const MutableTensorView& variable, const View& to) {
  runnel::copy_view(context, source, from, variable, to);
}

void device::fill(KernelContext& context, const void* value, const MutableTensorView& target) {
  cpu::fill_view(context, value, target, View::whole({target.size()}));
}

}  // namespace runnel

namespace runnel::cpu {

void fill_view(KernelContext& context, const void* value, const MutableTensorView& target, const View& to) {
  device::copy_view(context, target.dtype(), value ? value : kZeroElement, View::repeating(to.sizes), target.raw(), to);
}

void gather_rows(KernelContext& context, const void* source, const int64_t* rows, int64_t length,
                 const MutableTensorView& target, const void* filler) {
  if (target.size() == 0) return;
  const RunCopier run(target.dtype(), length);
  context.parallel_for(target.size() / length, copy_cost(run.bytes()), [&](int64_t first, int64_t last) {
    run.gather(last - first, rows + first, static_cast<const char*>(source), static_cast<const char*>(filler),
               target.data<char>() + first * run.bytes());
  });
}

const char* zero_run(KernelContext& context, DType dtype, int64_t length) {
  const int64_t bytes = checked_multiply(length, static_cast<int64_t>(element_size(dtype)));
  return static_cast<const char*>(std::memset(context.scratch_bytes(bytes), 0, bytes));
}

std::span<const int64_t> wide_ints(KernelContext& context, const TensorView& tensor) {
  if (tensor.dtype() == DType::kInt64) return tensor.values<int64_t>();
  const std::span<int64_t> wide(context.scratch<int64_t>(tensor.size()), tensor.size());
  dispatch(Types<int32_t, int16_t, int8_t, uint8_t>{}, tensor.dtype(), [&]<class T>() {
    const T* values = tensor.data<T>();
    for (size_t i = 0; i < wide.size(); ++i) wide[i] = values[i];
  });
  return wide;
}

void output_ints(KernelContext& context, int output, const Dims& shape, const int64_t* values) {
  const MutableTensorView target = context.allocate_output(output, shape);
  dispatch(Types<int32_t, int64_t, int16_t>{}, target.dtype(), [&]<class T>() {
    for (T& element : target.values<T>()) {
      element = static_cast<T>(*values);
      require(element == *values, *values, " does not fit in ", kDTypeOf<T>);
      ++values;
    }
  });
}

}  // namespace runnel::cpu
