// Copies of elements of any dtype, from which the array ops are built on every device.
//
// The kernels in this directory check their inputs, work out shapes, forward what need not move, and allocate their
// outputs. What touches the elements is declared in these headers, in namespace `device`, and defined by each plug-in.
#pragma once

#include "backend/kernel_context.h"
#include "geometry/view.h"

namespace runnel {

// Stands for zero, false or the empty string where one element is asked for.
inline constexpr const char* kZeros = nullptr;

// Between a whole tensor and its pieces, blocks or diagonals.
enum class MoveKind { kJoin, kSplit };

namespace device {

DTypeSet movable_types();

// The views have the same sizes, and the elements that `to` names are distinct.
void copy_view(KernelContext& context, DType dtype, const void* source, const View& from, void* target, const View& to);
// The same into a variable, which must stay as it is if the run has already failed.
void assign_view(KernelContext& context, const TensorView& source, const View& from, const MutableTensorView& variable,
                 const View& to);
// `value` is kZeros, or points to one element.
void fill(KernelContext& context, const void* value, const MutableTensorView& target);

}  // namespace device

inline void copy_view(KernelContext& context, const TensorView& source, const View& from,
                      const MutableTensorView& target, const View& to) {
  device::copy_view(context, source.dtype(), source.raw(), from, target.raw(), to);
}

// Makes output 0 the elements of a view of an input, in the given shape. It copies only if they are not neighbours.
void output_view(KernelContext& context, int input, const View& view, const Dims& shape);

// Makes output 0 a writable copy of an input, which costs nothing if the core lets it take over the input's buffer.
MutableTensorView output_copy(KernelContext& context, int input);

MutableTensorView allocate_filled(KernelContext& context, int output, const Dims& shape, const void* value);

// The address of the element that a one-element input holds, on whichever device.
const char* scalar_element(const TensorView& tensor, std::string_view role);

// Nothing else checks that a resource variable has the dtype that its op names.
void require_variable_dtype(const TensorView& variable, DType expected);

}  // namespace runnel
