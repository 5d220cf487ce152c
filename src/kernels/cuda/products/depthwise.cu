#include "kernels/cuda/products/depthwise.h"
#include "kernels/cuda/products/epilogue.cuh"

namespace runnel::cuda {
namespace {

constexpr int kLanes = kPackSize<float>;
constexpr int kThreads = 128;

// A Sweep, with its strides in the three tensors.
struct Direction {
  Direction(const Correlation& correlation, int axis)
      : positions(static_cast<int>(correlation.sweeps[axis].positions)),
        stride(static_cast<int>(correlation.sweeps[axis].stride)),
        taps(static_cast<int>(correlation.sweeps[axis].taps)),
        tap_step(static_cast<int>(correlation.sweeps[axis].tap_step)),
        origin(static_cast<int>(correlation.sweeps[axis].origin)),
        size(static_cast<unsigned>(correlation.image.sizes[axis])),
        in_image(static_cast<int>(correlation.image.strides.spatial[axis])),
        in_filter(static_cast<int>(correlation.tap_strides[axis])),
        in_result(static_cast<int>(correlation.result_strides[axis])) {}

  int positions;
  int stride;
  int taps;
  int tap_step;
  int origin;
  unsigned size;
  int in_image;
  int in_filter;
  int in_result;
};

struct DepthwiseArguments {
  const void* image;
  const void* filter;
  void* result;
  int64_t image_stride;
  int64_t result_stride;
  Direction down;
  Direction across;
  int64_t items;
  Divisor<uint32_t> packs;
  Divisor<uint32_t> runs;
  Divisor<uint32_t> lines;
  Epilogue epilogue;
};

// A thread computes `kRun` neighbours on a line. A square filter of `kTaps` is unrolled, so that its loads overlap.
template <class T, int kRun, int kTaps>
__global__ void __launch_bounds__(kThreads) correlate(const __grid_constant__ DepthwiseArguments work) {
  follow_earlier_kernels();
  if (first_item() >= work.items) return;
  const Direction& down = work.down;
  const Direction& across = work.across;
  auto index = static_cast<uint32_t>(first_item());
  const int channel = work.packs.split(index) * kLanes;
  const int first_x = work.runs.split(index) * kRun;
  const int y = work.lines.split(index);
  const T* filter = static_cast<const T*>(work.filter);
  const T* image = static_cast<const T*>(work.image) + index * work.image_stride + channel;

  Patch<float, kRun, kLanes> sums{};
  constexpr int kUnrolledAcross = kTaps > 0 ? kTaps : 1;
  constexpr int kUnrolledDown = kRun * kTaps <= 12 ? kUnrolledAcross : 1;
#pragma unroll kUnrolledDown
  for (int tap_y = 0; tap_y < (kTaps > 0 ? kTaps : down.taps); ++tap_y) {
    const unsigned from_y = down.origin + y * down.stride + tap_y * down.tap_step;
#pragma unroll kUnrolledAcross
    for (int tap_x = 0; tap_x < (kTaps > 0 ? kTaps : across.taps); ++tap_x) {
      const auto weights =
          widen_pack(load_pack<kLanes>(filter + (tap_y * down.in_filter + tap_x * across.in_filter + channel)));
      Pack<T, kLanes> pixels[kRun] = {};
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const unsigned from_x = across.origin + (first_x + i) * across.stride + tap_x * across.tap_step;
        if (from_y < down.size && from_x < across.size) {
          pixels[i] = load_pack<kLanes>(image + (from_y * down.in_image + from_x * across.in_image));
        }
      }
      sums.update(
          [&](float sum, int i, int lane) { return mul_add(from_storage(pixels[i][lane]), weights[lane], sum); });
    }
  }

  int elements[kRun];
  const auto line = static_cast<int>(index * work.result_stride) + y * down.in_result + channel;
#pragma unroll
  for (int i = 0; i < kRun; ++i) elements[i] = line + min(first_x + i, across.positions - 1) * across.in_result;
  apply_stages<sizeof(T) == 2>(work.epilogue, elements, channel, sums);
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    if (first_x + i < across.positions)
      store_pack(static_cast<T*>(work.result) + elements[i], narrow_pack<T>(sums.rows[i]));
  }
}

template <class T, int kRun>
void launch_runs(KernelContext& context, const Correlation& correlation, const Addresses& at,
                 const Epilogue& epilogue) {
  const Direction down(correlation, 1);
  const Direction across(correlation, 2);
  const int64_t packs = correlation.groups.size / kLanes;
  const int64_t runs = ceil_div(across.positions, kRun);
  const int64_t items = correlation.image.batch * down.positions * runs * packs;
  const int taps = down.taps == across.taps ? down.taps : 0;
  launch(context, taps == 3 ? correlate<T, kRun, 3> : taps == 5 ? correlate < T, kRun,
         sizeof(T) == 4 ? 5 : 0 > : correlate<T, kRun, 0>, grid_for(items, kThreads).early(),
         {at.a, at.b, at.c, correlation.image.strides.batch, correlation.result_batch_stride, down, across, items,
          Divisor<uint32_t>(packs), Divisor<uint32_t>(runs), Divisor<uint32_t>(down.positions), epilogue});
}

bool is_plain_depthwise(const Correlation& correlation) {
  const Sweep& depth = correlation.sweeps[0];
  const bool is_flat = depth.positions == 1 && depth.taps == 1 && depth.origin == 0 && correlation.image.sizes[0] == 1;
  return is_flat && correlation.inputs.size == 1 && correlation.outputs.size == 1 &&
         correlation.image.strides.spatial[2] == correlation.groups.size && correlation.groups.c == 1 &&
         correlation.groups.size % kLanes == 0;
}

}  // namespace

bool correlate_if_depthwise(KernelContext& context, const Correlation& correlation, const Addresses& tensors,
                            const Epilogue& epilogue) {
  const Addresses at = tensors.moved_by(correlation.start);
  if (working_dtype(at.dtype) != DType::kFloat || !is_plain_depthwise(correlation) ||
      !are_aligned(kPackBytes, at.a, at.b, at.c) || !epilogue.suits_packs() ||
      (at.dtype == DType::kFloat && !epilogue.is_all_float())) {
    return false;
  }
  const Product product(correlation);
  if (!product.has_small_indices() || correlation.image.strides.batch > INT32_MAX ||
      product.inner.count() > kChainLength) {
    return false;
  }
  // Runs share the weights and the epilogue's operands, but only large images have threads to spare for that.
  constexpr int64_t kMinResultsPerMultiprocessor = 4096;
  const bool has_runs = product.outer.count() >= kMinResultsPerMultiprocessor * card_of(context).multiprocessors();
  dispatch(Types<float, Half, Bfloat16>{}, at.dtype,
           [&]<class T>() { (has_runs ? launch_runs<T, 4> : launch_runs<T, 1>)(context, correlation, at, epilogue); });
  return true;
}

}  // namespace runnel::cuda
