#include "kernels/common/placing.h"

#include <algorithm>

#include "kernels/cpu/array/movement.h"
#include "kernels/cpu/array/positions_by_id.h"
#include "kernels/cpu/sparse/entries.h"

namespace runnel::device {

using namespace cpu;

void partition_rows(KernelContext& context, const Dims& row_shape) {
  const int64_t length = element_count(row_shape);
  const PositionsById groups(context, wide_ints(context, context.input(1)), context.output_count(), "partition");
  for (int i = 0; i < context.output_count(); ++i) {
    gather_rows(context, context.input(0).raw(), groups[i].data(), length,
                context.allocate_output(i, Dims{std::ssize(groups[i])}.append(row_shape)));
  }
}

void stitch_rows(KernelContext& context, const Dims& row_shape) {
  const int count = context.input_count() / 2;
  int64_t rows = 0;
  for (int i = 0; i < count; ++i) {
    for (const int64_t index : context.input(i).values<int32_t>()) {
      if (index < 0) fail(Code::kInvalidArgument, negative_stitch_index(i, index));
      rows = std::max(rows, index + 1);
    }
  }
  const RunCopier run(context.input(count).dtype(), element_count(row_shape));
  const MutableTensorView merged = allocate_filled(context, 0, Dims{rows}.append(row_shape), kZeros);
  for (int i = 0; i < count; ++i) {
    const auto indices = wide_ints(context, context.input(i));
    run.scatter(std::ssize(indices), indices.data(), context.input(count + i).data<char>(), run.bytes(),
                merged.data<char>());
  }
}

void place_values(KernelContext& context, int64_t count, bool checks_order, const MutableTensorView& dense) {
  const Dims shape = dense.shape();
  const int64_t* coordinates = wide_ints(context, context.input(0)).data();
  auto* positions = context.scratch<int64_t>(count);
  for (int64_t i = 0; i < count; ++i) {
    positions[i] = dense_position(coordinates, i, shape);
    if (checks_order && i > 0 && positions[i] <= positions[i - 1]) {
      fail(Code::kInvalidArgument, misplaced_entry(i, shape, positions[i], positions[i] == positions[i - 1]));
    }
  }
  const TensorView values = context.input(2);
  const RunCopier element(dense.dtype(), 1);
  element.scatter(count, positions, values.data<char>(), values.rank() == 0 ? 0 : element.bytes(), dense.data<char>());
}

}  // namespace runnel::device
