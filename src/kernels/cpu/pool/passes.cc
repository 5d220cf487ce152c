#include "kernels/cpu/pool/passes.h"

#include "kernels/cpu/pool/box_walk.h"
#include "kernels/cpu/pool/interleave.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pool/passes.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

// The lanes in which `next` takes over as the winner.
template <class V>
HWY_INLINE auto beats(V next, V best) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    return hn::AndNot(hn::Le(next, best), hn::Eq(best, best));
  } else {
    return hn::Gt(next, best);
  }
}

// One result pixel, computed a vector of channels at a time.
template <class D>
class PixelLanes {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  using WinnerTag = hn::RebindToSigned<D>;

 public:
  HWY_INLINE PixelLanes(const PassTensors<T>& tensors, const BoxWalk& walk, int64_t pixel, int64_t channels)
      : tensors_(tensors),
        taps_(walk.taps()),
        channels_(channels),
        source_start_(walk.corner() * channels),
        result_start_(pixel * channels),
        corner_in_image_(walk.corner_in_image()),
        index_in_image_(walk.index_in_image()) {}

  template <PoolPass kPass>
  HWY_INLINE void compute(int64_t channel) const {
    const int64_t corner = source_start_ + channel;
    const int64_t target = result_start_ + channel;
    if constexpr (kPass == PoolPass::kWinner) {
      hn::StoreU(winner(corner), WinnerTag(), tensors_.winners + target);
    } else {
      hn::StoreU(canonical_lanes(value<kPass>(corner, target)), D(), tensors_.result + target);
    }
  }

 private:
  template <PoolPass kPass>
  HWY_INLINE V value(int64_t corner, int64_t target) const {
    if constexpr (kPass == PoolPass::kMaximum) {
      return maximum(corner);
    } else if constexpr (kPass == PoolPass::kPick) {
      return pick(corner);
    } else if constexpr (kPass == PoolPass::kSumOfWon) {
      return sum_of_won(corner);
    } else if constexpr (kPass == PoolPass::kSumOfAll) {
      return sum(corner);
    } else {
      return hn::Div(kPass == PoolPass::kAverage ? sum(corner) : source(target),
                     hn::Set(D(), static_cast<T>(taps_.size())));
    }
  }

  HWY_INLINE V source(int64_t element) const { return hn::LoadU(D(), tensors_.source + element); }

  // Starting from an element, not from a constant, is right for every dtype and for windows of -inf.
  HWY_INLINE V maximum(int64_t corner) const {
    V best = source(corner);
    for (const int64_t tap : taps_.subspan(1)) best = maximum_lanes(best, source(corner + tap * channels_));
    return best;
  }

  HWY_INLINE hn::Vec<WinnerTag> winner(int64_t corner) const {
    const WinnerTag tag;
    V best = source(corner);
    auto best_tap = hn::Zero(tag);
    for (const int64_t tap : taps_.subspan(1)) {
      const V next = source(corner + tap * channels_);
      const auto wins = beats(next, best);
      best = hn::IfThenElse(wins, next, best);
      best_tap = hn::IfThenElse(hn::RebindMask(tag, wins), hn::Set(tag, static_cast<Winner<T>>(tap)), best_tap);
    }
    return hn::Add(best_tap, hn::Set(tag, static_cast<Winner<T>>(corner_in_image_)));
  }

  HWY_INLINE V pick(int64_t corner) const {
    V best = source(corner);
    V picked = hn::LoadU(D(), tensors_.picked + corner);
    for (const int64_t tap : taps_.subspan(1)) {
      const int64_t element = corner + tap * channels_;
      const V next = source(element);
      const auto wins = beats(next, best);
      best = hn::IfThenElse(wins, next, best);
      picked = hn::IfThenElse(wins, hn::LoadU(D(), tensors_.picked + element), picked);
    }
    return picked;
  }

  HWY_INLINE V sum(int64_t corner) const {
    V total = hn::Zero(D());
    for (const int64_t tap : taps_) total = hn::Add(total, source(corner + tap * channels_));
    return total;
  }

  HWY_INLINE V sum_of_won(int64_t corner) const {
    const WinnerTag tag;
    const auto self = hn::Set(tag, static_cast<Winner<T>>(index_in_image_));
    V total = hn::Zero(D());
    for (const int64_t tap : taps_) {
      const int64_t element = corner + tap * channels_;
      const auto won = hn::RebindMask(D(), hn::Eq(hn::LoadU(tag, tensors_.winners + element), self));
      total = hn::Add(total, hn::IfThenElseZero(won, source(element)));
    }
    return total;
  }

  PassTensors<T> tensors_;
  std::span<const int64_t> taps_;
  int64_t channels_;
  int64_t source_start_;
  int64_t result_start_;
  int64_t corner_in_image_;
  int64_t index_in_image_;
};

// Needs a vector's worth of channels. The last vector may overlap the one before, and writes the same values again.
template <PoolPass kPass, class D>
void sweep_lanes(const PassTensors<hn::TFromD<D>>& tensors, int64_t channels, BoxWalk& walk, Interval<int64_t> pixels) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(D()));
  for (int64_t pixel = pixels.first; pixel < pixels.end; ++pixel, walk.advance()) {
    const PixelLanes<D> current(tensors, walk, pixel, channels);
    for (int64_t channel = 0; channel < channels; channel += lanes) {
      current.template compute<kPass>(HWY_MIN(channel, channels - lanes));
    }
  }
}

