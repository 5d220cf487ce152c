#include "kernels/common/elementwise.h"
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/storage.cuh"

namespace runnel::cuda {
namespace {

constexpr int kTermsPerLaunch = 32;

// One launch's part of a sum. The sum so far passes between launches widened, so that half types are rounded once.
template <class T>
struct Terms {
  const T* data[kTermsPerLaunch];
  int count;
  const Wide<T>* carried_in;  // null in the first launch
  Wide<T>* carried_out;       // null in the last
  T* output;
};

// From left to right, as the CPU does.
template <class T, int kLanes>
__global__ void add_terms(const __grid_constant__ Terms<T> terms, int64_t packs) {
  follow_earlier_kernels();
  for (int64_t pack = first_item(); pack < packs; pack += item_step()) {
    const int64_t first = pack * kLanes;
    Pack<T, kLanes> values = load_pack<kLanes>(terms.data[0] + first);
    Pack<Wide<T>, kLanes> sums;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) sums[lane] = from_storage(values[lane]);
    if (terms.carried_in) {
      const Pack<Wide<T>, kLanes> earlier = load_pack<kLanes>(terms.carried_in + first);
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) sums[lane] = add(earlier[lane], sums[lane]);
    }
#pragma unroll 2
    for (int term = 1; term < terms.count; ++term) {
      values = load_pack<kLanes>(terms.data[term] + first);
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) sums[lane] = add(sums[lane], from_storage(values[lane]));
    }
    if (terms.carried_out) {
      store_pack(terms.carried_out + first, sums);
      continue;
    }
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) values[lane] = to_storage<T>(sums[lane]);
    store_pack(terms.output + first, values);
  }
}

template <class T>
struct AddN {
  void operator()(KernelContext& context) const {
    const int count = context.input_count();
    const Dims shape = shape_of_terms(context);
    if (count == 1) return context.forward_input(0, 0, shape);
    const MutableTensorView output = context.allocate_output(0, shape);
    Wide<T>* carried = count > kTermsPerLaunch ? context.scratch<Wide<T>>(output.size()) : nullptr;
    for (int first = 0; first < count; first += kTermsPerLaunch) {
      Terms<T> terms{.count = minimum(kTermsPerLaunch, count - first),
                     .carried_in = first > 0 ? carried : nullptr,
                     .carried_out = first + kTermsPerLaunch < count ? carried : nullptr,
                     .output = output.data<T>()};
      bool packable = output.size() % kPackSize<T> == 0 && are_aligned(kPackBytes, output.raw());
      for (int i = 0; i < terms.count; ++i) {
        terms.data[i] = context.input(first + i).data<T>();
        packable &= are_aligned(kPackBytes, terms.data[i]);
      }
      const int64_t packs = packable ? output.size() / kPackSize<T> : output.size();
      launch(context, packable ? add_terms<T, kPackSize<T>> : add_terms<T, 1>, grid_for(packs).early(), terms, packs);
    }
  }
};

}  // namespace

void register_add_n_kernels(KernelTable& table) {
  for (const char* op : {"AddN", "AccumulateNV2"}) table.add<AddN, NumericTypes>(op).in_place({0, 1});
}

}  // namespace runnel::cuda
