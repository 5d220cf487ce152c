// Launches the tiled kernel.
#pragma once

#include "kernels/cuda/products/epilogue.h"
#include "kernels/cuda/products/plain.h"
#include "kernels/cuda/products/tile_shapes.h"

namespace runnel::cuda {

bool fits_tiles(const Product& product, const Matrices& matrices);

// `tile` indexes kFloatTiles, and is ignored for double. `at` includes the product's start. Returns whether the
// kernel could also apply the epilogue.
bool multiply_in_tiles(KernelContext& context, const Product& product, const Matrices& matrices, const Addresses& at,
                       int tile, const ChainCut& cut, const Epilogue& epilogue);

}  // namespace runnel::cuda
