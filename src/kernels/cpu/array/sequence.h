// Arithmetic sequences, for Range and RaggedRange.
#pragma once

#include "numerics/scalar.h"

namespace runnel::cpu {

// The type in which a sequence of T is computed.
template <class T>
using SequenceNumber = std::conditional_t<std::is_integral_v<T>, int64_t, Wide<T>>;

// Each element is computed from its position, so errors do not pile up along the sequence.
template <class T>
void write_sequence(SequenceNumber<T> start, SequenceNumber<T> delta, int64_t count, T* target) {
  for (int64_t i = 0; i < count; ++i) {
    target[i] = static_cast<T>(canonical(add(start, multiply(static_cast<SequenceNumber<T>>(i), delta))));
  }
}

}  // namespace runnel::cpu
