// The planner's fused gather and segment sum. The indices move through the sort in place of the row numbers, so the
// gathered rows are never written.
#include "geometry/gathered_sum.h"

#include "backend/kernel_table.h"
#include "kernels/cuda/segment/reduce.cuh"
#include "numerics/segment_ops.h"

namespace runnel::cuda {
namespace {

// A mask cannot be examined without waiting, so the rows that it blanks are read from one more row after the data.
struct MaskedRow {
  Keys rows;
  const bool* mask;

  __device__ int64_t operator()(int64_t i) const { return mask[i] ? rows.data[i] : rows.count; }
};

__global__ void copy_and_extend(const float* data, int64_t size, const float* filler, int64_t total, float* output) {
  for (int64_t i = first_item(); i < total; i += item_step()) output[i] = i < size ? data[i] : *filler;
}

const float* with_blank_row(KernelContext& context, const TensorView& data, int64_t width, const float* filler) {
  const int64_t total = checked_add(data.size(), width);
  auto* extended = context.scratch<float>(total);
  launch(context, copy_and_extend, grid_for(total), data.data<float>(), data.size(), filler, total, extended);
  return extended;
}

struct GatheredSegmentSum {
  explicit GatheredSegmentSum(bool is_masked) : is_masked(is_masked) {}

  void operator()(KernelContext& context) const {
    const TensorView data = context.input(0);
    const TensorView indices = context.input(1);
    const TensorView ids = context.input(3);
    if (!gathers_a_row_per_id(context) || data.dim(0) >= INT32_MAX) return context.decline();
    // Extending the data must cost less than gathering would.
    if (is_masked && (!masks_whole_rows(context) || data.dim(0) > indices.size())) return context.decline();
    const int64_t count = context.input(4).to_int("num_segments");
    const Dims shape = sparse_segment_shape(data.shape(), indices.shape(), ids.shape(), count).dims();
    const MutableTensorView output = context.allocate_output(0, shape);

    Rows source{data.dtype(), data.raw(), element_count(shape.slice(1))};
    Keys rows =
        checked_keys(context, "indices", indices_of(indices), data.dim(0), Negatives::kReported, Numbers::kWithout);
    if (is_masked) {
      source.data = with_blank_row(context, data, source.width, context.input(6).data<float>());
      rows = make_keys(context, MaskedRow{rows, context.input(5).data<bool>()}, rows.size, rows.count + 1,
                       Numbers::kWithout);
    }
    const Keys keys =
        checked_keys(context, "segment_ids", indices_of(ids), count, Negatives::kDropped, Numbers::kWithout);
    Groups groups = sort_by_key(context, keys, rows.data);
    add_spans(context, groups);
    reduce_groups(context, segment::kSum, source, groups, output);
  }

  bool is_masked;
};

}  // namespace

void register_gathered_sum_kernels(KernelTable& table) {
  table.add_untyped<GatheredSegmentSum>("_GatheredSegmentSum", false).types(DType::kFloat).host_inputs({2, 4});
  table.add_untyped<GatheredSegmentSum>("_MaskedGatheredSegmentSum", true).types(DType::kFloat).host_inputs({2, 4});
}

}  // namespace runnel::cuda
