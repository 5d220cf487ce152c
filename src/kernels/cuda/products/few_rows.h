// A few rows times a matrix of floats, as in generating text. Such a product is as slow as one chain of additions, so
// its kernel does little else than feed the chains.
#pragma once

#include "kernels/cuda/products/epilogue.h"
#include "kernels/cuda/products/operands.h"

namespace runnel::cuda {

// `at` includes the product's start. False, with nothing done, if it is of another kind or the tiles are faster.
bool multiply_if_few_rows(const KernelContext& context, const Product& product, const Matrices& matrices,
                          const Addresses& at, const Epilogue& epilogue);

}  // namespace runnel::cuda
