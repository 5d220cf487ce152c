#include "kernels/common/placing.h"

#include "backend/kernel_table.h"
#include "geometry/gather.h"

namespace runnel {
namespace {

struct DynamicPartition {
  void operator()(KernelContext& context) const {
    device::partition_rows(context, trailing_sizes(context.input(0).shape(), context.input(1).shape()));
  }
};

struct DynamicStitch {
  void operator()(KernelContext& context) const {
    const int count = context.input_count() / 2;
    const Dims shape = trailing_sizes(context.input(count).shape(), context.input(0).shape());
    for (int i = 1; i < count; ++i) {
      const Dims row_shape = trailing_sizes(context.input(count + i).shape(), context.input(i).shape());
      require(row_shape == shape, "data[0] has rows of shape ", shape, ", but data[", i, "] of shape ", row_shape);
    }
    device::stitch_rows(context, shape);
  }
};

struct SparseToDense {
  explicit SparseToDense(const Attrs& attrs) : checks_order(attrs.get_bool("validate_indices")) {}

  void operator()(KernelContext& context) const {
    const TensorView indices = context.input(0);
    const TensorView values = context.input(2);
    if (indices.rank() > 2) indices.require_rank(2, "sparse_indices");
    const int64_t count = indices.rank() > 0 ? indices.dim(0) : 1;
    const int64_t rank = indices.rank() > 1 ? indices.dim(1) : 1;
    const Dims shape = context.input(1).require_rank(1, "output_shape").to_ints();
    require(shape.size() == rank, "output_shape ", shape, " must have ", rank, " entries, as each index has");
    require(values.rank() == 0 || (values.rank() == 1 && values.size() == count), "sparse_values must be a scalar or ",
            count, " values, but has shape ", values.shape());
    const MutableTensorView dense =
        allocate_filled(context, 0, shape, scalar_element(context.input(3), "default_value"));
    device::place_values(context, count, checks_order, dense);
  }

  bool checks_order;
};

}  // namespace

std::string negative_stitch_index(int input, int64_t index) {
  return cat("indices[", input, "] holds the negative index ", index);
}

std::string misplaced_entry(int64_t entry, const Dims& shape, int64_t position, bool is_repeated) {
  return cat("indices[", entry, "] = ", coordinates_of(shape, position),
             is_repeated ? " is repeated" : " is out of order; SparseReorder sorts indices");
}

void register_placing_kernels(KernelTable& table) {
  table.add_untyped<DynamicPartition>("DynamicPartition").types(device::movable_types());
  table.add_untyped<DynamicStitch>("DynamicStitch").types(device::movable_types());
  table.add_untyped<DynamicStitch>("ParallelDynamicStitch").types(device::movable_types());
  table.add_untyped<SparseToDense>("SparseToDense").types(device::movable_types()).host_inputs({1});
}

}  // namespace runnel
