#include "kernels/cpu/array/movement.h"

#include <cstring>

namespace runnel::cpu {

void output_view(KernelContext& context, int input, const View& view, const Dims& shape) {
  if (element_count(shape) == 0) {
    context.allocate_output(0, shape);
  } else if (view.is_contiguous()) {
    context.forward_input(0, input, shape, view.offset);
  } else {
    copy_view(context, context.input(input), view, context.allocate_output(0, shape), View::whole(view.sizes));
  }
}

MutableTensorView output_copy(KernelContext& context, int input) {
  const TensorView source = context.input(input);
  const MutableTensorView output = context.allocate_output(0, source.shape());
  const View all = View::whole({source.size()});
  if (output.raw() != source.raw()) copy_view(context, source, all, output, all);
  return output;
}

void fill_view(KernelContext& context, const void* value, const MutableTensorView& target, const View& to) {
  copy_view(context, target.dtype(), value, View::repeating(to.sizes), target.raw(), to);
}

MutableTensorView allocate_filled(KernelContext& context, int output, const Dims& shape, const void* value) {
  const MutableTensorView target = context.allocate_output(output, shape);
  fill_view(context, value, target, View::whole({target.size()}));
  return target;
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

const char* scalar_element(const TensorView& tensor, std::string_view role) { return &tensor.to_scalar<char>(role); }

void require_variable_dtype(const TensorView& variable, DType expected) {
  require(variable.dtype() == expected, "the variable has dtype ", variable.dtype(), ", but the op has ", expected);
}

}  // namespace runnel::cpu
