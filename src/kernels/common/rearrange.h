// What rearranging needs besides copies of views.
#pragma once

#include "kernels/common/movement.h"

namespace runnel {

std::string bad_sequence_length(int64_t length, int64_t steps);

namespace device {

void conjugate_in_place(KernelContext& context, const MutableTensorView& values);

// Reverses the start of each sequence of input 0. Input 1 has their lengths, whose values are not yet checked.
void reverse_sequences(KernelContext& context, int batch_axis, int time_axis, const MutableTensorView& output);

}  // namespace device

}  // namespace runnel
