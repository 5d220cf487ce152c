#include "kernels/cpu/products/epilogue.h"

#include <algorithm>

#include "kernels/cpu/products/strip.h"
#include "kernels/cpu/products/working_type.h"
#include "numerics/batch_norm.h"

namespace runnel::cpu {
namespace {

const float* repeated(KernelContext& context, float value, int64_t count) {
  float* values = context.scratch<float>(count);
  std::fill_n(values, count, value);
  return values;
}

}  // namespace

void Epilogue::add_batch_norm(KernelContext& context, const float* scale, const float* offset, const float* mean,
                              const float* variance, float epsilon) {
  float* factor = context.scratch<float>(channels);
  for (int64_t i = 0; i < channels; ++i) factor[i] = batch_norm::factor(scale[i], variance[i], epsilon);
  add(StageKind::kSubtract, mean);
  add(StageKind::kMultiply, factor);
  add(StageKind::kAdd, offset);
}

// A strip with no terms loads its tiles, finishes them and stores them.
void apply_epilogue(KernelContext& context, const Epilogue& epilogue, const float* source, float* target,
                    int64_t size) {
  if (size == 0) return;
  constexpr int64_t kRowsPerStrip = 12;
  const int64_t channels = epilogue.channels;
  const StripKernels<float> kernels = strip_kernels<float>(false);
  context.parallel_for(size / channels, channels / 2 + 4, [&](int64_t first, int64_t last) {
    RowOffsets rows;
    for (; first < last; first += kRowsPerStrip) {
      const int64_t count = std::min(kRowsPerStrip, last - first);
      for (int64_t i = 0; i < count; ++i) rows.a[i] = rows.c[i] = (first + i) * channels;
      rows.close(count);
      for (int64_t column = 0; column < channels; column += kernels.panel_width) {
        kernels.multiply({.rows = &rows,
                          .columns = std::min(kernels.panel_width, channels - column),
                          .a = source,
                          .initial = source + column,
                          .c = target + column,
                          .epilogue = &epilogue,
                          .channel = column,
                          .element = column});
      }
    }
  });
}

bool bind_epilogue(KernelContext& context, const EpilogueSpec& spec, const Dims& shape, bool channels_last,
                   Epilogue& epilogue) {
  using Operands = EpilogueSpec::Operands;
  if (spec.empty()) return true;
  if (!spec.accepts(shape, channels_last, context.input_count(), [&](int i) { return context.input(i).shape(); })) {
    context.decline();
    return false;
  }
  epilogue.channels = shape.back();
  epilogue.leaky_alpha = spec.leaky_alpha;
  for (const EpilogueSpec::Op& op : spec.ops) {
    const auto operand = [&](int i) { return read_floats(context, op.first_input + i); };
    if (op.operands == Operands::kNone) {
      epilogue.add(op.kind);
    } else if (op.operands == Operands::kBatchNorm) {
      epilogue.add_batch_norm(context, operand(0), operand(1), operand(2), operand(3), spec.epsilon);
    } else if (const Spread spread = spread_of(context.input(op.first_input).size(), shape);
               spread == Spread::kScalar) {
      epilogue.add(op.kind, repeated(context, *operand(0), epilogue.channels));
    } else {
      epilogue.add(op.kind, operand(0), spread == Spread::kPerElement);
    }
  }
  return true;
}

}  // namespace runnel::cpu
