// Kernels that fill a tensor of a given shape with independent samples.
#include "numerics/distributions.h"

#include <cstring>

#include "kernels/cpu/random/streams.h"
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

  explicit Uniform(const KernelContext& /*context*/) {}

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

  explicit Normal(const KernelContext& /*context*/) {}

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

  explicit TruncatedNormal(const KernelContext& /*context*/) {}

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

template <class T>
class AnyInteger {
 public:
  static constexpr int kCost = 60;

  explicit AnyInteger(const KernelContext& /*context*/) {}

  void operator()(const PhiloxStream& stream, int64_t first, int64_t count, T* values) const {
    PhiloxBlock blocks[kTileGroups];
    generate_blocks(stream.skipped(first), blocks, count);
    for (int64_t i = 0; i < count; ++i) {
      numerics::integer_group(blocks[i], lowest_, range_, reinterpret_cast<Unsigned*>(values) + i * kGroupSize<T>);
    }
  }

 protected:
  using Unsigned = std::make_unsigned_t<T>;

  Unsigned lowest_ = 0;
  Unsigned range_ = 0;
};

// The bounds are the last two inputs.
template <class T>
struct BoundedInteger : AnyInteger<T> {
  explicit BoundedInteger(const KernelContext& context) : AnyInteger<T>(context) {
    const T lowest = *context.input(context.input_count() - 2).require_rank(0, "minval").data<T>();
    const T limit = *context.input(context.input_count() - 1).require_rank(0, "maxval").data<T>();
    require(lowest < limit, "minval must be below maxval, but ", lowest, " is not below ", limit);
    this->lowest_ = lowest;
    this->range_ = subtract(limit, lowest);
  }
};

template <template <class> class Distribution>
struct Sample {
  template <class T>
  class Kernel {
   public:
    Kernel(const KernelSetup& setup, Seeding seeding) : source_(setup, seeding, 1) {}

    void operator()(KernelContext& context) const {
      const MutableTensorView output = context.allocate_output(0, context.input(0).require_rank(1, "shape").to_ints());
      const PhiloxStream stream = source_.take(context, output.size() * numerics::kBlocksReservedPerElement);
      if (output.size() == 0) return;
      const Distribution<T> distribution(context);
      const int64_t groups = output.size() / kGroupSize<T>;
      context.parallel_for(groups, Distribution<T>::kCost, [&](int64_t first, int64_t last) {
        for (; first < last; first += kTileGroups) {
          distribution(stream, first, minimum(kTileGroups, last - first), output.data<T>() + first * kGroupSize<T>);
        }
      });
      if (const int64_t rest = output.size() % kGroupSize<T>; rest > 0) {
        T last_group[kGroupSize<T>];
        distribution(stream, groups, 1, last_group);
        std::memcpy(output.data<T>() + groups * kGroupSize<T>, last_group, rest * sizeof(T));
      }
    }

   private:
    StreamSource source_;
  };
};

// Answers whichever of key, counter and algorithm the op has as outputs.
struct GetKeyCounterAlg {
  void operator()(KernelContext& context) const {
    if (context.input_count() == 1) {
      const PhiloxStream stream = stream_from_seed(context.input(0));
      *context.allocate_output(0, {1}).data<uint64_t>() = stream.key;
      auto* counter = context.allocate_output(1, {2}).data<uint64_t>();
      counter[0] = stream.counter_low;
      counter[1] = stream.counter_high;
    }
    if (context.output_count() != 2)
      *context.allocate_output(context.output_count() - 1, {}).data<int32_t>() = kPhiloxAlgorithm;
  }
};

template <template <class> class Distribution, class TypeList>
void add_sampler(KernelTable& table, const char* op, Seeding seeding, const char* type_attr = "dtype") {
  table.add<Sample<Distribution>::template Kernel, TypeList>(op, seeding).typed_by(type_attr);
}

}  // namespace

void register_distribution_kernels(KernelTable& table) {
  using WordTypes = Types<int32_t, int64_t, uint32_t, uint64_t>;
  add_sampler<Uniform, FloatTypes>(table, "RandomUniform", Seeding::kAttributes);
  add_sampler<Uniform, FloatTypes>(table, "StatelessRandomUniform", Seeding::kSeedInput);
  add_sampler<Uniform, FloatTypes>(table, "StatelessRandomUniformV2", Seeding::kKeyAndCounter);
  add_sampler<Normal, FloatTypes>(table, "RandomStandardNormal", Seeding::kAttributes);
  add_sampler<Normal, FloatTypes>(table, "StatelessRandomNormal", Seeding::kSeedInput);
  add_sampler<Normal, FloatTypes>(table, "StatelessRandomNormalV2", Seeding::kKeyAndCounter);
  add_sampler<TruncatedNormal, FloatTypes>(table, "TruncatedNormal", Seeding::kAttributes);
  add_sampler<TruncatedNormal, FloatTypes>(table, "StatelessTruncatedNormal", Seeding::kSeedInput);
  add_sampler<TruncatedNormal, FloatTypes>(table, "StatelessTruncatedNormalV2", Seeding::kKeyAndCounter);
  add_sampler<BoundedInteger, IndexTypes>(table, "RandomUniformInt", Seeding::kAttributes, "Tout");
  add_sampler<BoundedInteger, IndexTypes>(table, "StatelessRandomUniformInt", Seeding::kSeedInput);
  add_sampler<BoundedInteger, WordTypes>(table, "StatelessRandomUniformIntV2", Seeding::kKeyAndCounter);
  add_sampler<AnyInteger, WordTypes>(table, "StatelessRandomUniformFullInt", Seeding::kSeedInput);
  add_sampler<AnyInteger, WordTypes>(table, "StatelessRandomUniformFullIntV2", Seeding::kKeyAndCounter);
  for (const char* op : {"StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg", "StatelessRandomGetAlg"}) {
    table.add_untyped<GetKeyCounterAlg>(op);
  }
}

}  // namespace runnel::cpu
