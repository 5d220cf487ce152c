// The one product behind MatMul, Einsum, the convolutions and the recurrent cells:
//
//   c[outer] = sum over inner of a[outer, inner] * b[outer, inner]
//
// The order of summation is part of the same-bits contract:
// - A sum starts from +0 and takes its terms by ascending inner index, each with one fused multiply-add.
// - A sum of more than kChainLength terms is cut into chains of that length. Each starts from +0, and the chains'
//   results are then added in ascending order, starting from the first.
// - A complex term is two real ones, in the order of `mul_add`, and counts as two towards the length of a chain.
// - Half types are computed in float and rounded once; integers wrap around.
// convolve.h and einsum.cc say what the inner index of their ops is.
#pragma once

#include "backend/kernel_context.h"
#include "kernels/cpu/products/axes.h"

namespace runnel::cpu {

class PaddedImage;
struct Epilogue;

inline constexpr int64_t kChainLength = 8192;

// A stride of 0 broadcasts a factor. Only the inner axes of a real factor `a` may have negative strides.
struct Contraction {
  Axes outer;
  Axes inner;
};

struct Factor {
  const void* data = nullptr;
  int input = -1;  // the kernel input that `data` points into, if any: packed forms of weights are kept with it
  bool conjugate = false;
  const PaddedImage* padded = nullptr;  // for `a` alone, in place of `data`
};

// `dtype` is one that `working_dtype` returns. An epilogue needs float, and a result that fills a dense tensor.
void contract(KernelContext& context, DType dtype, const Contraction& contraction, const Factor& a, const Factor& b,
              void* c, const Epilogue* epilogue = nullptr);

// Adds the loops of a product of dense matrices.
void add_matrix_axes(Contraction& contraction, int64_t rows, int64_t columns, int64_t inner, bool transpose_a = false,
                     bool transpose_b = false);

}  // namespace runnel::cpu