template <PoolPass kPass, class T>
void sweep(const PassTensors<T>& tensors, int64_t channels, BoxWalk& walk, Interval<int64_t> pixels) {
  using Full = hn::ScalableTag<T>;
  using Short = hn::CappedTag<T, 4>;
  if (channels >= static_cast<int64_t>(hn::Lanes(Full()))) {
    sweep_lanes<kPass, Full>(tensors, channels, walk, pixels);
  } else if (channels >= static_cast<int64_t>(hn::Lanes(Short()))) {
    sweep_lanes<kPass, Short>(tensors, channels, walk, pixels);
  } else {
    sweep_lanes<kPass, hn::CappedTag<T, 1>>(tensors, channels, walk, pixels);
  }
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
namespace {

template <class T>
using Sweep = void (*)(const PassTensors<T>&, int64_t, BoxWalk&, Interval<int64_t>);

template <PoolPass kPass, class T>
Sweep<T> best_sweep() {
  if constexpr (std::is_floating_point_v<T>) {
    return RUNNEL_FOR_TARGET(sweep<kPass, T>);
  } else if constexpr (kPass == PoolPass::kAverage || kPass == PoolPass::kShare) {
    fail(Code::kInternal, "integers are not averaged");
  } else {
    return &HWY_STATIC_DISPATCH(sweep)<kPass, T>;
  }
}

template <class T>
Sweep<T> sweep_for(PoolPass pass) {
  switch (pass) {
    case PoolPass::kMaximum:
      return best_sweep<PoolPass::kMaximum, T>();
    case PoolPass::kWinner:
      return best_sweep<PoolPass::kWinner, T>();
    case PoolPass::kPick:
      return best_sweep<PoolPass::kPick, T>();
    case PoolPass::kAverage:
      return best_sweep<PoolPass::kAverage, T>();
    case PoolPass::kShare:
      return best_sweep<PoolPass::kShare, T>();
    case PoolPass::kSumOfWon:
      return best_sweep<PoolPass::kSumOfWon, T>();
    case PoolPass::kSumOfAll:
      break;
  }
  return best_sweep<PoolPass::kSumOfAll, T>();
}

// Roughly the cycles that a result pixel takes.
int64_t pixel_cost(const Pooling& pooling, bool backward) {
  int64_t taps = 1;
  for (const PoolAxis<int64_t>& axis : {pooling.windows.z, pooling.windows.y, pooling.windows.x}) {
    const int64_t window = HWY_MIN(axis.window, axis.input);
    taps *= backward ? ceil_div(window, axis.stride) : window;
  }
  return 30 + taps * (2 + pooling.channels / 4);
}

bool is_backward(PoolPass pass) { return pass == PoolPass::kSumOfWon || pass == PoolPass::kSumOfAll; }

template <class T>
void run_across_channels(KernelContext& context, PoolPass pass, const Pooling& pooling, const PassTensors<T>& tensors) {
  const bool backward = is_backward(pass);
  const int64_t pixels = pooling.images * (backward ? pooling.windows.input() : pooling.windows.output()).pixels();
  const Sweep<T> sweep = sweep_for<T>(pass);
  context.parallel_for(pixels, pixel_cost(pooling, backward), [&](int64_t first, int64_t end) {
    BoxWalk walk(pooling, backward, first);
    sweep(tensors, pooling.channels, walk, {first, end});
  });
}

template <class T>
void run_across_images(KernelContext& context, PoolPass pass, Pooling pooling, const PassTensors<T>& tensors) {
  const Interleaver inputs(context, pooling.images, pooling.windows.input().pixels());
  const Interleaver outputs(context, pooling.images, pooling.windows.output().pixels());
  const Interleaver& sources = is_backward(pass) || pass == PoolPass::kShare ? outputs : inputs;
  const Interleaver& results = is_backward(pass) ? inputs : outputs;
  pooling.images = inputs.bundles();
  pooling.channels = kImagesPerBundle;
  PassTensors<T> bundled{sources.bundled(tensors.source), inputs.bundled(tensors.picked)};
  if (pass == PoolPass::kWinner) {
    bundled.winners = results.allocate<Winner<T>>();
    run_across_channels(context, pass, pooling, bundled);
    results.unbundle(bundled.winners, tensors.winners);
  } else {
    bundled.winners = outputs.bundled(tensors.winners);
    bundled.result = results.allocate<T>();
    run_across_channels(context, pass, pooling, bundled);
    results.unbundle(bundled.result, tensors.result);
  }
}

}  // namespace

template <class T>
void run_pass(KernelContext& context, PoolPass pass, const Pooling& pooling, const PassTensors<T>& tensors) {
  if (pooling.channels == 1 && pooling.images >= kImagesPerBundle / 2) {
    run_across_images(context, pass, pooling, tensors);
  } else {
    run_across_channels(context, pass, pooling, tensors);
  }
}

template void run_pass(KernelContext&, PoolPass, const Pooling&, const PassTensors<float>&);
template void run_pass(KernelContext&, PoolPass, const Pooling&, const PassTensors<double>&);
template void run_pass(KernelContext&, PoolPass, const Pooling&, const PassTensors<int64_t>&);
template void run_pass(KernelContext&, PoolPass, const Pooling&, const PassTensors<uint64_t>&);

}  // namespace runnel::cpu
#endif
