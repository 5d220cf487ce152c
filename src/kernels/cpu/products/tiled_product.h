// Computes a real contraction as cache blocks and strips. No choice here changes the order of any sum.
#pragma once

#include "kernels/cpu/products/contraction.h"

namespace runnel::cpu {

// The outer axes by role: rows move in `a` alone, columns in `b` alone, and the batch in both.
struct ProductLoops {
  Axes batch;
  Axes rows;
  Axes columns;
  Axes inner;
  bool lanewise = false;  // the columns move in `a` too, by one element
};

// For float and double.
template <class T>
void multiply_in_tiles(KernelContext& context, const ProductLoops& loops, const Factor& a, const Factor& b, T* c,
                       const Epilogue* epilogue);

}  // namespace runnel::cpu
