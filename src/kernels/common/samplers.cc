#include "kernels/common/samplers.h"

#include "kernels/common/random_streams.h"

namespace runnel {
namespace {

struct SamplerOp {
  const char* name;
  Distribution distribution;
  Seeding seeding;
  DTypeSet dtypes = FloatTypes::kSet;
  bool has_bounds = false;  // as its last two inputs
  const char* type_attr = "dtype";
};

constexpr DTypeSet kWordTypes = IndexTypes::kSet | DType::kUint32 | DType::kUint64;

constexpr SamplerOp kSamplerOps[] = {
    {"RandomUniform", Distribution::kUniform, Seeding::kAttributes},
    {"StatelessRandomUniform", Distribution::kUniform, Seeding::kSeedInput},
    {"StatelessRandomUniformV2", Distribution::kUniform, Seeding::kKeyAndCounter},
    {"RandomStandardNormal", Distribution::kNormal, Seeding::kAttributes},
    {"StatelessRandomNormal", Distribution::kNormal, Seeding::kSeedInput},
    {"StatelessRandomNormalV2", Distribution::kNormal, Seeding::kKeyAndCounter},
    {"TruncatedNormal", Distribution::kTruncatedNormal, Seeding::kAttributes},
    {"StatelessTruncatedNormal", Distribution::kTruncatedNormal, Seeding::kSeedInput},
    {"StatelessTruncatedNormalV2", Distribution::kTruncatedNormal, Seeding::kKeyAndCounter},
    {"RandomUniformInt", Distribution::kInteger, Seeding::kAttributes, IndexTypes::kSet, true, "Tout"},
    {"StatelessRandomUniformInt", Distribution::kInteger, Seeding::kSeedInput, IndexTypes::kSet, true},
    {"StatelessRandomUniformIntV2", Distribution::kInteger, Seeding::kKeyAndCounter, kWordTypes, true},
    {"StatelessRandomUniformFullInt", Distribution::kInteger, Seeding::kSeedInput, kWordTypes},
    {"StatelessRandomUniformFullIntV2", Distribution::kInteger, Seeding::kKeyAndCounter, kWordTypes},
};

void read_bounds(const KernelContext& context, DType dtype, Draw& draw) {
  dispatch(IntegerTypes{}, dtype, [&]<class T>() {
    const T lowest = *context.input(context.input_count() - 2).require_rank(0, "minval").data<T>();
    const T limit = *context.input(context.input_count() - 1).require_rank(0, "maxval").data<T>();
    require(lowest < limit, "minval must be below maxval, but ", lowest, " is not below ", limit);
    draw.lowest = static_cast<std::make_unsigned_t<T>>(lowest);
    draw.range = static_cast<std::make_unsigned_t<T>>(limit) - draw.lowest;
  });
}

class Sampler {
 public:
  Sampler(const KernelSetup& setup, const SamplerOp* op, FillWithSamples fill)
      : op_(*op), source_(setup, op->seeding, 1), fill_(fill) {}

  void operator()(KernelContext& context) const {
    const MutableTensorView output = context.allocate_output(0, context.input(0).require_rank(1, "shape").to_ints());
    Draw draw{op_.distribution, source_.take(context, output.size() * numerics::kBlocksReservedPerElement)};
    if (output.size() == 0) return;
    if (op_.has_bounds) read_bounds(context, output.dtype(), draw);
    fill_(context, draw, output);
  }

 private:
  const SamplerOp& op_;
  StreamSource source_;
  FillWithSamples fill_;
};

// Answers whichever of key, counter and algorithm the op has as outputs.
struct GetKeyCounterAlg {
  void operator()(KernelContext& context) const {
    if (context.input_count() == 1) {
      const numerics::PhiloxStream stream = stream_from_seed(context.input(0));
      *context.allocate_output(0, {1}).data<uint64_t>() = stream.key;
      auto* counter = context.allocate_output(1, {2}).data<uint64_t>();
      counter[0] = stream.counter_low;
      counter[1] = stream.counter_high;
    }
    if (context.output_count() != 2) {
      *context.allocate_output(context.output_count() - 1, {}).data<int32_t>() = kPhiloxAlgorithm;
    }
  }
};

}  // namespace

void add_samplers(KernelTable& table, FillWithSamples fill) {
  for (const SamplerOp& op : kSamplerOps) {
    table.add_untyped<Sampler>(op.name, &op, fill)
        .typed_by(op.type_attr)
        .types(op.dtypes)
        .host_inputs({0, 1, 2, 3, 4, 5});
  }
  for (const char* op : {"StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg", "StatelessRandomGetAlg"}) {
    table.add_untyped<GetKeyCounterAlg>(op).host_inputs({0}).host_outputs({0, 1, 2});
  }
}

}  // namespace runnel
