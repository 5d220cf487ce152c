// Pooling written the plain way: windows as lists of flat indices, and gradients that scatter.
#pragma once

#include <string>
#include <vector>

#include "support/op_test.h"

namespace runnel::test {

// Every list covers all axes of the tensor, in the order of `format`.
struct PoolCase {
  Dims shape;
  Dims ksize;
  Dims strides;
  std::string padding = "VALID";
  std::string format = "NHWC";
  Dims explicit_paddings = {};

  Attrs attrs() const;
  std::string description() const;
  // "MaxPool", "Grad" gives MaxPoolGrad or MaxPool3DGrad.
  std::string op(const char* family, const char* order = "") const;

  static PoolCase random(Random& random, int spatial_rank);
};

// Sums are exact for small integers, so results on those can be compared bit for bit.
class ReferencePool {
 public:
  explicit ReferencePool(const PoolCase& pool);

  const Dims& output_shape() const { return output_shape_; }
  std::vector<double> winners(const Tensor& input) const;  // flat indices

  Tensor pick(const Tensor& input, const Tensor& picked) const;
  Tensor route(const Tensor& input, const Tensor& grad) const;
  Tensor average(const Tensor& input) const;
  Tensor spread(const Tensor& grad) const;

 private:
  Dims input_shape_;
  Dims output_shape_;
  std::vector<std::vector<int64_t>> windows_;
};

}  // namespace runnel::test
