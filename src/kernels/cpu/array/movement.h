// Threaded copies of elements of any dtype, from which the array ops are built.
#pragma once

#include "backend/kernel_context.h"
#include "geometry/view.h"
#include "kernels/cpu/array/runs.h"

namespace runnel::cpu {

// A piece of a copy that stays in the first-level cache, and is worth handing to a thread.
inline constexpr int64_t kTileBytes = 16384;

// Roughly the cycles that copying one run takes.
constexpr int64_t copy_cost(int64_t bytes) { return 2 + bytes / 8; }

// The views have the same sizes, and the elements that `to` names are distinct.
void copy_view(KernelContext& context, DType dtype, const void* source, const View& from, void* target, const View& to);
inline void copy_view(KernelContext& context, const TensorView& source, const View& from,
                      const MutableTensorView& target, const View& to) {
  copy_view(context, source.dtype(), source.raw(), from, target.raw(), to);
}

// Makes output 0 the elements of a view of an input, in the given shape. It copies only if they are not neighbours.
void output_view(KernelContext& context, int input, const View& view, const Dims& shape);

// Makes output 0 a writable copy of an input, which costs nothing if the core lets it take over the input's buffer.
MutableTensorView output_copy(KernelContext& context, int input);

// `value` points to one element.
void fill_view(KernelContext& context, const void* value, const MutableTensorView& target, const View& to);
MutableTensorView allocate_filled(KernelContext& context, int output, const Dims& shape, const void* value);

// Fills `target` with runs of `length` elements; see RunCopier::gather.
void gather_rows(KernelContext& context, const void* source, const int64_t* rows, int64_t length,
                 const MutableTensorView& target, const void* filler = nullptr);

// `length` zeros in scratch memory.
const char* zero_run(KernelContext& context, DType dtype, int64_t length);

// The elements of an integer tensor of any width: its own, or a copy in scratch memory.
std::span<const int64_t> wide_ints(KernelContext& context, const TensorView& tensor);

// Makes an integer output of these values. Fails if one does not fit its dtype.
void output_ints(KernelContext& context, int output, const Dims& shape, const int64_t* values);

// The element that a one-element input holds.
const char* scalar_element(const TensorView& tensor, std::string_view role);

// Nothing else checks that a resource variable has the dtype that its op names.
void require_variable_dtype(const TensorView& variable, DType expected);

}  // namespace runnel::cpu
