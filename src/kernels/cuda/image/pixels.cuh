// Images are computed as floats, and a thread takes up to four neighbouring channels of a pixel.
#pragma once

#include "kernels/cuda/device/launch.cuh"
#include "numerics/sampling.h"

namespace runnel::cuda {

// The tensor's own elements if they are floats, and otherwise a copy in scratch memory.
const float* as_floats(KernelContext& context, const TensorView& tensor);

// Has `compute` write floats, and rounds them into an output of any floating dtype.
void write_through_floats(KernelContext& context, const MutableTensorView& output, Callback<float*> compute);

inline constexpr int kQuadSize = 4;
using Quad = Pack<float, kQuadSize>;

// One thread's channels.
struct Channels {
  // `pixel` points to channel 0.
  __device__ __forceinline__ Quad load(const float* pixel) const {
    if (is_packed) return load_pack<kQuadSize>(pixel + first);
    Quad quad;
#pragma unroll
    for (int i = 0; i < kQuadSize; ++i) quad[i] = i < count ? pixel[first + i] : 0;
    return quad;
  }

  __device__ __forceinline__ void store(float* pixel, const Quad& quad) const {
    if (is_packed) return store_pack(pixel + first, quad);
#pragma unroll
    for (int i = 0; i < kQuadSize; ++i) {
      if (i < count) pixel[first + i] = quad[i];
    }
  }

  int64_t first;
  int count;
  bool is_packed;
};

// Shares out the channels of the pixels that a kernel reads from `input` and writes to `output`.
class ChannelQuads {
 public:
  ChannelQuads(int64_t channels, const float* input, const float* output)
      : channels_(channels),
        quads_(ceil_div(channels, kQuadSize)),
        is_packed_(channels % kQuadSize == 0 && are_aligned(sizeof(Quad), input, output)) {}

  __host__ __device__ __forceinline__ int64_t channels() const { return channels_; }
  int64_t items(int64_t pixels) const { return pixels * static_cast<int64_t>(quads_.value()); }

  // Leaves the item's pixel in `item`.
  __device__ __forceinline__ Channels split(uint64_t& item) const {
    const auto first = static_cast<int64_t>(quads_.split(item)) * kQuadSize;
    return {first, static_cast<int>(minimum<int64_t>(channels_ - first, kQuadSize)), is_packed_};
  }

 private:
  int64_t channels_;
  Divisor<uint64_t> quads_;
  bool is_packed_;
};

__device__ __forceinline__ Quad canonical_quad(Quad quad) {
#pragma unroll
  for (int i = 0; i < kQuadSize; ++i) quad[i] = canonical(quad[i]);
  return quad;
}

__device__ __forceinline__ void add_weighted(Quad& sum, const Quad& term, float weight) {
#pragma unroll
  for (int i = 0; i < kQuadSize; ++i) sum[i] += term[i] * weight;
}

// The corners are offsets into `images`: top left, top right, bottom left, bottom right.
__device__ __forceinline__ Quad bilinear_sample(const float* images, const int64_t (&corners)[4],
                                                const Channels& channels, float down, float right) {
  const auto blend = [](Quad low, const Quad& high, float fraction) {
#pragma unroll
    for (int i = 0; i < kQuadSize; ++i) low[i] += (high[i] - low[i]) * fraction;
    return low;
  };
  const Quad top = blend(channels.load(images + corners[0]), channels.load(images + corners[1]), right);
  const Quad bottom = blend(channels.load(images + corners[2]), channels.load(images + corners[3]), right);
  return canonical_quad(blend(top, bottom, down));
}

}  // namespace runnel::cuda
