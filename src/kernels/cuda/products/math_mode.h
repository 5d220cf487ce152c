// RUNNEL_CUDA_MATH: who computes products and convolutions on a card.
#pragma once

namespace runnel::cuda {

enum class MathMode {
  kVendor,    // the fastest way that repeats exactly on one kind of card, in full precision
  kTf32,      // the same, but the libraries may round float factors to TF32
  kPortable,  // our own kernels, in the CPU's order
};

// Fails with INVALID_ARGUMENT if the variable has any other value.
MathMode math_mode_from_environment();

}  // namespace runnel::cuda
