// Random ops. The stateless ones take a seed, or a key and a counter, as inputs.
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {
namespace {

void multinomial_shape(ShapeContext& context) {
  const int64_t samples = context.scalar_int(1).value_or(kUnknownDim);
  context.set_output(0, Dims{context.input(0).with_rank(2).dim(0), samples < 0 ? kUnknownDim : samples});
}

void key_and_counter_shape(ShapeContext& context) {
  context.set_output(0, Dims{1});
  context.set_output(1, Dims{2});
  if (context.output_count() == 3) context.set_output(2, PartialShape::scalar());
}

void generator_state_shape(ShapeContext& context) { context.set_output(0, Dims{3}); }

}  // namespace

void register_random_ops(OpRegistry& ops) {
  ops.add(
      "Multinomial(logits: T, num_samples: int32) -> (output: output_dtype) [seed: int = 0, seed2: int = 0, T: type in "
      "{real}, output_dtype: type in {index} = int64] stateful",
      multinomial_shape, no_gradient);
  ops.add("RandomShuffle(value: T) -> (output: T) [seed: int = 0, seed2: int = 0, T: type] stateful", same_shape,
          no_gradient);
  ops.add(
      "RandomStandardNormal|RandomUniform|TruncatedNormal(shape: T) -> (output: dtype) [seed: int = 0, seed2: int = 0, "
      "dtype: type in {floats}, T: type in {index}] stateful",
      shape_from_input<0>, no_gradient);
  ops.add(
      "RandomUniformInt(shape: T, minval: Tout, maxval: Tout) -> (output: Tout) [seed: int = 0, seed2: int = 0, Tout: "
      "type in {index}, T: type in {index}] stateful",
      shape_from_input<0>, no_gradient);
  ops.add(
      "StatelessMultinomial(logits: T, num_samples: int32, seed: Tseed) -> (output: output_dtype) [T: type in {real}, "
      "Tseed: type in {index} = int64, output_dtype: type in {index} = int64]",
      multinomial_shape, no_gradient);
  ops.add("StatelessRandomGetAlg() -> (alg: int32) stateful", scalar_shape, no_gradient);
  ops.add(
      "StatelessRandomGetKeyCounter(seed: Tseed) -> (key: uint64, counter: uint64) [Tseed: type in {index} = int64]",
      key_and_counter_shape, no_gradient);
  ops.add(
      "StatelessRandomGetKeyCounterAlg(seed: Tseed) -> (key: uint64, counter: uint64, alg: int32) [Tseed: type in "
      "{index} = int64]",
      key_and_counter_shape, no_gradient);
  ops.add(
      "StatelessRandomNormal|StatelessRandomUniform|StatelessTruncatedNormal(shape: T, seed: Tseed) -> (output: dtype) "
      "[dtype: type in {floats} = float, T: type in {index} = int32, Tseed: type in {index} = int64]",
      shape_from_input<0>, no_gradient);
  ops.add(
      "StatelessRandomNormalV2|StatelessRandomUniformV2|StatelessTruncatedNormalV2(shape: Tshape, key: uint64, "
      "counter: uint64, alg: int32) -> (output: dtype) [dtype: type in {floats} = float, Tshape: type in {index} = "
      "int32]",
      shape_from_input<0>, no_gradient);
  ops.add(
      "StatelessRandomUniformFullInt(shape: T, seed: Tseed) -> (output: dtype) [dtype: type in {index, uint32, uint64} "
      "= uint64, T: type in {index} = int32, Tseed: type in {index, uint32, uint64} = int64]",
      shape_from_input<0>, no_gradient);
  ops.add(
      "StatelessRandomUniformFullIntV2(shape: Tshape, key: uint64, counter: uint64, alg: int32) -> (output: dtype) "
      "[dtype: type in {index, uint32, uint64} = uint64, Tshape: type in {index} = int32]",
      shape_from_input<0>, no_gradient);
  ops.add(
      "StatelessRandomUniformInt(shape: T, seed: Tseed, minval: dtype, maxval: dtype) -> (output: dtype) [dtype: type "
      "in {index}, T: type in {index}, Tseed: type in {index} = int64]",
      shape_from_input<0>, no_gradient);
  ops.add(
      "StatelessRandomUniformIntV2(shape: Tshape, key: uint64, counter: uint64, alg: int32, minval: dtype, maxval: "
      "dtype) -> (output: dtype) [dtype: type in {index, uint32, uint64}, Tshape: type in {index} = int32]",
      shape_from_input<0>, no_gradient);
  ops.add("RngReadAndSkip(resource: resource, alg: int32, delta: uint64) -> (value: int64) stateful",
          generator_state_shape, no_gradient);
}

}  // namespace runnel
