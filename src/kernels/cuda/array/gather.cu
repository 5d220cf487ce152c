// Gathers, in two launches: one checks the indices and turns them into row numbers, and one copies the rows.
#include "geometry/gather.h"

#include "backend/kernel_table.h"
#include "geometry/segments.h"
#include "geometry/view.h"
#include "kernels/common/movement.h"
#include "kernels/cuda/array/find_rows.h"
#include "kernels/cuda/array/move.cuh"

namespace runnel::cuda {
namespace {

using GatherIndexTypes = Types<int16_t, int32_t, int64_t>;

constexpr int kMaxIndexDepth = 8;

// The sizes of the axes that one index addresses.
struct Extents {
  int depth;
  int64_t sizes[kMaxIndexDepth];
};

template <class Index>
__global__ void flatten_indices(const __grid_constant__ Extents extents, int64_t count, const Index* indices,
                                int64_t* rows, ErrorSite site) {
  follow_earlier_kernels();
  for (int64_t i = first_item(); i < count; i += item_step()) {
    int64_t row = 0;
    for (int axis = 0; axis < extents.depth && row != kNoRow; ++axis) {
      const int64_t index = indices[i * extents.depth + axis];
      const bool is_valid = index >= 0 && index < extents.sizes[axis];
      if (!is_valid && site.record) site.report(i * extents.depth + axis, index);
      row = is_valid ? row * extents.sizes[axis] + index : kNoRow;
    }
    rows[i] = row;
  }
}

// The output is [tables, picks, words], and all the tables of one batch entry share its rows.
struct Picks {
  int64_t table_rows;
  Divisor<uint64_t> tables_per_batch;
  Divisor<uint64_t> per_table;
};

// An index that is out of range gives zeros.
struct GatherRoute {
  __device__ __forceinline__ Move operator()(int64_t i, int word) const {
    auto table = static_cast<uint64_t>(i);
    const uint64_t offset = row_words.split(table);
    const uint64_t pick = picks.per_table.split(table);
    const int64_t row = rows[picks.tables_per_batch.quotient(table) * picks.per_table.value() + pick];
    const uint64_t position = (table * picks.table_rows + row) * row_words.value() + offset;
    return {row == kNoRow ? nullptr : params + position * word, output + i * word};
  }

  Picks picks;
  Divisor<uint64_t> row_words;
  const int64_t* rows;
  const char* params;
  char* output;
};

ErrorSite bad_index_site(const KernelContext& context, const Dims& sizes) {
  return error_site(context, [sizes, shape = context.input(1).shape()](int64_t position, int64_t index) {
    return cat("indices", shape.empty() ? "" : cat(coordinates_of(shape, position)), " = ", index, " is not in [0, ",
               sizes[position % sizes.size()], ")");
  });
}

// Input 1 holds `count` indices into axes of these sizes.
const int64_t* checked_rows(KernelContext& context, const Dims& sizes, int64_t count, bool ignore_bad_indices) {
  return find_rows(context, context.input(1), sizes, count,
                   ignore_bad_indices ? ErrorSite{} : bad_index_site(context, sizes));
}

void gather_rows(KernelContext& context, const Picks& picks, const int64_t* rows, int64_t row_length,
                 MutableTensorView output) {
  const TensorView params = context.input(0);
  const int64_t row_bytes = row_length * width_of(params);
  const int word = widest_word({row_bytes, address_of(params.raw()), address_of(output.raw())});
  const GatherRoute route{picks, Divisor<uint64_t>(row_bytes / word), rows, params.data<char>(), output.data<char>()};
  move_words(context, route, word, output.size() * width_of(output) / word);
}

// A resource variable's dtype is known only now.
Dims checked_params_shape(const KernelContext& context, DType dtype) {
  require_variable_dtype(context.input(0), dtype);
  return context.input(0).shape();
}

struct Gather {
  explicit Gather(const KernelSetup& setup) : dtype(setup.dtype), batch_dims(setup.attrs.get_int_or("batch_dims", 0)) {}

  void operator()(KernelContext& context) const {
    const Dims shape = checked_params_shape(context, dtype);
    const TensorView indices = context.input(1);
    const auto wanted_axis = context.input_count() > 2 ? std::optional(context.input(2).to_int("axis")) : std::nullopt;
    const GatherShape gather = gather_shape(shape, indices.shape(), wanted_axis, batch_dims);
    const MutableTensorView output = context.allocate_output(0, gather.output);
    if (output.size() == 0) return;
    const Picks picks{shape[gather.axis], Divisor<uint64_t>(product_of(shape, gather.batch_rank, gather.axis)),
                      Divisor<uint64_t>(indices.size() / product_of(shape, 0, gather.batch_rank))};
    gather_rows(context, picks, checked_rows(context, {picks.table_rows}, indices.size(), false),
                product_of(shape, gather.axis + 1, shape.size()), output);
  }

  DType dtype;
  int64_t batch_dims;
};

struct GatherNd {
  explicit GatherNd(const KernelSetup& setup)
      : dtype(setup.dtype), ignore_bad_indices(ignores_bad_indices(setup.attrs)) {}

  void operator()(KernelContext& context) const {
    const Dims shape = checked_params_shape(context, dtype);
    const Dims index_shape = context.input(1).shape();
    const MutableTensorView output = context.allocate_output(0, gather_nd_shape(shape, index_shape));
    if (output.size() == 0) return;
    const auto depth = static_cast<int>(index_shape.back());
    const int64_t row_length = product_of(shape, depth, shape.size());
    const int64_t count = output.size() / row_length;
    const Picks picks{product_of(shape, 0, depth), Divisor<uint64_t>(1), Divisor<uint64_t>(count)};
    gather_rows(context, picks, checked_rows(context, shape.slice(0, depth), count, ignore_bad_indices), row_length,
                output);
  }

  DType dtype;
  bool ignore_bad_indices;
};

}  // namespace

const int64_t* find_rows(KernelContext& context, const TensorView& indices, const Dims& sizes, int64_t count,
                         ErrorSite site) {
  if (sizes.size() > kMaxIndexDepth) fail(Code::kUnimplemented, "the GPU indexes at most ", kMaxIndexDepth, " axes");
  Extents extents{sizes.size()};
  for (int axis = 0; axis < sizes.size(); ++axis) extents.sizes[axis] = sizes[axis];
  auto* rows = context.scratch<int64_t>(count);
  dispatch(GatherIndexTypes{}, indices.dtype(), [&]<class Index>() {
    launch(context, flatten_indices<Index>, grid_for(count).early(), extents, count, indices.data<Index>(), rows, site);
  });
  return rows;
}

void register_gather_kernels(KernelTable& table) {
  table.add_untyped<Gather>("Gather").typed_by("Tparams").types(kPlainTypes);
  table.add_untyped<Gather>("GatherV2").typed_by("Tparams").types(kPlainTypes).host_inputs({2});
  table.add_untyped<Gather>("ResourceGather").typed_by("dtype").types(kPlainTypes);
  table.add_untyped<GatherNd>("GatherNd").typed_by("Tparams").types(kPlainTypes);
  table.add_untyped<GatherNd>("ResourceGatherNd").typed_by("dtype").types(kPlainTypes);
}

}  // namespace runnel::cuda
