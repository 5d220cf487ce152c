// Sorted, unsorted and sparse segment reductions, the gradients of the sparse ones, and bin counts.
#include "backend/kernel_table.h"
#include "kernels/cuda/segment/reduce.cuh"
#include "numerics/segment_ops.h"

namespace runnel::cuda {
namespace {

Rows rows_of(const TensorView& data, const Dims& output_shape) {
  return {data.dtype(), data.raw(), element_count(output_shape.slice(1))};
}

Keys valid_keys(KernelContext& context, const char* role, const TensorView& values, int64_t count) {
  return checked_keys(context, role, indices_of(values), count, Negatives::kReported, Numbers::kWithout);
}

struct UnsortedSegment {
  explicit UnsortedSegment(SegmentRule rule) : rule(rule) {}

  void operator()(KernelContext& context) const {
    const TensorView data = context.input(0);
    const TensorView ids = context.input(1);
    const int64_t count = context.input(2).to_int("num_segments");
    const Dims shape = unsorted_segment_shape(data.shape(), ids.shape(), count).dims();
    const MutableTensorView output = context.allocate_output(0, shape);
    const Rows rows = rows_of(data, shape);
    const Keys keys =
        checked_keys(context, "segment_ids", indices_of(ids), count, Negatives::kDropped, numbers_for(rows));
    reduce_by_key(context, rule, rows, keys, output);
  }

  SegmentRule rule;
};

// The output's shape depends on it, so this waits for the card.
int64_t read_last_id(const KernelContext& context, const TensorView& ids) {
  const size_t bytes = element_size(ids.dtype());
  union {
    int32_t narrow;
    int64_t wide;
  } last{};
  card_of(context).copy(&last, ids.data<char>() + ids.byte_size() - bytes, bytes, RN_COPY_TO_HOST);
  return ids.dtype() == DType::kInt32 ? last.narrow : last.wide;
}

// The ids are input 1, or input 2 after the indices of a sparse reduction. The input after them is optional.
struct SortedSegment {
  SortedSegment(SegmentRule rule, bool is_sparse) : rule(rule), is_sparse(is_sparse) {}

  void operator()(KernelContext& context) const {
    const int ids_input = is_sparse ? 2 : 1;
    const TensorView data = context.input(0);
    const TensorView ids = context.input(ids_input);
    int64_t count = 0;
    if (context.input_count() > ids_input + 1) {
      count = context.input(ids_input + 1).to_int("num_segments");
    } else if (ids.size() > 0) {
      count = segment_count_ending_at(read_last_id(context, ids));
    }
    const Dims shape = (is_sparse ? sparse_segment_shape(data.shape(), context.input(1).shape(), ids.shape(), count)
                                  : sorted_segment_shape(data.shape(), ids.shape(), count))
                           .dims();
    Groups groups = group_sorted(context, indices_of(ids), count);
    if (is_sparse) groups.rows = valid_keys(context, "indices", context.input(1), data.dim(0)).data;
    reduce_groups(context, rule, rows_of(data, shape), groups, context.allocate_output(0, shape));
  }

  SegmentRule rule;
  bool is_sparse;
};

template <class T>
__global__ void divide_by_sizes(Finish finish, const T* whole, const uint32_t* sizes, Divisor<uint64_t> width,
                                int64_t size, Wide<T>* divided) {
  for (int64_t i = first_item(); i < size; i += item_step()) {
    divided[i] = widen(whole[i]) / segment::divisor<Wide<T>>(finish, sizes[width.quotient(i)]);
  }
}

// Each segment's row, divided as the forward op divided its sum, and not yet rounded.
Rows shares_of(KernelContext& context, Finish finish, const Rows& gradient, const Keys& ids) {
  const uint32_t* sizes = count_keys(context, ids);
  const int64_t size = ids.count * gradient.width;
  Rows shares{segment::total_dtype(gradient.dtype), nullptr, gradient.width};
  dispatch(FloatTypes{}, gradient.dtype, [&]<class T>() {
    auto* divided = context.scratch<Wide<T>>(size);
    launch(context, divide_by_sizes<T>, grid_for(size), finish, static_cast<const T*>(gradient.data), sizes,
           Divisor<uint64_t>(gradient.width), size, divided);
    shares.data = divided;
  });
  return shares;
}

template <class T>
__global__ void convert_words(const uint32_t* words, int64_t size, uint32_t at_most, T* output) {
  for (int64_t i = first_item(); i < size; i += item_step()) output[i] = static_cast<T>(min(words[i], at_most));
}

void output_words(KernelContext& context, const uint32_t* words, uint32_t at_most, const MutableTensorView& output) {
  dispatch(segment::BinTypes{}, output.dtype(), [&]<class T>() {
    launch(context, convert_words<T>, grid_for(output.size()), words, output.size(), at_most, output.data<T>());
  });
}

// The forward op with the roles of indices and ids exchanged.
struct SparseSegmentGradient {
  explicit SparseSegmentGradient(Finish forward_finish) : forward_finish(forward_finish) {}

