// Conv2D, Conv3D and DepthwiseConv2dNative, with their backprop ops and fused forms.
#include "kernels/cpu/products/convolve.h"
#include "kernels/cpu/products/epilogue.h"
#include "kernels/cpu/products/working_type.h"

namespace runnel::cpu {
namespace {

Dims read_shape(const TensorView& input, ShapeFrom source, const char* role) {
  return source == ShapeFrom::kTensor ? input.shape() : checked_sizes(input.require_rank(1, role).to_ints(), role);
}

class Forward {
 public:
  explicit Forward(const KernelSetup& setup) : spec_(setup.op, setup.attrs), epilogue_(setup.attrs) {}

  void operator()(KernelContext& context) const {
    const ConvolutionShape shape = spec_.resolve(context.input(0).shape(), context.input(1).shape());
    Epilogue epilogue;
    if (!bind_epilogue(context, epilogue_, shape.output, !shape.channels_first, epilogue)) return;
    const WorkingOutput output(context, 0, shape.output);
    if (output.size() == 0) return;
    Convolution{context, output.dtype(), shape}.forward(read_factor(context, 0, output.dtype()).data,
                                                        read_factor(context, 1, output.dtype()), output.data(),
                                                        epilogue_.empty() ? nullptr : &epilogue);
    output.commit();
  }

 private:
  ConvolutionSpec spec_;
  EpilogueSpec epilogue_;
};

class InputGradient {
 public:
  InputGradient(const KernelSetup& setup, ShapeFrom source) : spec_(setup.op, setup.attrs), source_(source) {}

  void operator()(KernelContext& context) const {
    const Dims filter = context.input(1).shape();
    const Dims out_backprop = context.input(2).shape();
    Dims input = read_shape(context.input(0), source_, "input_sizes");
    if (source_ == ShapeFrom::kSizes) input = spec_.complete_input_sizes(input, filter, out_backprop);
    const ConvolutionShape shape = spec_.resolve(input, filter, out_backprop);
    const WorkingOutput output(context, 0, input);
    if (output.size() == 0 || context.input(2).size() == 0) {
      output.fill_with_zeros();
    } else {
      Convolution{context, output.dtype(), shape}.input_gradient(
          read_factor(context, 1, output.dtype()), read_factor(context, 2, output.dtype()).data, output.data());
    }
    output.commit();
  }

 private:
  ConvolutionSpec spec_;
  ShapeFrom source_;
};

class FilterGradient {
 public:
  FilterGradient(const KernelSetup& setup, ShapeFrom source) : spec_(setup.op, setup.attrs), source_(source) {}

  void operator()(KernelContext& context) const {
    const Dims filter = read_shape(context.input(1), source_, "filter_sizes");
    const ConvolutionShape shape = spec_.resolve(context.input(0).shape(), filter, context.input(2).shape());
    const WorkingOutput output(context, 0, filter);
    if (output.size() == 0 || context.input(2).size() == 0) {
      output.fill_with_zeros();
    } else {
      Convolution{context, output.dtype(), shape}.filter_gradient(
          read_factor(context, 0, output.dtype()).data, read_factor(context, 2, output.dtype()).data, output.data());
    }
    output.commit();
  }

 private:
  ConvolutionSpec spec_;
  ShapeFrom source_;
};

}  // namespace

void register_convolution_kernels(KernelTable& table) {
  constexpr DTypeSet kTypes = FloatTypes::kSet | DType::kInt32;
  for (const char* op : {"Conv2D", "Conv3D", "DepthwiseConv2dNative"}) table.add_untyped<Forward>(op).types(kTypes);
  for (const char* op : {"_FusedConv2D", "_FusedDepthwiseConv2dNative"}) {
    table.add_untyped<Forward>(op).types(DType::kFloat | DType::kHalf | DType::kBfloat16);
  }
  for (const char* op : {"_EpilogueConv2D", "_EpilogueDepthwiseConv2dNative"}) {
    table.add_untyped<Forward>(op).types(DType::kFloat);
  }
  for (const char* op : {"Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput"}) {
    table.add_untyped<InputGradient>(op, ShapeFrom::kSizes).types(kTypes);
  }
  for (const char* op : {"Conv2DBackpropInputV2", "Conv3DBackpropInput"}) {
    table.add_untyped<InputGradient>(op, ShapeFrom::kTensor).types(kTypes);
  }
  for (const char* op : {"Conv2DBackpropFilter", "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter"}) {
    table.add_untyped<FilterGradient>(op, ShapeFrom::kSizes).types(FloatTypes::kSet);
  }
  for (const char* op : {"Conv2DBackpropFilterV2", "Conv3DBackpropFilter"}) {
    table.add_untyped<FilterGradient>(op, ShapeFrom::kTensor).types(FloatTypes::kSet);
  }
}

}  // namespace runnel::cpu
