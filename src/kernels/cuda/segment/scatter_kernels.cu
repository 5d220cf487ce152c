// Scatters into a variable, into a copy of a tensor, or into zeros. The launches that check come before those that
// write, and those do nothing once the run has failed.
#include "backend/kernel_table.h"
#include "kernels/cuda/segment/reduce.cuh"
#include "numerics/elementwise.h"
#include "numerics/segment_ops.h"

namespace runnel::cuda {
namespace {

using segment::Update;

// The target's row for an update.
struct RowOf {
  IndexArray indices;
  int depth;
  uint32_t bounds[kMaxRank];
  ErrorSite site;  // null if bad indices are ignored

  __device__ int64_t operator()(int64_t update) const {
    uint32_t row = 0;
#pragma unroll 1
    for (int axis = 0; axis < depth; ++axis) {
      const int64_t position = update * depth + axis;
      const int64_t coordinate = indices[position];
      if (coordinate < 0 || coordinate >= bounds[axis]) {
        if (site.record) site.report(position, coordinate);
        return -1;
      }
      row = row * bounds[axis] + static_cast<uint32_t>(coordinate);
    }
    return row;
  }
};

Keys target_rows(KernelContext& context, const TensorView& indices, const ScatterLayout& layout, bool ignore_bad,
                 Numbers numbers) {
  RowOf row_of{indices_of(indices), layout.bounds.size()};
  for (int axis = 0; axis < row_of.depth; ++axis) {
    require_small_keys(layout.update_count, layout.bounds[axis]);
    row_of.bounds[axis] = static_cast<uint32_t>(layout.bounds[axis]);
  }
  if (!ignore_bad) {
    row_of.site = error_site(context, [bounds = layout.bounds](int64_t position, int64_t value) {
      return describe_bad_coordinate(position, value, bounds);
    });
  }
  return make_keys(context, row_of, layout.update_count, layout.target_rows, numbers);
}

__global__ void repeat_element(const char* element, int bytes, int64_t row_bytes, char* row) {
  for (int64_t i = first_item(); i < row_bytes; i += item_step()) row[i] = element[i & (bytes - 1)];
}

Rows update_rows(KernelContext& context, const TensorView& updates, const ScatterLayout& layout) {
  if (!layout.is_broadcast || layout.target_rows == 0) return {updates.dtype(), updates.raw(), layout.width};
  const auto bytes = static_cast<int>(element_size(updates.dtype()));
  const int64_t row_bytes = layout.width * bytes;
  auto* row = context.scratch<char>(row_bytes);
  launch(context, repeat_element, grid_for(row_bytes), updates.data<char>(), bytes, row_bytes, row);
  return {updates.dtype(), row, layout.width, true};
}

// A thread for each column of each sorted update.
template <class T>
struct SortedUpdates {
  Groups groups;
  RunGuard guard;
  const T* updates;
  int64_t stride;
  Divisor<uint64_t> width;
  T* target;

  // Calls visit(entry, column, element of the target) if this thread has an entry that is not dropped.
  template <class Visit>
  __device__ void visit_own(Visit visit) const {
    auto entry = static_cast<uint64_t>(first_item());
    const uint64_t column = width.split(entry);
    if (entry >= groups.size || guard.failed()) return;
    const uint32_t key = groups.keys[entry];
    if (key < groups.key_count) visit(static_cast<uint32_t>(entry), column, target[key * width.value() + column]);
  }
  __device__ T update(uint32_t entry, uint64_t column) const { return updates[groups.rows[entry] * stride + column]; }
};

template <class T>
__global__ void assign_last(const SortedUpdates<T> sorted) {
  sorted.visit_own([&](uint32_t entry, uint64_t column, T& element) {
    if (sorted.groups.ends_group(entry)) element = sorted.update(entry, column);
  });
}

template <class T>
__global__ void divide_in_turn(const SortedUpdates<T> sorted) {
  sorted.visit_own([&](uint32_t entry, uint64_t column, T& element) {
    if (!sorted.groups.starts_group(entry)) return;
    Wide<T> value = widen(element);
    do {
      value = numerics::quotient(value, widen(sorted.update(entry, column)));
    } while (!sorted.groups.ends_group(entry++));
    element = narrow<T>(value);
  });
}

template <class T>
__global__ void find_zeros(const T* divisors, int64_t size, ErrorSite site) {
  for (int64_t i = first_item(); i < size; i += item_step()) {
    if (divisors[i] == 0) site.report(i, 0);
  }
}

// Rows are seen as elements of T, whatever their dtype.
template <class T>
void launch_sorted(KernelContext& context, void (*kernel)(SortedUpdates<T>), const Rows& updates, const Keys& rows,
                   const MutableTensorView& target) {
  const auto width = static_cast<int64_t>(updates.width * element_size(updates.dtype) / sizeof(T));
  const SortedUpdates<T> sorted{
      sort_by_key(context, rows, rows.numbers), run_guard(context),       static_cast<const T*>(updates.data),
      updates.is_repeated ? 0 : width,          Divisor<uint64_t>(width), target.data<T>()};
  launch(context, kernel, grid_for(rows.size * width), sorted);
}

// Moves rows in the widest words that fit them.
template <int kBytes = kPackBytes>
void assign_rows(KernelContext& context, const Rows& updates, const Keys& rows, const MutableTensorView& target) {
  if constexpr (kBytes > 1) {
    if (updates.width * element_size(updates.dtype) % kBytes != 0 || !are_aligned(kBytes, updates.data, target.raw())) {
      return assign_rows<kBytes / 2>(context, updates, rows, target);
    }
  }
  using Word = std::conditional_t<(kBytes >= 4), Pack<uint32_t, (kBytes + 3) / 4>, Pack<uint8_t, kBytes>>;
  launch_sorted(context, assign_last<Word>, updates, rows, target);
}

template <class T>
void divide_rows(KernelContext& context, const Rows& updates, const Keys& rows, const MutableTensorView& target) {
  if constexpr (std::is_integral_v<T>) {
    const int64_t size = updates.is_repeated ? 1 : rows.size * updates.width;
    const ErrorSite site =
        error_site(context, [](int64_t position, int64_t /*value*/) { return describe_zero_divisor(position); });
    launch(context, find_zeros<T>, grid_for(size), static_cast<const T*>(updates.data), size, site);
  }
  launch_sorted(context, divide_in_turn<T>, updates, rows, target);
}

// Inputs 1 and 2 are the indices and the updates.
struct Scatter {
  Scatter(const Attrs& attrs, Update update) : update(update), ignore_bad(ignores_bad_indices(attrs)) {}

