// Local response normalisation across channels. A window is summed afresh for each channel, in ascending order.
#include <algorithm>

#include "backend/kernel_table.h"
#include "kernels/cpu/products/working_type.h"
#include "numerics/functions.h"

namespace runnel::cpu {
namespace {

constexpr int64_t kCyclesPerElement = 40;

struct Normalizer {
  explicit Normalizer(const Attrs& attrs)
      : radius(attrs.get_int("depth_radius")),
        bias(attrs.get_float("bias")),
        alpha(attrs.get_float("alpha")),
        beta(attrs.get_float("beta")) {
    require(radius >= 0, "depth_radius must not be negative, but is ", radius);
  }

  template <class Term>
  float window_sum(int64_t centre, int64_t depth, Term term) const {
    const int64_t reach = std::min(radius, depth);
    float sum = 0;
    for (int64_t i = std::max<int64_t>(centre - reach, 0); i < std::min(centre + reach + 1, depth); ++i) sum += term(i);
    return sum;
  }

  float norm(const float* x, int64_t centre, int64_t depth) const {
    return bias + alpha * window_sum(centre, depth, [&](int64_t i) { return x[i] * x[i]; });
  }

  // norm ^ -beta. Nearly every model has one of the first two exponents, and square roots are much the faster.
  float multiplier(float norm) const {
    if (beta == 0.5F) return 1 / numerics::sqrt(norm);
    if (beta == 0.75F) return 1 / (numerics::sqrt(norm) * numerics::sqrt(numerics::sqrt(norm)));
    return numerics::pow(norm, -beta);
  }

  int64_t radius;
  float bias;
  float alpha;
  float beta;
};

struct Lrn : Normalizer {
  using Normalizer::Normalizer;

  void operator()(KernelContext& context) const {
    const WorkingOutput output(context, 0, context.input(0).require_rank(4, "input").shape());
    if (output.size() == 0) return;
    const int64_t depth = context.input(0).dim(3);
    const float* input = read_floats(context, 0);
    context.parallel_for(output.size() / depth, depth * kCyclesPerElement, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        const float* x = input + row * depth;
        float* y = output.floats() + row * depth;
        for (int64_t i = 0; i < depth; ++i) y[i] = canonical(x[i] * multiplier(norm(x, i, depth)));
      }
    });
    output.commit();
  }
};

struct LrnGrad : Normalizer {
  using Normalizer::Normalizer;

  void operator()(KernelContext& context) const {
    const Dims shape = context.input(0).require_rank(4, "input_grads").shape();
    require(context.input(1).shape() == shape && context.input(2).shape() == shape,
            "input_grads, input_image and output_image must have the same shape");
    const WorkingOutput output(context, 0, shape);
    if (output.size() == 0) return;
    const int64_t depth = shape[3];
    const float* gradient = read_floats(context, 0);
    const float* x = read_floats(context, 1);
    const float* y = read_floats(context, 2);
    float* shares = context.scratch<float>(output.size());
    float* result = output.floats();
    context.parallel_for(output.size() / depth, 2 * depth * kCyclesPerElement, [&](int64_t first, int64_t last) {
      for (int64_t row = first * depth; row < last * depth; row += depth) {
        for (int64_t i = row; i < row + depth; ++i) {
          const float own_norm = norm(x + row, i - row, depth);
          shares[i] = gradient[i] * y[i] / own_norm;
          result[i] = gradient[i] * multiplier(own_norm);
        }
        for (int64_t i = row; i < row + depth; ++i) {
          const float shared = window_sum(i - row, depth, [&](int64_t j) { return shares[row + j]; });
          result[i] = canonical(result[i] - 2 * alpha * beta * x[i] * shared);
        }
      }
    });
    output.commit();
  }
};

}  // namespace

void register_lrn_kernels(KernelTable& table) {
  constexpr DTypeSet kTypes = DType::kFloat | DType::kHalf | DType::kBfloat16;
  table.add_untyped<Lrn>("LRN").types(kTypes);
  table.add_untyped<LrnGrad>("LRNGrad").types(kTypes);
}

}  // namespace runnel::cpu
