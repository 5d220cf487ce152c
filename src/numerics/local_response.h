// Local response normalisation across channels. A window is summed afresh for each channel, in ascending order.
#pragma once

#include "base/attrs.h"
#include "base/error.h"
#include "numerics/functions.h"

namespace runnel::numerics {

// `x` and `shares` point to the `depth` channels of one pixel.
class LocalResponse {
 public:
  explicit LocalResponse(const Attrs& attrs)
      : radius_(attrs.get_int("depth_radius")),
        bias_(attrs.get_float("bias")),
        alpha_(attrs.get_float("alpha")),
        beta_(attrs.get_float("beta")) {
    require(radius_ >= 0, "depth_radius must not be negative, but is ", radius_);
  }

  template <class T>
  RUNNEL_INLINE float norm(const T* x, int64_t channel, int64_t depth) const {
    return bias_ + alpha_ * window_sum(channel, depth, [&](int64_t i) { return widen(x[i]) * widen(x[i]); });
  }

  // norm ^ -beta. Nearly every model has one of the first two exponents, and square roots are much the faster.
  RUNNEL_FUNCTION float multiplier(float norm) const {
    if (beta_ == 0.5F) return 1 / sqrt(norm);
    if (beta_ == 0.75F) return 1 / (sqrt(norm) * sqrt(sqrt(norm)));
    return pow(norm, -beta_);
  }

  // An element's gradient has two parts: its `own`, and its neighbours' shares.
  struct GradientParts {
    float own;
    float share;
  };
  RUNNEL_INLINE GradientParts gradient_parts(float gradient, float y, float norm) const {
    return {gradient * multiplier(norm), gradient * y / norm};
  }
  RUNNEL_INLINE float gradient(float own, float x, const float* shares, int64_t channel, int64_t depth) const {
    return own - 2 * alpha_ * beta_ * x * window_sum(channel, depth, [&](int64_t i) { return shares[i]; });
  }

  template <class Context>
  static Dims gradient_shape(const Context& context) {
    Dims shape = context.input(0).require_rank(4, "input_grads").shape();
    require(context.input(1).shape() == shape && context.input(2).shape() == shape,
            "input_grads, input_image and output_image must have the same shape");
    return shape;
  }

 private:
  template <class Term>
  RUNNEL_INLINE float window_sum(int64_t centre, int64_t depth, Term term) const {
    const int64_t reach = runnel::minimum(radius_, depth);
    const int64_t end = runnel::minimum(centre + reach + 1, depth);
    float sum = 0;
    for (auto i = runnel::maximum<int64_t>(centre - reach, 0); i < end; ++i) sum += term(i);
    return sum;
  }

  int64_t radius_;
  float bias_;
  float alpha_;
  float beta_;
};

}  // namespace runnel::numerics