  void operator()(KernelContext& context) const {
    const TensorView gradient = context.input(0);
    const int64_t dense_rows = context.input(3).to_int("output_dim0");
    Dims shape =
        sparse_segment_shape(gradient.shape(), context.input(1).shape(), context.input(2).shape(), dense_rows).dims();
    const Keys ids = valid_keys(context, "segment_ids", context.input(2), gradient.dim(0));
    Groups groups = sort_by_key(context, valid_keys(context, "indices", context.input(1), dense_rows), ids.data);
    if (context.output_count() == 2) {
      const uint32_t* distinct = rank_keys(context, groups);
      shape[0] = groups.key_count;
      output_words(context, distinct, UINT32_MAX, context.allocate_output(1, {shape[0]}));
    }
    add_spans(context, groups);
    Rows source = rows_of(gradient, shape);
    if (forward_finish != Finish::kStore) source = shares_of(context, forward_finish, source, ids);
    reduce_groups(context, segment::kSum, source, groups, context.allocate_output(0, shape));
  }

  Finish forward_finish;
};

// The output element that a value falls in.
struct BinOf {
  IndexArray values;
  Divisor<uint64_t> row_length;
  int64_t bin_count;
  ErrorSite site;

  __device__ int64_t operator()(int64_t i) const {
    const int64_t value = values[i];
    if (value < 0) site.report(i, value);
    return value >= 0 && value < bin_count ? static_cast<int64_t>(row_length.quotient(i)) * bin_count + value : -1;
  }
};

// With weights it is a segment sum; without, the values are counted exactly and the counts rounded once.
struct Bincount {
  Bincount(const Attrs& attrs, bool by_row) : by_row(by_row), is_binary(attrs.get_bool_or("binary_output", false)) {}

  void operator()(KernelContext& context) const {
    const TensorView values = context.input(0);
    const TensorView weights = context.input(2);
    const int64_t bin_count = context.input(1).to_int("size");
    const MutableTensorView output =
        context.allocate_output(0, bincount_shape(values.shape(), weights.shape(), bin_count, by_row).dims());
    const Divisor<uint64_t> row_length(output.rank() == 2 ? values.dim(1) : values.size());
    const BinOf bin_of{indices_of(values), row_length, bin_count, error_site(context, describe_negative_value)};
    const bool is_weighted = weights.size() != 0 && !is_binary;
    const Rows rows{weights.dtype(), weights.raw(), 1};
    const Keys bins =
        make_keys(context, bin_of, values.size(), output.size(), is_weighted ? numbers_for(rows) : Numbers::kWithout);
    if (is_weighted) {
      reduce_by_key(context, segment::kSum, rows, bins, output);
    } else {
      output_words(context, count_keys(context, bins), is_binary ? 1 : UINT32_MAX, output);
    }
  }

  bool by_row;
  bool is_binary;
};

}  // namespace

void register_segment_kernels(KernelTable& table) {
  const auto built = [](const segment::SegmentOp& op) { return among(op.dtypes, SegmentTypes::kSet); };
  for (const auto& op : segment::kUnsortedOps) {
    table.add_untyped<UnsortedSegment>(op.name, op.rule).types(built(op)).host_inputs({2});
  }
  for (const auto& op : segment::kSortedOps) {
    table.add_untyped<SortedSegment>(op.name, op.rule, false).types(built(op)).host_inputs({2});
  }
  for (const auto& op : segment::kSparseOps) {
    table.add_untyped<SortedSegment>(op.name, op.rule, true).types(built(op)).host_inputs({3});
  }
  for (const auto& op : segment::kSparseGradientOps) {
    table.add_untyped<SparseSegmentGradient>(op.name, op.rule.finish).types(built(op)).host_inputs({3});
  }
  table.add_untyped<Bincount>("Bincount", false).types(segment::BinTypes::kSet).host_inputs({1});
  table.add_untyped<Bincount>("DenseBincount", true).types(segment::BinTypes::kSet).host_inputs({1});
}

}  // namespace runnel::cuda
