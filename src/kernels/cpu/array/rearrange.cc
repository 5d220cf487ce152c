#include "kernels/common/rearrange.h"

#include "kernels/cpu/array/movement.h"
#include "numerics/scalar.h"

namespace runnel::device {

using namespace cpu;

void conjugate_in_place(KernelContext& context, const MutableTensorView& values) {
  dispatch(ComplexTypes{}, values.dtype(), [&]<class T>() {
    context.parallel_for(values.size(), 2, [elements = values.data<T>()](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) elements[i] = canonical(conjugate(elements[i]));
    });
  });
}

void reverse_sequences(KernelContext& context, int batch_axis, int time_axis, const MutableTensorView& output) {
  const TensorView input = context.input(0);
  const auto lengths = wide_ints(context, context.input(1));
  const int64_t steps = input.dim(time_axis);
  for (const int64_t length : lengths) {
    if (length < 0 || length > steps) fail(Code::kInvalidArgument, bad_sequence_length(length, steps));
  }
  const View whole = View::whole(input.shape());
  if (input.size() == 0) return;
  const int64_t cost = copy_cost(static_cast<int64_t>(input.byte_size() / lengths.size()));
  context.parallel_for(input.dim(batch_axis), cost, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const View head = View(whole).narrow(batch_axis, i, 1).narrow(time_axis, 0, lengths[i]);
      const View tail = View(whole).narrow(batch_axis, i, 1).narrow(time_axis, lengths[i], steps - lengths[i]);
      runnel::copy_view(context, input, View(head).reverse(time_axis), output, head);
      runnel::copy_view(context, input, tail, output, tail);
    }
  });
}

}  // namespace runnel::device
