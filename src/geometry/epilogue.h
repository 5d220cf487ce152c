// The element-wise ops that a node applies to its product, and the operands that suit them.
#pragma once

#include <functional>
#include <vector>

#include "base/attrs.h"
#include "base/shape.h"

namespace runnel {

enum class StageKind : uint8_t { kAdd, kSubtract, kMultiply, kMaximum, kMinimum, kRelu, kRelu6, kLeakyRelu };

// How the values of an accepted operand are spread over the output, whose last axis has the channels.
enum class Spread : uint8_t { kScalar, kPerChannel, kPerElement };

inline Spread spread_of(int64_t operand_size, const Dims& output) {
  return operand_size == 1               ? Spread::kScalar
         : operand_size == output.back() ? Spread::kPerChannel
                                         : Spread::kPerElement;
}

// What a node asks for: the `epilogue` of the planner's _Epilogue* ops, the `fused_ops` of upstream's _Fused* ops, or
// nothing. The operands are the inputs after the first two.
struct EpilogueSpec {
  static constexpr int kMaxOps = 8;

  // A batch norm's are scale, offset, mean and variance.
  enum class Operands : uint8_t { kNone, kBroadcast, kBias, kBatchNorm };
  struct Op {
    StageKind kind;
    Operands operands;
    int first_input = 0;
  };

  explicit EpilogueSpec(const Attrs& attrs);

  bool empty() const { return ops.empty(); }
  // Whether the operands suit an output of this shape. If not, it fails unless the kernel may decline.
  bool accepts(const Dims& output, bool channels_last, int given_inputs,
               const std::function<Dims(int)>& input_shape) const;

  std::vector<Op> ops;
  int input_count = 2;
  bool may_decline;  // true of the planner's ops
  float epsilon;
  float leaky_alpha;
};

}  // namespace runnel
