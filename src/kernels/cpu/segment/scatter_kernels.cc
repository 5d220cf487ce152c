// Scatters into a variable, into a copy of a tensor, or into zeros. Every check comes before the first write.
#include <cstring>

#include "backend/kernel_table.h"
#include "base/tensor.h"
#include "kernels/cpu/segment/reduce.h"
#include "numerics/elementwise.h"
#include "numerics/segment_ops.h"

namespace runnel::cpu {
namespace {

using segment::Update;

// Threads that assign share out the target's rows and each read every key, which pays only for large updates.
constexpr int64_t kMinSharedRowBytes = 64;
constexpr int64_t kMinSharedBytes = int64_t{1} << 17;

// The target's row for each update, or -1 where a bad index is ignored.
IndexArray target_rows(KernelContext& context, IndexArray indices, const ScatterLayout& layout, bool ignore_bad) {
  const int depth = layout.bounds.size();
  if (depth == 1 && !ignore_bad) {
    require_in_range(context, "indices", indices, 0, layout.bounds[0]);
    return indices;
  }
  auto* rows = context.scratch<int64_t>(layout.update_count);
  context.parallel_for(layout.update_count, 2 + 3 * depth, [&](int64_t first, int64_t last) {
    for (int64_t update = first; update < last; ++update) {
      uint64_t row = 0;  // may wrap, if a later axis is empty
      bool is_bad = false;
      for (int axis = 0; axis < depth && !is_bad; ++axis) {
        const int64_t position = update * depth + axis;
        const int64_t coordinate = indices[position];
        is_bad = coordinate < 0 || coordinate >= layout.bounds[axis];
        if (is_bad && !ignore_bad) {
          fail(Code::kInvalidArgument, describe_bad_coordinate(position, coordinate, layout.bounds));
        }
        row = row * layout.bounds[axis] + coordinate;
      }
      rows[update] = is_bad ? -1 : static_cast<int64_t>(row);
    }
  });
  return {rows, DType::kInt64, layout.update_count};
}

Rows update_rows(KernelContext& context, const TensorView& updates, const ScatterLayout& layout) {
  if (!layout.is_broadcast) return {updates.dtype(), updates.raw(), layout.width};
  // Strings are only read from here, so copies of their bytes will do.
  const auto bytes = static_cast<int64_t>(element_size(updates.dtype()));
  auto* row = context.scratch<char>(layout.width * bytes);
  for (int64_t column = 0; column < layout.width; ++column) std::memcpy(row + column * bytes, updates.raw(), bytes);
  return {updates.dtype(), row, layout.width, true};
}

void assign_rows(KernelContext& context, const Rows& updates, IndexArray rows, const MutableTensorView& target) {
  const int64_t row_bytes = updates.width * static_cast<int64_t>(element_size(updates.dtype));
  const bool is_shared = row_bytes >= kMinSharedRowBytes && rows.size >= kMinSharedBytes / row_bytes;
  const int64_t parts = is_shared ? context.thread_count() : 1;
  context.parallel_tasks(parts, [&](int64_t part, int /*worker*/) {
    for (int64_t i = 0; i < rows.size; ++i) {
      const int64_t row = rows[i];
      if (row < 0 || (parts > 1 && row % parts != part)) continue;
      const char* update = static_cast<const char*>(updates.data) + (updates.is_repeated ? 0 : i * row_bytes);
      copy_elements(updates.dtype, update, target.data<char>() + row * row_bytes, updates.width);
    }
  });
}

template <class T>
void divide_rows(KernelContext& context, const Rows& updates, IndexArray rows, const MutableTensorView& target) {
  const int64_t width = updates.width;
  const int64_t stride = updates.is_repeated ? 0 : width;
  const auto* divisors = static_cast<const T*>(updates.data);
  if constexpr (std::is_integral_v<T>) {
    const int64_t count = updates.is_repeated ? 1 : rows.size * width;
    for (int64_t i = 0; i < count; ++i) {
      if (divisors[i] == 0) fail(Code::kInvalidArgument, describe_zero_divisor(i));
    }
  }
  const Groups groups = group_occurring_keys(context, rows, target.size() / width);
  context.parallel_for(groups.count, 8 * width, [&](int64_t first, int64_t last) {
    for (int64_t group = first; group < last; ++group) {
      T* row = target.data<T>() + groups.target(group) * width;
      for (int64_t column = 0; column < width; ++column) {
        Wide<T> value = widen(row[column]);
        for (int64_t i = groups.offsets[group]; i < groups.offsets[group + 1]; ++i) {
          value = numerics::quotient(value, widen(divisors[groups.rows[i] * stride + column]));
        }
        row[column] = narrow<T>(value);
      }
    }
  });
}

void apply(KernelContext& context, Update update, const ScatterLayout& layout, IndexArray rows,
           const MutableTensorView& target) {
  if (rows.size == 0 || target.size() == 0) return;
  const Rows updates = update_rows(context, context.input(2), layout);
  if (update == Update::kAssign) {
    assign_rows(context, updates, rows, target);
  } else if (update == Update::kDivide) {
    dispatch(NumericTypes{}, target.dtype(), [&]<class T>() { divide_rows<T>(context, updates, rows, target); });
  } else {
    reduce_by_key(context, segment::rule_of(update), updates, rows, target);
  }
}

struct VariableScatter {
  VariableScatter(const Attrs& attrs, Update update, ScatterLayoutRule layout_of)
      : update(update), layout_of(layout_of), ignore_bad(ignores_bad_indices(attrs)) {}

