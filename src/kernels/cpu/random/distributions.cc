// Fills a tensor with independent samples.
#include "numerics/distributions.h"

#include <cstring>

#include "kernels/common/samplers.h"
#include "kernels/cpu/random/vector_loops.h"

namespace runnel::cpu {
namespace {

using numerics::kGroupSize;
using numerics::PhiloxBlock;
using numerics::PhiloxStream;

constexpr int64_t kTileGroups = 256;

// A distribution makes `count` whole groups, at most a tile, from group `first` on. Its cost is in cycles per group.

template <class T>
struct Uniform {
  static constexpr int kCost = 12;

  void operator()(const PhiloxStream& stream, int64_t first, int64_t count, T* __restrict values) const {
    PhiloxBlock blocks[kTileGroups];
    generate_blocks(stream.skipped(first), blocks, count);
    for (int64_t i = 0; i < count; ++i) numerics::uniform_group(blocks[i], values + i * kGroupSize<T>);
  }
};

void make_normal(const PhiloxBlock* blocks, float* values, int64_t count) { normal_floats(blocks, values, count); }

template <class T>
void make_normal(const PhiloxBlock* blocks, T* values, int64_t count) {
  for (int64_t i = 0; i < count; ++i) numerics::normal_group(blocks[i], values + i * kGroupSize<T>);
}

template <class T>
struct Normal {
  static constexpr int kCost = std::is_same_v<T, float> ? 24 : 200;

  void operator()(const PhiloxStream& stream, int64_t first, int64_t count, T* values) const {
    PhiloxBlock blocks[kTileGroups];
    generate_blocks(stream.skipped(first), blocks, count);
    make_normal(blocks, values, count);
  }
};

// Most groups need only their first block, so those are transformed together.
template <class T>
struct TruncatedNormal {
  static constexpr int kCost = Normal<Wide<T>>::kCost + 100;

  void operator()(const PhiloxStream& stream, int64_t first, int64_t count, T* values) const {
    const auto first_block = [&](int64_t i) { return (first + i) * numerics::kBlocksPerTruncatedGroup<T>; };
    PhiloxBlock blocks[kTileGroups];
    for (int64_t i = 0; i < count; ++i) blocks[i] = stream.block(first_block(i));
    Wide<T> candidates[kTileGroups * kGroupSize<T>];
    make_normal(blocks, candidates, count);
    for (int64_t i = 0; i < count; ++i) {
      T* group = values + i * kGroupSize<T>;
      const int filled = numerics::accept_normals(candidates + i * kGroupSize<T>, kGroupSize<T>, group, 0);
      numerics::complete_truncated_group(stream, first_block(i) + 1, group, filled);
    }
  }
};

template <class Unsigned>
struct Integer {
  static constexpr int kCost = 60;

  void operator()(const PhiloxStream& stream, int64_t first, int64_t count, Unsigned* values) const {
    PhiloxBlock blocks[kTileGroups];
    generate_blocks(stream.skipped(first), blocks, count);
    for (int64_t i = 0; i < count; ++i) {
      numerics::integer_group(blocks[i], lowest, range, values + i * kGroupSize<Unsigned>);
    }
  }

  Unsigned lowest;
  Unsigned range;
};

template <template <class> class Sampler, class T>
void fill(KernelContext& context, const Sampler<T>& sampler, const PhiloxStream& stream,
          const MutableTensorView& output) {
  const int64_t groups = output.size() / kGroupSize<T>;
  context.parallel_for(groups, Sampler<T>::kCost, [&](int64_t first, int64_t last) {
    for (; first < last; first += kTileGroups) {
      sampler(stream, first, minimum(kTileGroups, last - first), output.data<T>() + first * kGroupSize<T>);
    }
  });
  if (const int64_t rest = output.size() % kGroupSize<T>; rest > 0) {
    T last_group[kGroupSize<T>];
    sampler(stream, groups, 1, last_group);
    std::memcpy(output.data<T>() + groups * kGroupSize<T>, last_group, rest * sizeof(T));
  }
}

void fill_with_samples(KernelContext& context, const Draw& draw, const MutableTensorView& output) {
  if (draw.distribution == Distribution::kInteger) {
    const Integer<uint32_t> narrow{static_cast<uint32_t>(draw.lowest), static_cast<uint32_t>(draw.range)};
    if (element_size(output.dtype()) == sizeof(uint32_t)) return fill(context, narrow, draw.stream, output);
    return fill(context, Integer<uint64_t>{draw.lowest, draw.range}, draw.stream, output);
  }
  dispatch(FloatTypes{}, output.dtype(), [&]<class T>() {
    if (draw.distribution == Distribution::kUniform) return fill(context, Uniform<T>(), draw.stream, output);
    if (draw.distribution == Distribution::kNormal) return fill(context, Normal<T>(), draw.stream, output);
    fill(context, TruncatedNormal<T>(), draw.stream, output);
  });
}

}  // namespace

void register_distribution_kernels(KernelTable& table) { add_samplers(table, fill_with_samples); }

}  // namespace runnel::cpu