  void apply(KernelContext& context, const ScatterLayout& layout, const MutableTensorView& target) const {
    if (layout.update_count == 0) return;
    const Rows updates = update_rows(context, context.input(2), layout);
    const bool reduces = update != Update::kAssign && update != Update::kDivide;
    const Keys rows =
        target_rows(context, context.input(1), layout, ignore_bad, reduces ? numbers_for(updates) : Numbers::kWith);
    if (target.size() == 0) return;
    if (reduces) {
      reduce_by_key(context, segment::rule_of(update), updates, rows, target);
    } else if (update == Update::kAssign) {
      assign_rows(context, updates, rows, target);
    } else {
      dispatch(SegmentTypes{}, target.dtype(), [&]<class T>() { divide_rows<T>(context, updates, rows, target); });
    }
  }

  Update update;
  bool ignore_bad;
};

struct VariableScatter : Scatter {
  VariableScatter(const Attrs& attrs, Update update, ScatterLayoutRule layout_of)
      : Scatter(attrs, update), layout_of(layout_of) {}

  void operator()(KernelContext& context) const {
    const MutableTensorView variable = context.variable(0);
    require_update_dtype(variable.dtype(), context.input(2).dtype());
    apply(context, layout_of(variable.shape(), context.input(1).shape(), context.input(2).shape()), variable);
  }

  ScatterLayoutRule layout_of;
};

struct TensorScatter : Scatter {
  using Scatter::Scatter;

  void operator()(KernelContext& context) const {
    const TensorView tensor = context.input(0);
    const ScatterLayout layout = scatter_nd_layout(tensor.shape(), context.input(1).shape(), context.input(2).shape());
    const MutableTensorView output = context.allocate_output(0, tensor.shape());
    if (output.raw() != tensor.raw()) {
      card_of(context).copy(output.raw(), tensor.raw(), tensor.byte_size(), RN_COPY_ON_DEVICE);
    }
    apply(context, layout, output);
  }
};

struct ScatterNd {
  explicit ScatterNd(const Attrs& attrs) : ignore_bad(ignores_bad_indices(attrs)) {}

  void operator()(KernelContext& context) const {
    const TensorView indices = context.input(0);
    const TensorView updates = context.input(1);
    const Dims shape = context.input(2).require_rank(1, "shape").to_ints();
    const MutableTensorView output = context.allocate_output(0, shape);
    const ScatterLayout layout = scatter_nd_layout(shape, indices.shape(), updates.shape());
    const Rows rows{updates.dtype(), updates.raw(), layout.width};
    reduce_by_key(context, segment::kSum, rows, target_rows(context, indices, layout, ignore_bad, numbers_for(rows)),
                  output);
  }

  bool ignore_bad;
};

}  // namespace

void register_scatter_kernels(KernelTable& table) {
  for (const segment::ScatterOps& ops : segment::kScatterOps) {
    const DTypeSet dtypes = among(ops.dtypes, ops.update == Update::kAssign ? kPlainTypes : SegmentTypes::kSet);
    const auto add_variable_form = [&](const char* op, const char* type_attr, ScatterLayoutRule layout_of) {
      if (!op) return;
      table.add_untyped<VariableScatter>(op, ops.update, layout_of).typed_by(type_attr).types(dtypes).updates({0});
    };
    add_variable_form(ops.resource, "dtype", scatter_layout);
    add_variable_form(ops.reference, "T", scatter_layout);
    add_variable_form(ops.resource_nd, "T", scatter_nd_layout);
    add_variable_form(ops.reference_nd, "T", scatter_nd_layout);
    if (ops.tensor_nd) table.add_untyped<TensorScatter>(ops.tensor_nd, ops.update).types(dtypes).in_place({0});
  }
  table.add_untyped<ScatterNd>("ScatterNd").types(SegmentTypes::kSet).host_inputs({2});
}

}  // namespace runnel::cuda
