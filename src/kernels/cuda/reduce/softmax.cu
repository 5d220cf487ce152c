// Softmax, its logarithm and the two cross-entropies, along the last axis. Each is one launch.
#include "backend/kernel_table.h"
#include "geometry/broadcast.h"
#include "geometry/cross_entropy.h"
#include "geometry/segments.h"
#include "kernels/cuda/device/errors.h"
#include "kernels/cuda/device/storage.cuh"
#include "kernels/cuda/reduce/long_softmax.h"
#include "kernels/cuda/reduce/row_ops.h"
#include "kernels/cuda/reduce/rows.cuh"
#include "numerics/cross_entropy.h"
#include "numerics/functions.h"

namespace runnel::cuda {
namespace {

template <class T>
struct Matrix {
  T* data;
  int64_t length;

  __device__ __forceinline__ Wide<std::remove_const_t<T>> read(int64_t row, Place place) const {
    return from_storage(data[row * length + place.column]);
  }
  __device__ __forceinline__ void write(int64_t row, Place place, Wide<T> value) const {
    data[row * length + place.column] = to_storage<T>(value);
  }
};

template <class T>
struct BroadcastMatrix {
  BroadcastMatrix(const TensorView& tensor, const Dims& shape) : data(tensor.data<T>()) {
    const Dims strides = broadcast_strides(tensor.shape(), shape);
    row_stride = strides[0];
    column_stride = strides[1];
  }

  __device__ __forceinline__ Wide<T> read(int64_t row, Place place) const {
    return from_storage(data[row * row_stride + place.column * column_stride]);
  }

  const T* data;
  int64_t row_stride;
  int64_t column_stride;
};

// Each of the four forms finishes a row from these: `shifted` is a logit less the row's maximum, `exponential` is the
// exponential of that, and `sum` is the total of those.
template <class T>
struct Probabilities {
  Matrix<const T> logits;
  Matrix<T> output;

  template <class Row>
  __device__ __forceinline__ void finish(const Row& row, const auto& /*shifted*/, const auto& exponential,
                                         Wide<T> sum) const {
    const Wide<T> factor = 1 / sum;
    row.for_each([&](Place place) { output.write(row.index(), place, exponential(place) * factor); });
  }
};

template <class T>
struct LogProbabilities {
  Matrix<const T> logits;
  Matrix<T> output;

  template <class Row>
  __device__ __forceinline__ void finish(const Row& row, const auto& shifted, const auto& /*exponential*/,
                                         Wide<T> sum) const {
    const Wide<T> log_sum = numerics::log(sum);
    row.for_each([&](Place place) { output.write(row.index(), place, shifted(place) - log_sum); });
  }
};

template <class T>
struct DenseLoss {
  BroadcastMatrix<T> logits;
  BroadcastMatrix<T> labels;
  T* loss;
  Matrix<T> backprop;

  template <class Row>
  __device__ __forceinline__ void finish(const Row& row, const auto& shifted, const auto& exponential,
                                         Wide<T> sum) const {
    const Wide<T> factor = 1 / sum;
    const Wide<T> log_sum = numerics::log(sum);
    const auto label = row.keep([&](Place place) { return labels.read(row.index(), place); });
    const Wide<T> total = row.template reduce<Combiner::kSum>(
        [&](Place place) { return numerics::cross_entropy_term(label(place), shifted(place) - log_sum); });
    row.for_each([&](Place place) {
      backprop.write(row.index(), place, exponential(place) * factor - label(place));
      if (place.column == 0) loss[row.index()] = to_storage<T>(total);
    });
  }
};

template <class T>
struct SparseLoss {
  Matrix<const T> logits;
  IndexArray labels;
  ErrorSite site;
  T* loss;
  Matrix<T> backprop;

