#include "kernels/cuda/device/storage.cuh"
#include "kernels/cuda/products/epilogue.cuh"
#include "kernels/cuda/products/finish.h"

namespace runnel::cuda {
namespace {

// Loading `kAtOnce` further chains before adding any hides their latency.
template <class T, class Result, int kLanes, int kAtOnce>
__global__ void __launch_bounds__(kBlockThreads, 1)
    finish_sums(Chains chains, const __grid_constant__ Epilogue epilogue, Divisor<uint64_t> channels, Result* result,
                int64_t size) {
  follow_earlier_kernels();
  for (int64_t element = first_item() * kLanes; element < size; element += item_step() * kLanes) {
    const T* sums = static_cast<const T*>(chains.sums) + element;
    Patch<Wide<T>, 1, kLanes> total{{widen_pack(load_pack<kLanes>(sums))}};
    if constexpr (kAtOnce > 0) {
      for (int64_t first = 1; first < chains.count; first += kAtOnce) {
        Pack<T, kLanes> next[kAtOnce];
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) {
          next[i] = repeated_pack<kLanes>(T{-0.0});  // changes no sum
          if (first + i < chains.count) next[i] = load_pack<kLanes>(sums + (first + i) * chains.stride);
        }
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i)
          total.update([&](T sum, int /*row*/, int lane) { return sum + next[i][lane]; });
      }
    }
    auto row = static_cast<uint64_t>(element);
    const int64_t elements[] = {element};
    apply_stages<true>(epilogue, elements, static_cast<int64_t>(channels.split(row)), total);
    store_pack(result + element, narrow_pack<Result>(total.rows[0]));
  }
}

}  // namespace

void finish(KernelContext& context, DType dtype, const Chains& chains, const Epilogue& epilogue, void* result,
            int64_t size) {
  const auto run = [&]<class T, class Result, int kLanes, int kAtOnce>() {
    // Small blocks spread a small result over the card.
    const int threads = kAtOnce > 0 ? 2 * kWarpSize : kBlockThreads;
    launch(context, finish_sums<T, Result, kLanes, kAtOnce>, grid_for(size / kLanes, threads).early(), chains, epilogue,
           Divisor<uint64_t>(epilogue.channels), static_cast<Result*>(result), size);
  };
  constexpr int kFewChains = 16;
  if (dtype == DType::kFloat && chains.count <= kFewChains && size % 4 == 0 && chains.stride % 4 == 0 &&
      epilogue.suits_packs() && are_aligned(kPackBytes, chains.sums, result)) {
    return chains.count == 1 ? run.operator()<float, float, 4, 0>() : run.operator()<float, float, 4, 8>();
  }
  dispatch(FloatTypes{}, dtype, [&]<class T>() {
    chains.count == 1 && chains.dtype == dtype ? run.template operator()<T, T, 1, 0>()
                                               : run.template operator()<Wide<T>, T, 1, 32>();
  });
}

}  // namespace runnel::cuda
