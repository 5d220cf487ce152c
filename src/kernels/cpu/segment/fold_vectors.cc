// The vector forms of the loops in fold.h. Lanes are columns, so the order within each column is the scalar one.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/segment/fold_vectors.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/segment/fold.h"
#include "kernels/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

// A segment's rows lie anywhere, so the hardware cannot guess the next. It does follow a long row once that is begun.
constexpr int64_t kPrefetchEntries = 16;
constexpr int64_t kShortPrefetchEntries = 32;
constexpr int64_t kPrefetchBytes = 512;
constexpr int64_t kCacheLine = 64;

template <Reduction kReduction, class V>
HWY_INLINE V combine_lanes(V total, V next) {
  if constexpr (kReduction == Reduction::kSum) {
    return hn::Add(total, next);
  } else if constexpr (kReduction == Reduction::kProduct) {
    return hn::Mul(total, next);
  } else if constexpr (kReduction == Reduction::kMinimum) {
    return minimum_lanes(total, next);
  } else {
    return maximum_lanes(total, next);
  }
}

// As `widen` does. Highway's own promotion of halves mistakes infinities on some targets.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_widened(D d, const T* elements) {
  if constexpr (kIsHalfWidth<T>) {
    const hn::RebindToSigned<D> di;
    const auto bits = hn::PromoteTo(di, hn::LoadU(hn::Rebind<uint16_t, D>(), &elements->bits));
    const auto high = hn::BitCast(d, hn::ShiftLeft<16>(bits));
    if constexpr (std::is_same_v<T, Bfloat16>) return high;
    const auto magnitude = hn::And(bits, hn::Set(di, 0x7fff));
    const auto is_finite = hn::Lt(magnitude, hn::Set(di, 0x7c00));
    const auto bias = hn::IfThenElse(is_finite, hn::Set(di, 0x38000000), hn::Set(di, 0x70000000));
    const auto normal = hn::BitCast(d, hn::Add(hn::ShiftLeft<13>(magnitude), bias));
    const auto subnormal = hn::Mul(hn::ConvertTo(d, magnitude), hn::Set(d, 0x1p-24F));
    const auto is_subnormal = hn::RebindMask(d, hn::Lt(magnitude, hn::Set(di, 0x0400)));
    return hn::CopySignToAbs(hn::IfThenElse(is_subnormal, subnormal, normal), high);
  } else {
    return hn::LoadU(d, elements);
  }
}

template <class T>
HWY_INLINE const T* entry_with_prefetch(const Chunk& chunk, int64_t i) {
  if (chunk.rows && i + kPrefetchEntries < chunk.entry_count) {
    const auto* ahead = reinterpret_cast<const char*>(chunk.entry<T>(i + kPrefetchEntries));
    const int64_t bytes = HWY_MIN(chunk.width * static_cast<int64_t>(sizeof(T)), kPrefetchBytes);
    for (int64_t byte = 0; byte < bytes; byte += kCacheLine) __builtin_prefetch(ahead + byte);
  }
  return chunk.entry<T>(i);
}

// Rows of exactly kVectors, whose totals stay in registers.
template <Reduction kReduction, int kVectors>
void fold_short_rows(const Chunk& chunk, float* totals) {
  const hn::ScalableTag<float> d;
  constexpr int kLanes = hn::MaxLanes(hn::ScalableTag<float>());
  constexpr int kLineFloats = kCacheLine / sizeof(float);
  hn::Vec<decltype(d)> running[kVectors];
  HWY_UNROLL(8) for (auto& total : running) total = hn::Set(d, segment::identity<kReduction, float>());
  for (int64_t i = chunk.first; i < chunk.last; ++i) {
    const float* ahead = chunk.entry<float>(HWY_MIN(i + kShortPrefetchEntries, chunk.entry_count - 1));
    HWY_UNROLL(8) for (int k = 0; k < kVectors * kLanes; k += kLineFloats) __builtin_prefetch(ahead + k);
    const float* row = chunk.entry<float>(i);
    HWY_UNROLL(8)
    for (int v = 0; v < kVectors; ++v)
      running[v] = combine_lanes<kReduction>(running[v], hn::LoadU(d, row + v * kLanes));
  }
  HWY_UNROLL(8) for (int v = 0; v < kVectors; ++v) hn::StoreU(running[v], d, totals + v * kLanes);
}

