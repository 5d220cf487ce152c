// Arithmetic sequences and one-hot tensors.
#pragma once

#include "kernels/common/movement.h"
#include "numerics/scalar.h"

namespace runnel {

using SequenceTypes = Join<FloatTypes, SignedTypes, Types<uint16_t, uint32_t>>;

// The type in which a sequence of T is computed.
template <class T>
using SequenceNumber = std::conditional_t<std::is_integral_v<T>, int64_t, Wide<T>>;

// Each element is computed from its position, so errors do not pile up along the sequence.
template <class T>
struct Sequence {
  RUNNEL_INLINE T operator[](int64_t i) const {
    if (last >= 0 && (i == 0 || i == last)) return static_cast<T>(canonical(i == 0 ? start : stop));
    return static_cast<T>(canonical(add(start, multiply(static_cast<SequenceNumber<T>>(i), delta))));
  }

  SequenceNumber<T> start;
  SequenceNumber<T> delta;
  // If there is a last position, the ends are exactly `start` and `stop`.
  int64_t last = -1;
  SequenceNumber<T> stop = 0;
};

namespace device {

// `sequence` is a Sequence of the output's dtype, on the host.
void write_sequence(KernelContext& context, const void* sequence, const MutableTensorView& output);

// Sees the output as [outer, depth, inner] and the indices as [outer, inner], and copies the element `on` to where each
// index in [0, depth) points.
void mark_indices(KernelContext& context, const TensorView& indices, int64_t depth, int64_t inner, const char* on,
                  const MutableTensorView& output);

}  // namespace device

}  // namespace runnel
