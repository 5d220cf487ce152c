// Bin counts. With weights they are segment sums; without, they are counted exactly and rounded once.
#include "backend/kernel_table.h"
#include "kernels/cpu/segment/reduce.h"
#include "numerics/segment_ops.h"

namespace runnel::cpu {
namespace {

// The output element that each value falls in, or -1 if the value is beyond the bins.
IndexArray bins_of(KernelContext& context, IndexArray values, int64_t row_length, int64_t bin_count) {
  auto* bins = context.scratch<int64_t>(values.size);
  context.parallel_for(values.size, 4, [&](int64_t first, int64_t last) {
    int64_t row = first / row_length;
    for (int64_t i = first; i < last; ++i) {
      if (i == (row + 1) * row_length) ++row;
      const int64_t value = values[i];
      if (value < 0) fail(Code::kInvalidArgument, describe_negative_value(i, value));
      bins[i] = value < bin_count ? row * bin_count + value : -1;
    }
  });
  return {bins, DType::kInt64, values.size};
}

template <class T>
struct Bincount {
  Bincount(const Attrs& attrs, bool by_row) : by_row(by_row), is_binary(attrs.get_bool_or("binary_output", false)) {}

  void operator()(KernelContext& context) const {
    const TensorView values = context.input(0);
    const TensorView weights = context.input(2);
    const int64_t bin_count = context.input(1).to_int("size");
    const MutableTensorView output =
        context.allocate_output(0, bincount_shape(values.shape(), weights.shape(), bin_count, by_row).dims());
    const int64_t row_length = output.rank() == 2 ? values.dim(1) : values.size();
    const IndexArray bins = bins_of(context, indices_of(values), row_length, bin_count);
    if (weights.size() != 0 && !is_binary) {
      reduce_by_key(context, segment::kSum, {weights.dtype(), weights.raw(), 1}, bins, output);
      return;
    }
    auto* counts = context.scratch<int64_t>(output.size());
    for (int64_t bin = 0; bin < output.size(); ++bin) counts[bin] = 0;
    for (int64_t i = 0; i < bins.size; ++i) {
      if (bins[i] >= 0) ++counts[bins[i]];
    }
    for (int64_t bin = 0; bin < output.size(); ++bin) {
      output.data<T>()[bin] = static_cast<T>(is_binary ? counts[bin] > 0 : counts[bin]);
    }
  }

  bool by_row;
  bool is_binary;
};

}  // namespace

void register_bincount_kernels(KernelTable& table) {
  table.add<Bincount, segment::BinTypes>("Bincount", false);
  table.add<Bincount, segment::BinTypes>("DenseBincount", true);
}

}  // namespace runnel::cpu
