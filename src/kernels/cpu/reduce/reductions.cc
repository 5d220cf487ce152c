// The ops that reduce a set of axes, and those that find an extreme along one.
#include <cstring>

#include "backend/kernel_table.h"
#include "geometry/reduction.h"
#include "kernels/cpu/reduce/reducer.h"

namespace runnel::cpu {
namespace {

void reduce_input(KernelContext& context, const Reducer& reducer, const Dims& mask, const Dims& result_shape) {
  const TensorView input = context.input(0);
  reduce(context, reducer, input.raw(), input.shape(), mask, context.allocate_output(0, result_shape).raw());
}

class ReduceAxes {
 public:
  ReduceAxes(const KernelSetup& setup, Statistic statistic)
      : reducer_(make_reducer(statistic, setup.attrs.has("T") ? setup.dtype : DType::kBool)),
        keep_dims_(setup.attrs.get_bool("keep_dims")),
        keeps_single_elements_(statistic != Statistic::kEuclideanNorm) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const Dims mask = reduction_mask(context.input(1).to_ints(), input.rank());
    const Dims shape = reduced_shape(input.shape(), mask, keep_dims_);
    // The gradient of every broadcasting op asks for such a sum over nothing.
    if (keeps_single_elements_ && element_count(shape) == input.size()) return context.forward_input(0, 0, shape);
    reduce_input(context, reducer_, mask, shape);
  }

 private:
  Reducer reducer_;
  bool keep_dims_;
  bool keeps_single_elements_;
};

class L2Loss {
 public:
  explicit L2Loss(const KernelSetup& setup) : reducer_(make_reducer(Statistic::kHalfSumOfSquares, setup.dtype)) {}

  void operator()(KernelContext& context) const {
    reduce_input(context, reducer_, Dims::filled(context.input(0).rank(), 1), {});
  }

 private:
  Reducer reducer_;
};

class BiasAddGrad {
 public:
  explicit BiasAddGrad(const KernelSetup& setup)
      : reducer_(make_reducer(Statistic::kSum, setup.dtype)), data_format_(setup.attrs.get_string("data_format")) {}

  void operator()(KernelContext& context) const {
    const Dims mask = bias_reduction_mask(context.input(0).rank(), data_format_);
    reduce_input(context, reducer_, mask, reduced_shape(context.input(0).shape(), mask, false));
  }

 private:
  Reducer reducer_;
  std::string data_format_;
};

template <class T>
RUNNEL_INLINE bool is_extreme(T value, T extreme) {
  // A NaN anywhere is the extreme.
  return (widen(value) == widen(extreme)) | is_nan(widen(value));  // NOLINT(readability-implicit-bool-conversion)
}

// `extreme` is one of the values.
template <class T>
int64_t find_in_row(const T* values, int64_t length, T extreme) {
  constexpr int kStep = 16;  // a fixed count, which the compiler vectorises
  int64_t position = 0;
  for (; position + kStep < length; position += kStep) {
    int found = 0;
    for (int j = 0; j < kStep; ++j) found |= static_cast<int>(is_extreme(values[position + j], extreme));
    if (found != 0) break;
  }
  while (!is_extreme(values[position], extreme)) ++position;
  return position;
}

// Where the extremes [first, last) of the [outer, inner] results first stand.
template <class T>
void find_extremes(const void* input, const void* results, AxisSplit split, int64_t first, int64_t last,
                   int64_t* positions) {
  const T* values = static_cast<const T*>(input);
  const T* extremes = static_cast<const T*>(results);
  if (split.inner == 1) {
    for (int64_t i = first; i < last; ++i)
      positions[i] = find_in_row(values + i * split.length, split.length, extremes[i]);
    return;
  }
  while (first < last) {
    const int64_t column = first % split.inner;
    const int64_t width = last - first < split.inner - column ? last - first : split.inner - column;
    for (int64_t k = split.length - 1; k >= 0; --k) {
      const T* row = values + (first - column) * split.length + k * split.inner + column;
      for (int64_t i = 0; i < width; ++i) {
        positions[first + i] = is_extreme(row[i], extremes[first + i]) ? k : positions[first + i];
      }
    }
    first += width;
  }
}

// Reduces first, which is vectorised for any axis, and then looks for the result.
class ArgExtreme {
 public:
  ArgExtreme(const KernelSetup& setup, Statistic statistic) : reducer_(make_reducer(statistic, setup.dtype)) {
    if (is_floating(setup.dtype)) {
      dispatch(FloatTypes{}, setup.dtype, [&]<class T>() { find_ = find_extremes<T>; });
    } else {
      const size_t size = element_size(setup.dtype);
      find_ = size == 1   ? find_extremes<uint8_t>
              : size == 2 ? find_extremes<uint16_t>
              : size == 4 ? find_extremes<uint32_t>
                          : find_extremes<uint64_t>;
    }
  }

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const Dims shape = input.shape();
    const int axis = canonical_axis(context.input(1).to_int("the axis"), input.rank());
    require(shape[axis] > 0, "axis ", axis, " of shape ", shape, " is empty, so it has no extreme");
    const Dims mask = reduction_mask({axis}, input.rank());
    const MutableTensorView output = context.allocate_output(0, reduced_shape(shape, mask, false));
    if (output.size() == 0) return;