template <Reduction kReduction, class T>
void fold(const Chunk& given, void* erased_totals) {
  const Chunk chunk = given;  // a local, which the stores cannot alias
  auto* totals = static_cast<Wide<T>*>(erased_totals);
  const hn::ScalableTag<Wide<T>> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const int64_t whole = chunk.width - chunk.width % lanes;
  if (whole == 0) return fold_columns<kReduction, T>(chunk, 0, totals);
  if constexpr (std::is_same_v<T, float> && kReduction == Reduction::kSum) {
    if (chunk.width == lanes) return fold_short_rows<kReduction, 1>(chunk, totals);
    if (chunk.width == 2 * lanes) return fold_short_rows<kReduction, 2>(chunk, totals);
    if (chunk.width == 4 * lanes) return fold_short_rows<kReduction, 4>(chunk, totals);
    if (chunk.width == 8 * lanes) return fold_short_rows<kReduction, 8>(chunk, totals);
  }

  const auto identity = hn::Set(d, segment::identity<kReduction, Wide<T>>());
  for (int64_t column = 0; column < whole; column += lanes) hn::StoreU(identity, d, totals + column);
  int64_t i = chunk.first;
  // Four rows at a time, so that the totals pass through memory less often.
  for (; i + 4 <= chunk.last; i += 4) {
    const T* first = entry_with_prefetch<T>(chunk, i);
    const T* second = entry_with_prefetch<T>(chunk, i + 1);
    const T* third = entry_with_prefetch<T>(chunk, i + 2);
    const T* fourth = entry_with_prefetch<T>(chunk, i + 3);
    for (int64_t column = 0; column < whole; column += lanes) {
      auto total = combine_lanes<kReduction>(hn::LoadU(d, totals + column), load_widened(d, first + column));
      total = combine_lanes<kReduction>(total, load_widened(d, second + column));
      total = combine_lanes<kReduction>(total, load_widened(d, third + column));
      hn::StoreU(combine_lanes<kReduction>(total, load_widened(d, fourth + column)), d, totals + column);
    }
  }
  for (; i < chunk.last; ++i) {
    const T* row = entry_with_prefetch<T>(chunk, i);
    for (int64_t column = 0; column < whole; column += lanes) {
      const auto total = combine_lanes<kReduction>(hn::LoadU(d, totals + column), load_widened(d, row + column));
      hn::StoreU(total, d, totals + column);
    }
  }
  fold_columns<kReduction, T>(chunk, whole, totals);
}

template <Reduction kReduction, class T>
void finish(Finish how, const void* erased_totals, int64_t width, int64_t size, void* erased_output) {
  const auto* totals = static_cast<const T*>(erased_totals);
  auto* output = static_cast<T*>(erased_output);
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const bool divides = how == Finish::kMean || how == Finish::kSqrtN;
  const auto divisor = hn::Set(d, divides ? segment::divisor<T>(how, size) : T{1});
  int64_t column = 0;
  for (; column + lanes <= width; column += lanes) {
    auto total = hn::LoadU(d, totals + column);
    if (how == Finish::kCombine) total = combine_lanes<kReduction>(hn::LoadU(d, output + column), total);
    if (how == Finish::kSubtract) total = hn::Sub(hn::LoadU(d, output + column), total);
    if (divides) total = hn::Div(total, divisor);
    hn::StoreU(canonical_lanes(total), d, output + column);
  }
  finish_columns<kReduction>(how, totals, column, width, size, output);
}

template <Reduction kReduction, class T>
void use(FoldLoops& loops) {
  loops.fold = fold<kReduction, T>;
  if constexpr (std::is_floating_point_v<T>) loops.finish = finish<kReduction, T>;
}

}  // namespace

void vectorise(FoldLoops& loops, DType dtype, Reduction reduction) {
  if (reduction == Reduction::kSum) {
    if (dtype == DType::kFloat) use<Reduction::kSum, float>(loops);
    if (dtype == DType::kDouble) use<Reduction::kSum, double>(loops);
    if (dtype == DType::kHalf) use<Reduction::kSum, Half>(loops);
    if (dtype == DType::kBfloat16) use<Reduction::kSum, Bfloat16>(loops);
    if (dtype == DType::kInt32) use<Reduction::kSum, int32_t>(loops);
  } else if (dtype == DType::kFloat) {
    if (reduction == Reduction::kProduct) use<Reduction::kProduct, float>(loops);
    if (reduction == Reduction::kMinimum) use<Reduction::kMinimum, float>(loops);
    if (reduction == Reduction::kMaximum) use<Reduction::kMaximum, float>(loops);
  }
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {

void vectorise(FoldLoops& loops, DType dtype, Reduction reduction) {
  RUNNEL_FOR_TARGET(vectorise)(loops, dtype, reduction);
}

}  // namespace runnel::cpu
#endif
