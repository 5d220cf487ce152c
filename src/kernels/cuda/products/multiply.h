// Products by our own kernels, in float or double.
#pragma once

#include "kernels/cuda/products/epilogue.h"
#include "kernels/cuda/products/math_mode.h"
#include "kernels/cuda/products/operands.h"

namespace runnel::cuda {

// How a product is shared among blocks. Only the length of the chains changes any result.
struct Schedule {
  static constexpr int kPlain = -1;

  int tile;  // an index of kFloatTiles, or kPlain
  int64_t chain_length;
};

// The fastest by a model of the card. Except in portable mode, shorter chains may give a small result more blocks.
Schedule choose_schedule(const Product& product, DType dtype, MathMode mode, int multiprocessors);

// If no loop moves in `b`, it may be null, which stands for 1. An epilogue needs a dense result.
void multiply(KernelContext& context, const Schedule& schedule, const Product& product, const Addresses& tensors,
              const Epilogue& epilogue = {});
void multiply(KernelContext& context, MathMode mode, const Product& product, const Addresses& tensors,
              const Epilogue& epilogue = {});

}  // namespace runnel::cuda
