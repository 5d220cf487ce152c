// How pooling kernels share out their work: a thread takes one pixel, and a pack of its channels.
#pragma once

#include "geometry/pooling.h"
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/storage.cuh"

namespace runnel::cuda {

// A thread's place. Only the image needs 64 bits, which keeps the arithmetic within it cheap.
struct Spot {
  int64_t image;
  Pixel<int> pixel;
  int channel;
};

class Sweep {
 public:
  // Over every image's `pixels`, in packs of `lanes` channels.
  Sweep(const Pooling& pooling, ImageSize<int64_t> pixels, int lanes)
      : windows{narrowed(pooling.windows.z), narrowed(pooling.windows.y), narrowed(pooling.windows.x)},
        channels(narrowed(pooling.channels)),
        items(pooling.images * pixels.pixels() * (channels / lanes)),
        lanes_(lanes),
        input_elements_(narrowed(pooling.windows.input().pixels() * channels)),
        output_elements_(narrowed(pooling.windows.output().pixels() * channels)),
        items_per_image_(narrowed(pixels.pixels() * (channels / lanes))),
        packs_(channels / lanes),
        width_(pixels.width),
        height_(pixels.height) {}

  __device__ __forceinline__ Spot spot(int64_t item) const {
    auto image = static_cast<uint64_t>(item);
    auto rest = static_cast<uint32_t>(items_per_image_.split(image));
    const auto channel = static_cast<int>(packs_.split(rest)) * lanes_;
    const auto x = static_cast<int>(width_.split(rest));
    const auto y = static_cast<int>(height_.split(rest));
    return {static_cast<int64_t>(image), {static_cast<int>(rest), y, x}, channel};
  }

  // The elements of the spot's image and channel, in a tensor shaped like the input or like the output.
  template <class T>
  struct Plane {
    T* origin;
    ImageSize<int> size;
    int channels;

    __device__ __forceinline__ T* at(Pixel<int> pixel) const { return origin + size.index_of(pixel) * channels; }
  };
  template <class T>
  __device__ __forceinline__ Plane<T> in_input(T* tensor, const Spot& spot) const {
    return {tensor + spot.image * input_elements_ + spot.channel, windows.input(), channels};
  }
  template <class T>
  __device__ __forceinline__ Plane<T> in_output(T* tensor, const Spot& spot) const {
    return {tensor + spot.image * output_elements_ + spot.channel, windows.output(), channels};
  }

  PoolWindows<int> windows;
  int channels;
  int64_t items;

 private:
  static int narrowed(int64_t size) {
    if (size > INT32_MAX) fail(Code::kUnimplemented, "the GPU cannot pool images or windows of 2^31 elements or more");
    return static_cast<int>(size);
  }
  static PoolAxis<int> narrowed(const PoolAxis<int64_t>& axis) {
    narrowed(axis.input + axis.pad + axis.window);  // bounds every coordinate
    return {narrowed(axis.input), narrowed(axis.output), narrowed(axis.window), narrowed(axis.stride),
            narrowed(axis.pad)};
  }

  int lanes_;
  int input_elements_;
  int output_elements_;
  Divisor<uint64_t> items_per_image_;
  Divisor<uint32_t> packs_;
  Divisor<uint32_t> width_;
  Divisor<uint32_t> height_;
};

template <class Visit>
__device__ __forceinline__ void for_each_pixel(const PixelBox<int>& box, Visit visit) {
#pragma unroll 1
  for (int z = box.z.first; z < box.z.end; ++z) {
#pragma unroll 1
    for (int y = box.y.first; y < box.y.end; ++y) {
#pragma unroll 2
      for (int x = box.x.first; x < box.x.end; ++x) visit(Pixel<int>{z, y, x});
    }
  }
}

template <int kLanes, class T>
__device__ __forceinline__ void store_computed(T* target, const Wide<T> (&values)[kLanes]) {
  Pack<T, kLanes> pack;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) pack[lane] = to_storage<T>(values[lane]);
  store_pack(target, pack);
}

// Calls `body.operator()<T, kLanes>()` with the widest pack that the channels and the tensors' addresses allow.
template <class Body, class... Views>
void with_packs(const Pooling& pooling, Body body, TensorView first, Views... others) {
  dispatch(FloatTypes{}, first.dtype(), [&]<class T>() {
    constexpr int kLanes = sizeof(T) == 8 ? 2 : 4;
    if (pooling.channels % kLanes == 0 && are_aligned(kLanes * sizeof(T), first.raw(), others.raw()...)) {
      body.template operator()<T, kLanes>();
    } else {
      body.template operator()<T, 1>();
    }
  });
}

}  // namespace runnel::cuda