  template <class Row>
  __device__ __forceinline__ void finish(const Row& row, const auto& shifted, const auto& exponential,
                                         Wide<T> sum) const {
    if (row.index() >= labels.size) return;
    int64_t label = labels[row.index()];
    if (label < 0 || label >= logits.length) {
      site.report(row.index(), label);
      label = 0;
    }
    const Wide<T> factor = 1 / sum;
    const Wide<T> log_sum = numerics::log(sum);
    row.for_each([&](Place place) {
      const Wide<T> probability = exponential(place) * factor;
      backprop.write(row.index(), place, place.column == label ? probability - 1 : probability);
      if (place.column == label) loss[row.index()] = to_storage<T>(log_sum - shifted(place));
    });
  }
};

template <class Row, class Form>
__global__ void __launch_bounds__(BlockRow<float>::kMaxThreads)
    exponentiate_rows(const typename Row::Layout layout, const Form form) {
  follow_earlier_kernels();
  const Row row(layout);
  const auto logit = row.keep([&](Place place) { return form.logits.read(row.index(), place); });
  const auto highest = row.template reduce<Combiner::kMaximum>(logit);
  const auto shifted = [&](Place place) { return logit(place) - highest; };
  const auto exponential = row.keep([&](Place place) { return numerics::exp(shifted(place)); });
  form.finish(row, shifted, exponential, row.template reduce<Combiner::kSum>(exponential));
}

template <class Row, class Form>
void launch_as(KernelContext& context, const Form& form, int64_t rows, int64_t length) {
  const typename Row::Layout layout(context, rows, length);
  launch(context, exponentiate_rows<Row, Form>, layout.grid().early(), layout, form);
}

template <template <class> class Form, class T>
void launch_rows(KernelContext& context, const Form<T>& form, int64_t rows, int64_t length) {
  using ShortRow = WarpRow<Wide<T>, 4>;
  if (length <= ShortRow::kMaxLength) return launch_as<ShortRow>(context, form, rows, length);
  // Unrolling a whole block makes a large kernel, which only attention and classifiers repay.
  if constexpr (std::is_same_v<Form<T>, Probabilities<T>> && !std::is_same_v<T, double>) {
    using LongRow = WarpRow<float, kReductionBlock / kWarpSize>;
    if (length <= LongRow::kMaxLength) return launch_as<LongRow>(context, form, rows, length);
  }
  launch_as<BlockRow<Wide<T>>>(context, form, rows, length);
}

template <template <class> class Form>
void exponentiate(KernelContext& context, const TensorView& logits, const MutableTensorView& output) {
  if (std::is_same_v<Form<float>, Probabilities<float>> && softmax_if_long(context, logits, output)) return;
  const int64_t length = logits.dim(logits.rank() - 1);
  dispatch(FloatTypes{}, logits.dtype(), [&]<class T>() {
    launch_rows(context, Form<T>{{logits.data<T>(), length}, {output.data<T>(), length}}, output.size() / length,
                length);
  });
}

template <template <class> class Form>
struct Softmax {
  void operator()(KernelContext& context) const {
    const TensorView logits = context.input(0);
    const MutableTensorView output = context.allocate_output(0, logits.require_rank_at_least(1, "the logits").shape());
    if (output.size() > 0) exponentiate<Form>(context, logits, output);
  }
};

template <class T>
struct CrossEntropy {
  void operator()(KernelContext& context) const {
    const Dims shape = cross_entropy_shape(context.input(0).shape(), context.input(1).shape());
    const MutableTensorView loss = context.allocate_output(0, {shape[0]});
    const MutableTensorView backprop = context.allocate_output(1, shape);
    if (backprop.size() == 0) return card_of(context).fill_bytes(loss.raw(), 0, loss.byte_size());
    const DenseLoss<T> form{
        {context.input(0), shape}, {context.input(1), shape}, loss.data<T>(), {backprop.data<T>(), shape[1]}};
    launch_rows(context, form, shape[0], shape[1]);
  }
};

template <class T>
struct SparseCrossEntropy {
  void operator()(KernelContext& context) const {
    const Dims shape = context.input(0).require_rank(2, "the logits").shape();
    const TensorView labels = context.input(1);
    check_sparse_labels(shape, labels.require_rank(1, "the labels").size());
    const int64_t classes = shape[1];
    const MutableTensorView loss = context.allocate_output(0, {shape[0]});
    const MutableTensorView backprop = context.allocate_output(1, shape);
    if (backprop.size() == 0) return;
    const SparseLoss<T> form{
        {context.input(0).data<T>(), classes},
        {labels.raw(), labels.dtype(), labels.size()},
        error_site(context, [classes](int64_t /*row*/, int64_t label) { return describe_bad_label(label, classes); }),
        loss.data<T>(),
        {backprop.data<T>(), classes}};
    launch_rows(context, form, shape[0], classes);
  }
};

}  // namespace

void softmax_rows(KernelContext& context, const TensorView& logits, const MutableTensorView& output) {
  exponentiate<Probabilities>(context, logits, output);
}

void register_softmax_kernels(KernelTable& table) {
  table.add_untyped<Softmax<Probabilities>>("Softmax").types(FloatTypes::kSet);
  table.add_untyped<Softmax<LogProbabilities>>("LogSoftmax").types(FloatTypes::kSet);
  table.add<CrossEntropy, FloatTypes>("SoftmaxCrossEntropyWithLogits");
  table.add<SparseCrossEntropy, FloatTypes>("SparseSoftmaxCrossEntropyWithLogits");
}

}  // namespace runnel::cuda
