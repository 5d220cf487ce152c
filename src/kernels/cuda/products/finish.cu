#include "kernels/cuda/device/storage.cuh"
#include "kernels/cuda/products/epilogue.cuh"
#include "kernels/cuda/products/finish.h"

namespace runnel::cuda {
namespace {

template <class T, int kLanes>
__global__ void finish_sums(Chains chains, const __grid_constant__ Epilogue epilogue, Divisor<uint64_t> channels,
                            T* result, int64_t size) {
  // Loading this many before adding any hides their latency.
  constexpr int kAtOnce = 8;
  for (int64_t element = first_item() * kLanes; element < size; element += item_step() * kLanes) {
    const T* sums = static_cast<const T*>(chains.sums) + element;
    Pack<T, kLanes> stored = load_pack<kLanes>(sums);
    Patch<Wide<T>, 1, kLanes> total{};
    total.update([&](Wide<T> /*zero*/, int /*row*/, int lane) { return from_storage(stored[lane]); });
    for (int64_t first = 1; first < chains.count; first += kAtOnce) {
      Pack<T, kLanes> next[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i)
        next[i] = load_pack<kLanes>(sums + min(first + i, chains.count - 1) * chains.stride);
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (first + i >= chains.count) break;
        total.update([&](Wide<T> sum, int /*row*/, int lane) { return sum + from_storage(next[i][lane]); });
      }
    }
    auto row = static_cast<uint64_t>(element);
    const int64_t elements[] = {element};
    apply_stages(epilogue, elements, static_cast<int64_t>(channels.split(row)), total);
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) stored[lane] = to_storage<T>(total.rows[0][lane]);
    store_pack(result + element, stored);
  }
}

}  // namespace

void finish(KernelContext& context, DType dtype, const Chains& chains, const Epilogue& epilogue, void* result,
            int64_t size) {
  const auto run = [&]<class T, int kLanes>() {
    // Small blocks spread a small result over the card.
    const int threads = chains.count > 1 ? 2 * kWarpSize : kBlockThreads;
    launch(context, finish_sums<T, kLanes>, grid_for(size / kLanes, threads), chains, epilogue,
           Divisor<uint64_t>(epilogue.channels), static_cast<T*>(result), size);
  };
  if (dtype == DType::kFloat && size % 4 == 0 && chains.stride % 4 == 0 && epilogue.suits_packs() &&
      are_aligned(kPackBytes, chains.sums, result)) {
    return run.operator()<float, 4>();
  }
  dispatch(FloatTypes{}, dtype, [&]<class T>() { run.template operator()<T, 1>(); });
}

}  // namespace runnel::cuda