    void* extremes = context.scratch<char>(output.size() * reducer_.input_size);
    reduce(context, reducer_, input.raw(), shape, mask, extremes);
    const bool is_wide = output.dtype() == DType::kInt64;
    int64_t* positions = is_wide ? output.data<int64_t>() : context.scratch<int64_t>(output.size());
    const AxisSplit split = split_around(shape, axis, axis + 1);
    context.parallel_for(output.size(), split.length, [&](int64_t first, int64_t last) {
      std::memset(positions + first, 0, (last - first) * sizeof(int64_t));
      find_(input.raw(), extremes, split, first, last, positions);
    });
    if (!is_wide) store_narrow(positions, output);
  }

 private:
  static void store_narrow(const int64_t* positions, const MutableTensorView& output) {
    dispatch(Types<int32_t, int16_t, uint16_t>{}, output.dtype(), [&]<class Index>() {
      for (int64_t i = 0; i < output.size(); ++i) {
        const int64_t position = positions[i];
        require(static_cast<Index>(position) == position, "position ", position, " does not fit in ", kDTypeOf<Index>);
        output.data<Index>()[i] = static_cast<Index>(position);
      }
    });
  }

  Reducer reducer_;
  decltype(&find_extremes<float>) find_ = nullptr;
};

}  // namespace

void register_reduction_kernels(KernelTable& table) {
  const auto add_reduction = [&](const char* op, Statistic statistic) {
    return table.add_untyped<ReduceAxes>(op, statistic).host_inputs({1});
  };
  add_reduction("Sum", Statistic::kSum).types(NumericTypes::kSet);
  add_reduction("Mean", Statistic::kMean).types(NumericTypes::kSet);
  add_reduction("Prod", Statistic::kProduct).types(NumericTypes::kSet);
  add_reduction("EuclideanNorm", Statistic::kEuclideanNorm).types(NumericTypes::kSet);
  add_reduction("Max", Statistic::kMaximum).types(RealTypes::kSet);
  add_reduction("Min", Statistic::kMinimum).types(RealTypes::kSet);
  add_reduction("Any", Statistic::kMaximum);
  add_reduction("All", Statistic::kMinimum);
  table.add_untyped<L2Loss>("L2Loss").types(FloatTypes::kSet);
  table.add_untyped<BiasAddGrad>("BiasAddGrad").types(NumericTypes::kSet);
  table.add_untyped<ArgExtreme>("ArgMax", Statistic::kMaximum).types(RealTypes::kSet | DType::kBool).host_inputs({1});
  table.add_untyped<ArgExtreme>("ArgMin", Statistic::kMinimum).types(RealTypes::kSet | DType::kBool).host_inputs({1});
}

}  // namespace runnel::cpu
