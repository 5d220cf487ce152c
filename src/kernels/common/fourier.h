// Fourier transforms of many lines. Lengths are positive, and inverses divide by them.
#pragma once

#include "backend/kernel_context.h"
#include "geometry/reduction.h"

namespace runnel {

enum class FourierDirection { kForward, kInverse };

namespace device {

// Each plug-in instantiates it for float and double.
template <class Real>
struct Fourier {
  // Along the middle axis. `output` may be `input`.
  static void complex(KernelContext& context, FourierDirection direction, const Complex<Real>* input, AxisSplit split,
                      Complex<Real>* output);

  // [rows, length] to [rows, length / 2 + 1].
  static void real_forward(KernelContext& context, const Real* input, int64_t rows, int64_t length,
                           Complex<Real>* output);
  // The reverse. It ignores the imaginary parts that a real signal's spectrum cannot have.
  static void real_inverse(KernelContext& context, const Complex<Real>* input, int64_t rows, int64_t length,
                           Real* output);
};

}  // namespace device
}  // namespace runnel
