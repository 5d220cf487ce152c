#include "kernels/cuda/products/nest.cuh"
#include "kernels/cuda/products/plain.h"
#include "numerics/scalar.h"

namespace runnel::cuda {
namespace {

template <class T, class Int>
struct PlainArguments {
  const T* a;
  const T* b;
  T* c;
  ChainCut cut;
  T zero;
  Divisor<uint64_t> results;
  ImageBounds<Int> bounds;
  Nest<Int> outer;
  Nest<Int> inner;
};

// Adds `length` terms along the innermost loop, loading several before it needs the first.
template <class T, class Int>
__device__ __forceinline__ T add_run(const PlainArguments<T, Int>& product, Place<Int> at, Int length, T sum) {
  constexpr int kAtOnce = 8;
  for (; length > 0; length -= kAtOnce) {
    T a[kAtOnce];
    T b[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const bool is_term = i < length;
      const bool is_inside = product.bounds.contain(at.position[0], at.position[1], at.position[2]);
      // Beyond the run, +0 * -0 changes no sum.
      a[i] = is_term && is_inside ? product.a[at.a] : 0;
      b[i] = is_term && product.b ? product.b[at.b] : static_cast<T>(is_term ? 1 : -0.0);
      if (is_term) at.advance(product.inner.steps[0], 1);
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) sum = mul_add(a[i], b[i], sum);
  }
  return sum;
}

template <class T, class Int>
__global__ void multiply_chains(const __grid_constant__ PlainArguments<T, Int> product) {
  follow_earlier_kernels();
  using Word = std::make_unsigned_t<Int>;
  const Divisor<Word>& run_size = product.inner.sizes[0];
  for (int64_t item = first_item(); item < product.outer.count * product.cut.count; item += item_step()) {
    auto chain = static_cast<uint64_t>(item);
    const Place<Int> result = product.outer.locate(product.results.split(chain), product.bounds.first);
    const auto first = static_cast<int64_t>(chain) * product.cut.length;
    const auto last = static_cast<Int>(min(first + product.cut.length, int64_t{product.inner.count}));
    T sum = product.zero;
    for (auto term = static_cast<Int>(first); term < last;) {
      auto run = static_cast<Word>(term);
      const Int length = min(last - term, static_cast<Int>(run_size.value() - run_size.split(run)));
      sum = add_run(product, product.inner.locate(term, result), length, sum);
      term += length;
    }
    product.c[chain * product.cut.stride + result.c] = canonical(sum);
  }
}

}  // namespace

void multiply_plainly(KernelContext& context, const Product& product, const Addresses& at, const ChainCut& cut,
                      float zero) {
  const Loops outer = product.outer.in_result_order();
  const auto run = [&]<class T, class Int>() {
    launch(context, multiply_chains<T, Int>,
           grid_for(checked_multiply(outer.count(), cut.count), 4 * kWarpSize).early(),
           {static_cast<const T*>(at.a), static_cast<const T*>(at.b), static_cast<T*>(at.c), cut, static_cast<T>(zero),
            Divisor<uint64_t>(outer.count()), ImageBounds<Int>(product), Nest<Int>(outer), Nest<Int>(product.inner)});
  };
  const bool is_ordinary =
      product.has_small_indices() && Nest<int32_t>::holds(outer) && Nest<int32_t>::holds(product.inner);
  dispatch(Types<float, double, int32_t, int64_t>{}, at.dtype, [&]<class T>() {
    is_ordinary ? run.template operator()<T, int32_t>() : run.template operator()<T, int64_t>();
  });
}

}  // namespace runnel::cuda