  void operator()(KernelContext& context) const {
    const MutableTensorView variable = context.variable(0);
    const TensorView indices = context.input(1);
    require_update_dtype(variable.dtype(), context.input(2).dtype());
    const ScatterLayout layout = layout_of(variable.shape(), indices.shape(), context.input(2).shape());
    apply(context, update, layout, target_rows(context, indices_of(indices), layout, ignore_bad), variable);
  }

  Update update;
  ScatterLayoutRule layout_of;
  bool ignore_bad;
};

struct TensorScatter {
  TensorScatter(const Attrs& attrs, Update update) : update(update), ignore_bad(ignores_bad_indices(attrs)) {}

  void operator()(KernelContext& context) const {
    const TensorView tensor = context.input(0);
    const TensorView indices = context.input(1);
    const ScatterLayout layout = scatter_nd_layout(tensor.shape(), indices.shape(), context.input(2).shape());
    const IndexArray rows = target_rows(context, indices_of(indices), layout, ignore_bad);
    const MutableTensorView output = context.allocate_output(0, tensor.shape());
    if (output.raw() != tensor.raw()) {
      const auto bytes = static_cast<int64_t>(element_size(tensor.dtype()));
      context.parallel_for(tensor.size(), 1, [&](int64_t first, int64_t last) {
        copy_elements(tensor.dtype(), tensor.data<char>() + first * bytes, output.data<char>() + first * bytes,
                      last - first);
      });
    }
    apply(context, update, layout, rows, output);
  }

  Update update;
  bool ignore_bad;
};

// The sum of strings is their concatenation.
void append_rows(const TString* updates, int64_t width, IndexArray rows, TString* target) {
  for (int64_t i = 0; i < rows.size; ++i) {
    if (rows[i] < 0) continue;
    for (int64_t column = 0; column < width; ++column) {
      TString& text = target[rows[i] * width + column];
      text = cat(text.view(), updates[i * width + column].view());
    }
  }
}

struct ScatterNd {
  explicit ScatterNd(const Attrs& attrs) : ignore_bad(ignores_bad_indices(attrs)) {}

  void operator()(KernelContext& context) const {
    const TensorView indices = context.input(0);
    const TensorView updates = context.input(1);
    const Dims shape = context.input(2).require_rank(1, "shape").to_ints();
    const MutableTensorView output = context.allocate_output(0, shape);
    const ScatterLayout layout = scatter_nd_layout(shape, indices.shape(), updates.shape());
    const IndexArray rows = target_rows(context, indices_of(indices), layout, ignore_bad);
    if (updates.dtype() == DType::kString) {
      append_rows(updates.data<TString>(), layout.width, rows, output.data<TString>());
    } else {
      reduce_by_key(context, segment::kSum, {updates.dtype(), updates.raw(), layout.width}, rows, output);
    }
  }

  bool ignore_bad;
};

}  // namespace

void register_scatter_kernels(KernelTable& table) {
  for (const segment::ScatterOps& ops : segment::kScatterOps) {
    const auto add_variable_form = [&](const char* op, const char* type_attr, ScatterLayoutRule layout_of) {
      if (!op) return;
      table.add_untyped<VariableScatter>(op, ops.update, layout_of).typed_by(type_attr).types(ops.dtypes).updates({0});
    };
    add_variable_form(ops.resource, "dtype", scatter_layout);
    add_variable_form(ops.reference, "T", scatter_layout);
    add_variable_form(ops.resource_nd, "T", scatter_nd_layout);
    add_variable_form(ops.reference_nd, "T", scatter_nd_layout);
    if (ops.tensor_nd) table.add_untyped<TensorScatter>(ops.tensor_nd, ops.update).types(ops.dtypes).in_place({0});
  }
  table.add_untyped<ScatterNd>("ScatterNd").types(segment::kNumbers | DType::kBool | DType::kString);
}

}  // namespace runnel::cpu
