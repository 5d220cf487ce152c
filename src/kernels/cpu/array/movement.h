// What the CPU adds to the copies of kernels/common/movement.h.
#pragma once

#include "kernels/common/movement.h"
#include "kernels/cpu/array/runs.h"

namespace runnel::cpu {

// A piece of a copy that stays in the first-level cache, and is worth handing to a thread.
inline constexpr int64_t kTileBytes = 16384;

// Roughly the cycles that copying one run takes.
constexpr int64_t copy_cost(int64_t bytes) { return 2 + bytes / 8; }

// `value` is kZeros, or points to one element.
void fill_view(KernelContext& context, const void* value, const MutableTensorView& target, const View& to);

// Fills `target` with runs of `length` elements; see RunCopier::gather.
void gather_rows(KernelContext& context, const void* source, const int64_t* rows, int64_t length,
                 const MutableTensorView& target, const void* filler = nullptr);

// `length` zeros in scratch memory.
const char* zero_run(KernelContext& context, DType dtype, int64_t length);

// The elements of an integer tensor of any width: its own, or a copy in scratch memory.
std::span<const int64_t> wide_ints(KernelContext& context, const TensorView& tensor);

// Makes an integer output of these values. Fails if one does not fit its dtype.
void output_ints(KernelContext& context, int output, const Dims& shape, const int64_t* values);

}  // namespace runnel::cpu
