#include "kernels/cuda/pool/passes.h"
#include "kernels/cuda/pool/sweep.cuh"

namespace runnel::cuda {
namespace {

template <class T, int kLanes>
__global__ void __launch_bounds__(kBlockThreads) average_windows(Sweep sweep, const T* __restrict__ input, T* output) {
  for (int64_t item = first_item(); item < sweep.items; item += item_step()) {
    const Spot spot = sweep.spot(item);
    const PixelBox<int> box = sweep.windows.inputs_of(spot.pixel);
    Wide<T> sums[kLanes] = {};
    for_each_pixel(box, [&](Pixel<int> pixel) {
      const Pack<T, kLanes> values = load_pack<kLanes>(sweep.in_input(input, spot).at(pixel));
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) sums[lane] += from_storage(values[lane]);
    });
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) sums[lane] /= static_cast<Wide<T>>(box.size());
    store_computed(output + item * kLanes, sums);
  }
}

// Finding the windows and their sizes costs more than a pack's arithmetic, so a thread does it for several images.
constexpr int kImagesPerThread = 4;

template <class T, int kLanes>
__global__ void __launch_bounds__(kBlockThreads)
    sum_shares(Sweep sweep, int64_t images, const T* __restrict__ grad, T* output) {
  for (int64_t item = first_item(); item < sweep.items; item += item_step()) {
    const Spot spot = sweep.spot(item);
    // Past the last image, a thread repeats its work on that one.
    const auto spot_in = [&](int k) {
      return Spot{minimum(spot.image * kImagesPerThread + k, images - 1), spot.pixel, spot.channel};
    };
    Wide<T> sums[kImagesPerThread][kLanes] = {};
    for_each_pixel(sweep.windows.outputs_of(spot.pixel), [&](Pixel<int> window) {
      Pack<T, kLanes> grads[kImagesPerThread];
#pragma unroll
      for (int k = 0; k < kImagesPerThread; ++k)
        grads[k] = load_pack<kLanes>(sweep.in_output(grad, spot_in(k)).at(window));
      const auto sharers = static_cast<Wide<T>>(sweep.windows.inputs_of(window).size());
#pragma unroll
      for (int k = 0; k < kImagesPerThread; ++k) {
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) sums[k][lane] += from_storage(grads[k][lane]) / sharers;
      }
    });
#pragma unroll
    for (int k = 0; k < kImagesPerThread; ++k)
      store_computed(sweep.in_input(output, spot_in(k)).at(spot.pixel), sums[k]);
  }
}

}  // namespace

void average_pool(KernelContext& context, const Pooling& pooling, TensorView input, MutableTensorView output) {
  const auto pool = [&]<class T, int kLanes>() {
    const Sweep sweep(pooling, pooling.windows.output(), kLanes);
    launch(context, average_windows<T, kLanes>, grid_for(sweep.items), sweep, input.data<T>(), output.data<T>());
  };
  with_packs(pooling, pool, input, output);
}

void average_pool_gradient(KernelContext& context, const Pooling& pooling, TensorView grad, MutableTensorView output) {
  Pooling grouped = pooling;
  grouped.images = ceil_div(pooling.images, kImagesPerThread);
  const auto sum = [&]<class T, int kLanes>() {
    const Sweep sweep(grouped, pooling.windows.input(), kLanes);
    launch(context, sum_shares<T, kLanes>, grid_for(sweep.items), sweep, pooling.images, grad.data<T>(),
           output.data<T>());
  };
  with_packs(pooling, sum, grad, output);
}

}  // namespace runnel::cuda
