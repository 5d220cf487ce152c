#include "kernels/cpu/random/vector_loops.h"

#include "numerics/distributions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/random/vector_loops.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

using numerics::PhiloxBlock;
using numerics::PhiloxStream;

// Both handle as many leading blocks as fill whole vectors, and return that count.
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

int64_t generate_vectors(const PhiloxStream& /*stream*/, PhiloxBlock* /*blocks*/, int64_t /*count*/) { return 0; }
int64_t normal_vectors(const PhiloxBlock* /*blocks*/, float* /*values*/, int64_t /*count*/) { return 0; }

#else

namespace packed {
#define RUNNEL_FORMULA RUNNEL_INLINE
#include "numerics/formulas/normal.inc"
#undef RUNNEL_FORMULA
}  // namespace packed

// Each word of a block has a 64-bit lane, so that products need no shuffles. Only the lower half of a lane counts.
int64_t generate_vectors(const PhiloxStream& stream, PhiloxBlock* blocks, int64_t count) {
  const hn::ScalableTag<uint64_t> d;
  const hn::ScalableTag<uint32_t> words;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  if (stream.skipped(count).counter_high != stream.counter_high) return 0;
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    auto a = hn::Add(hn::Set(d, stream.counter_low + i), hn::Iota(d, 0));
    auto b = hn::ShiftRight<32>(a);
    auto c = hn::Set(d, stream.counter_high);
    auto e = hn::ShiftRight<32>(c);
#pragma GCC unroll 10
    for (uint32_t round = 0; round < PhiloxStream::kRounds; ++round) {
      const auto first = hn::MulEven(hn::BitCast(words, a), hn::Set(words, PhiloxStream::kFirstMultiplier));
      const auto second = hn::MulEven(hn::BitCast(words, c), hn::Set(words, PhiloxStream::kSecondMultiplier));
      a = hn::Xor(hn::ShiftRight<32>(second), hn::Xor(b, hn::Set(d, stream.low_key(round))));
      c = hn::Xor(hn::ShiftRight<32>(first), hn::Xor(e, hn::Set(d, stream.high_key(round))));
      b = second;
      e = first;
    }
    const auto lower_half = hn::Set(d, 0xffffffff);
    hn::StoreInterleaved2(hn::Or(hn::And(a, lower_half), hn::ShiftLeft<32>(b)),
                          hn::Or(hn::And(c, lower_half), hn::ShiftLeft<32>(e)), d,
                          reinterpret_cast<uint64_t*>(blocks + i));
  }
  return i;
}

template <class Words>
RUNNEL_INLINE auto unit_floats(packed::Pack<Words> words) {
  return from_bits((words & 0x7fffff) + 0x3f800000) - 1;
}

int64_t normal_vectors(const PhiloxBlock* blocks, float* values, int64_t count) {
  using Words = hn::ScalableTag<uint32_t>;
  const auto step = static_cast<int64_t>(hn::Lanes(Words())) / 2;
  int64_t i = 0;
  for (; i + step <= count; i += step) {
    packed::Pack<Words> for_radius;
    packed::Pack<Words> for_angle;
    hn::LoadInterleaved2(Words(), blocks[i].words, for_radius.raw, for_angle.raw);
    const auto pair = packed::box_muller(unit_floats(for_radius), unit_floats(for_angle));
    hn::StoreInterleaved2(pair.sine.raw, pair.cosine.raw, hn::ScalableTag<float>(), values + 4 * i);
  }
  return i;
}

#endif

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {

void generate_blocks(const numerics::PhiloxStream& stream, numerics::PhiloxBlock* blocks, int64_t count) {
  for (int64_t i = RUNNEL_FOR_TARGET(generate_vectors)(stream, blocks, count); i < count; ++i)
    blocks[i] = stream.block(i);
}

void normal_floats(const numerics::PhiloxBlock* blocks, float* values, int64_t count) {
  for (int64_t i = RUNNEL_FOR_TARGET(normal_vectors)(blocks, values, count); i < count; ++i) {
    numerics::normal_group(blocks[i], values + 4 * i);
  }
}

}  // namespace runnel::cpu
#endif
