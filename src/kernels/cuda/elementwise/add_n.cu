#include <vector>

#include "backend/kernel_table.h"
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/storage.cuh"

namespace runnel::cuda {
namespace {

// From left to right, rounding the half types once, as the CPU does.
template <class T, int kLanes>
__global__ void add_terms(const T* const* terms, int count, int64_t packs, T* output) {
  for (int64_t pack = first_item(); pack < packs; pack += item_step()) {
    Pack<T, kLanes> values = load_pack<kLanes>(terms[0] + pack * kLanes);
    Wide<T> sums[kLanes];
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) sums[lane] = from_storage(values[lane]);
#pragma unroll 2
    for (int term = 1; term < count; ++term) {
      values = load_pack<kLanes>(terms[term] + pack * kLanes);
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) sums[lane] = add(sums[lane], from_storage(values[lane]));
    }
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) values[lane] = to_storage<T>(sums[lane]);
    store_pack(output + pack * kLanes, values);
  }
}

template <class T>
struct AddN {
  void operator()(KernelContext& context) const {
    const int count = context.input_count();
    const Dims shape = context.input(0).shape();
    if (count == 1) return context.forward_input(0, 0, shape);
    std::vector<const T*> terms;
    bool packable = context.input(0).size() % kPackSize<T> == 0;
    for (int i = 0; i < count; ++i) {
      const TensorView term = context.input(i);
      require(term.shape() == shape, "the inputs must have the same shape, but input 0 has ", shape, " and input ", i,
              " has ", term.shape());
      terms.push_back(term.data<T>());
      packable &= are_aligned(kPackBytes, term.raw());
    }
    const T** terms_on_card = context.scratch<const T*>(count);
    card_of(context).copy(terms_on_card, terms.data(), count * sizeof(T*), RN_COPY_TO_DEVICE);
    const MutableTensorView output = context.allocate_output(0, shape);
    const int64_t packs = packable ? output.size() / kPackSize<T> : output.size();
    launch(context, packable ? add_terms<T, kPackSize<T>> : add_terms<T, 1>, grid_for(packs), terms_on_card, count,
           packs, output.data<T>());
  }
};

}  // namespace

void register_add_n_kernels(KernelTable& table) {
  table.add<AddN, Join<InexactTypes, IndexTypes>>("AddN").in_place({0, 1});
}

}  // namespace runnel::cuda
