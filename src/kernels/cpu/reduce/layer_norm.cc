// _LayerNorm, one row at a time while it is in the cache.
#include "numerics/layer_norm.h"

#include "backend/kernel_table.h"
#include "kernels/common/layer_norm.h"
#include "kernels/cpu/reduce/fold.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduce/layer_norm.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

// Calls visit(tag, index) on whole vectors, and then on single lanes.
template <class Visit>
HWY_INLINE void for_each_vector(int64_t length, Visit visit) {
  const hn::ScalableTag<float> full;
  const int64_t width = hn::Lanes(full);
  int64_t i = 0;
  for (; i + width <= length; i += width) visit(full, i);
  for (; i < length; ++i) visit(hn::CappedTag<float, 1>(), i);
}

}  // namespace

void normalise_row(const Fold& sum, const float* x, const float* scale, const float* offset, float epsilon,
                   int64_t length, float* output) {
  float total = 0;
  sum.rows(x, 1, length, &total);
  const float mean = mean_of_total(total, length);
  for_each_vector(length, [&](auto d, int64_t i) HWY_ATTR {
    const auto difference = hn::Sub(hn::LoadU(d, x + i), hn::Set(d, mean));
    hn::StoreU(hn::Mul(difference, difference), d, output + i);
  });
  sum.rows(output, 1, length, &total);
  const float spread = inverse_deviation(total, length, epsilon);
  for_each_vector(length, [&](auto d, int64_t i) HWY_ATTR {
    const auto factor = hn::Mul(hn::Set(d, spread), hn::LoadU(d, scale + i));
    const auto shift = hn::Sub(hn::LoadU(d, offset + i), hn::Mul(hn::Set(d, mean), factor));
    hn::StoreU(canonical_lanes(hn::Add(hn::Mul(hn::LoadU(d, x + i), factor), shift)), d, output + i);
  });
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
namespace {

class LayerNorm {
 public:
  explicit LayerNorm(const Attrs& attrs) : axis_(attrs.get_int("axis")) {}

  void operator()(KernelContext& context) const {
    if (!accepts_layer_norm(context, axis_)) return;
    const TensorView x = context.input(0);
    const int64_t length = x.dim(x.rank() - 1);
    float* output = context.allocate_output(0, x.shape()).data<float>();
    const auto normalise = RUNNEL_FOR_TARGET(normalise_row);
    context.parallel_for(x.size() / length, length + 60, [&](int64_t first, int64_t last) {
      for (int64_t start = first * length; start < last * length; start += length) {
        normalise(sum_, x.data<float>() + start, context.input(1).data<float>(), context.input(2).data<float>(),
                  *context.input(3).data<float>(), length, output + start);
      }
    });
  }

 private:
  int64_t axis_;
  Fold sum_ = real_fold(Combiner::kSum, DType::kFloat);
};

}  // namespace

void register_layer_norm_kernels(KernelTable& table) {
  table.add_untyped<LayerNorm>("_LayerNorm").types(Types<float>::kSet);
}

}  // namespace runnel::cpu
#endif
