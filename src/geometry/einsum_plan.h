// Einsum reads its operands where they stand: transposes, diagonals and broadcasts all become strides.
//
// The terms of a sum are ordered by the summed labels, outermost first, as they appear in the equation. Labels that
// only one operand has are summed out of it first, as a product with ones.
#pragma once

#include <optional>

#include "geometry/contraction.h"
#include "geometry/einsum.h"

namespace runnel {

struct EinsumPlan {
  enum class Work {
    kShare,    // the result is the input
    kMove,     // `loops.outer` goes through the input as `a`; with nothing to sum, the elements keep their bits
    kZeros,    // an input is empty
    kSum,      // `loops` is a product of real parts with a `b` that is the single number 1
    kProduct,  // `loops` is a product of the operands, or of their private sums
  };
  // As for kSum, into a dense tensor of `size` elements.
  struct PrivateSum {
    explicit PrivateSum(int64_t size) : size(size) {}

    int64_t size;
    Contraction loops;
  };

  EinsumPlan(const EinsumEquation& equation, std::span<const Dims> shapes, DType dtype);

  Dims shape;
  Work work;
  bool has_gaps;  // whether the loops fill only a diagonal of the result, which is zero elsewhere
  std::optional<PrivateSum> private_sums[2];
  Contraction loops;
};

}  // namespace runnel
