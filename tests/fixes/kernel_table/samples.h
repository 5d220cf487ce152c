// Small inputs for any op.
#pragma once

#include <string>
#include <vector>

#include "base/attrs.h"
#include "support/tensors.h"

namespace runnel {
struct OpDef;
}

namespace runnel::test {

// A tensor of any dtype, with one value throughout.
struct Sample {
  Dims shape;
  double value = 1;
  std::string text = "1";

  Tensor as(DType dtype) const;
};

// Attributes for the ops that accept few of the values that their schemas allow.
Attrs hinted_attrs(std::string_view op, DType dtype);

// Inputs that probably suit the op, or none.
std::vector<Sample> likely_samples(const OpDef& def);

std::vector<Sample> random_samples(Random& random, size_t count);

}  // namespace runnel::test
