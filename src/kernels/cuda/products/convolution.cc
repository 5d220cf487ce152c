// Conv2D, Conv3D and DepthwiseConv2dNative, with their backprop ops and fused forms.
#include "backend/kernel_table.h"
#include "kernels/cuda/products/convolve.h"

namespace runnel::cuda {
namespace {

Dims read_shape(const TensorView& input, ShapeFrom source, const char* role) {
  return source == ShapeFrom::kTensor ? input.shape() : checked_sizes(input.require_rank(1, role).to_ints(), role);
}

class Forward {
 public:
  explicit Forward(const KernelSetup& setup) : spec_(setup.op, setup.attrs), epilogue_(setup.attrs) {}

  void operator()(KernelContext& context) const {
    const ConvolutionShape shape = spec_.resolve(context.input(0).shape(), context.input(1).shape());
    const std::optional<Epilogue> epilogue = Epilogue::bind(context, epilogue_, shape.output, !shape.channels_first);
    if (!epilogue) return;
    convolve(context, mode_, Pass::kForward, shape, Operand(context.input(0)), Operand(context.input(1)),
             context.allocate_output(0, shape.output), *epilogue);
  }

 private:
  ConvolutionSpec spec_;
  EpilogueSpec epilogue_;
  MathMode mode_ = math_mode_from_environment();
};

class InputGradient {
 public:
  InputGradient(const KernelSetup& setup, ShapeFrom source) : spec_(setup.op, setup.attrs), source_(source) {}

  void operator()(KernelContext& context) const {
    const TensorView filter = context.input(1);
    const TensorView out_backprop = context.input(2);
    Dims input = read_shape(context.input(0), source_, "input_sizes");
    if (source_ == ShapeFrom::kSizes) input = spec_.complete_input_sizes(input, filter.shape(), out_backprop.shape());
    const ConvolutionShape shape = spec_.resolve(input, filter.shape(), out_backprop.shape());
    convolve(context, mode_, Pass::kInputGradient, shape, Operand(out_backprop), Operand(filter),
             context.allocate_output(0, input));
  }

 private:
  ConvolutionSpec spec_;
  ShapeFrom source_;
  MathMode mode_ = math_mode_from_environment();
};

class FilterGradient {
 public:
  FilterGradient(const KernelSetup& setup, ShapeFrom source) : spec_(setup.op, setup.attrs), source_(source) {}

  void operator()(KernelContext& context) const {
    const Dims filter = read_shape(context.input(1), source_, "filter_sizes");
    const ConvolutionShape shape = spec_.resolve(context.input(0).shape(), filter, context.input(2).shape());
    convolve(context, mode_, Pass::kFilterGradient, shape, Operand(context.input(0)), Operand(context.input(2)),
             context.allocate_output(0, filter));
  }

 private:
  ConvolutionSpec spec_;
  ShapeFrom source_;
  MathMode mode_ = math_mode_from_environment();
};

}  // namespace

void register_convolution_kernels(KernelTable& table) {
  constexpr DTypeSet kTypes = FloatTypes::kSet;
  for (const char* op : {"Conv2D", "Conv3D", "DepthwiseConv2dNative"}) table.add_untyped<Forward>(op).types(kTypes);
  for (const char* op : {"_FusedConv2D", "_FusedDepthwiseConv2dNative"}) {
    table.add_untyped<Forward>(op).types(DType::kFloat | DType::kHalf | DType::kBfloat16);
  }
  for (const char* op : {"_EpilogueConv2D", "_EpilogueDepthwiseConv2dNative"}) {
    table.add_untyped<Forward>(op).types(DType::kFloat);
  }
  for (const char* op : {"Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput"}) {
    table.add_untyped<InputGradient>(op, ShapeFrom::kSizes).types(kTypes).host_inputs({0});
  }
  for (const char* op : {"Conv2DBackpropInputV2", "Conv3DBackpropInput"}) {
    table.add_untyped<InputGradient>(op, ShapeFrom::kTensor).types(kTypes);
  }
  for (const char* op : {"Conv2DBackpropFilter", "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter"}) {
    table.add_untyped<FilterGradient>(op, ShapeFrom::kSizes).types(kTypes).host_inputs({1});
  }
  for (const char* op : {"Conv2DBackpropFilterV2", "Conv3DBackpropFilter"}) {
    table.add_untyped<FilterGradient>(op, ShapeFrom::kTensor).types(kTypes);
  }
}

}  // namespace runnel::cuda
