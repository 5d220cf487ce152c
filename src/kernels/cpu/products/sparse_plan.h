// Float products with a factor that is largely zeros, as activations are after a ReLU, and their gradients too. The
// other elements are listed, and each sum adds only their terms, in the usual order.
//
// That gives the bits of the whole sum. A zero times a finite number changes no sum but -0, which it may turn into +0,
// and the two zeros act alike in the addition of anything else. So it is enough that the dense factor is finite, and
// that no sum ends as -0, which takes an underflow. Otherwise the product is left to the tiles.
#pragma once

#include "backend/kernel_context.h"
#include "kernels/cpu/products/sparse_loops.h"
#include "kernels/cpu/products/strip.h"

namespace runnel::cpu {

// The share of the elements that are not zero, from a sample.
double density_of(const float* values, int64_t count);

// Scratch memory for a list for each block of terms of each pixel.
class BlockLists {
 public:
  BlockLists() = default;
  BlockLists(KernelContext& context, int64_t blocks, int64_t pixels, int64_t block_terms);

  NonZeros of(int64_t block) const {
    const int64_t start = block * pixels_ * all_.block_terms;
    return {all_.block_terms, all_.spans + block * pixels_, all_.values + start, all_.offsets + start};
  }

 private:
  int64_t pixels_ = 0;
  NonZeros all_{};
};

// The rows of sums come from the sparse factor, and their columns from the dense one.
struct SparsePlan {
  static constexpr int64_t kMaxRows = 256;  // of one task
  static constexpr int64_t kLongestBlock = 128;
  static constexpr int64_t kMaxElements = int64_t{16} << 20;  // of the sparse factor; its lists take half as much again

  SparsePlan(int64_t row_count, int64_t column_count, int64_t term_count);

  // Columns must come in multiples of this.
  int64_t column_unit() const { return kSingleRowVectors / 2 * kernels.lanes; }
  int64_t group_count() const;
  // `extra_cycles` go in preparing each term of each row.
  bool is_worthwhile(double density, double extra_cycles) const;
  // Into how many strips to cut the rows, so that the tasks share out evenly.
  int64_t strip_count(int64_t tasks_per_strip, int64_t threads) const;

  SparseLoops loops;
  StripKernels<float> kernels;
  int64_t rows;
  int64_t columns;
  int64_t terms;
  int64_t group_width;  // the columns of one task
  int64_t block_terms;  // as many as leave a group's part of the dense factor in the L1 cache
};

}  // namespace runnel::cpu
