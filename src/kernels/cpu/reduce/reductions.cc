// The ops that reduce a set of axes.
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
}

}  // namespace runnel::cpu
