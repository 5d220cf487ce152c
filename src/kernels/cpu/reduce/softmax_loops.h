// The vectorised steps of softmax and the cross-entropies. Each may run in place.
#pragma once

#include <cstdint>

namespace runnel::cpu {

template <class Real>
struct SoftmaxLoops {
  // Each row has its own operand.
  using RowLoop = void (*)(const Real* input, const Real* operands, int64_t rows, int64_t length, Real* output);

  RowLoop subtract_from_rows;
  RowLoop multiply_rows;
  void (*exp)(const Real* input, int64_t count, Real* output);
};

// For float and double.
template <class Real>
SoftmaxLoops<Real> softmax_loops();

}  // namespace runnel::cpu
