// Ops that pass values on, or need only their shapes, and so serve every device and dtype.
#include "geometry/reshape.h"
#include "runtime/builtin_table.h"
#include "runtime/control_flow.h"

namespace runnel {
namespace {

void pass_inputs(OpCall& call) {
  for (size_t i = 0; i < call.outputs.size(); ++i) call.outputs[i] = std::move(call.inputs[i]);
}

class Constant final : public Operation {
 public:
  explicit Constant(const OpSetup& setup) : value_(setup.attrs.get_tensor("value")) {}
  void run(OpCall& call) const override { call.outputs[0] = value_; }

 private:
  Tensor value_;
};

class UnfedPlaceholder final : public Operation {
 public:
  explicit UnfedPlaceholder(const OpSetup& setup)
      : message_(cat("You must feed a value for placeholder tensor '", setup.node_name, "' with dtype ",
                     setup.attrs.get_type("dtype"), " and shape ", setup.attrs.get_shape("shape"))) {}
  void run(OpCall& /*call*/) const override { fail(Code::kInvalidArgument, message_); }

 private:
  std::string message_;
};

// Stands in for another branch's value, which nothing reads.
class FakeParam final : public Operation {
 public:
  explicit FakeParam(const OpSetup& setup) : dtype_(setup.attrs.get_type("dtype")) {}
  void run(OpCall& call) const override { call.outputs[0] = Tensor::zeros(dtype_, {}); }

 private:
  DType dtype_;
};

class ShapeQuery final : public Operation {
 public:
  explicit ShapeQuery(const OpSetup& setup) : dtype_(setup.attrs.get_type("out_type")), is_size_(setup.op == "Size") {}

  void run(OpCall& call) const override {
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const Tensor& input = call.inputs[i];
      call.outputs[i] =
          is_size_ ? Tensor::from_ints({input.size()}, dtype_).reshaped({}) : Tensor::from_ints(input.shape(), dtype_);
    }
  }

 private:
  DType dtype_;
  bool is_size_;
};

class EnsureShape final : public Operation {
 public:
  explicit EnsureShape(const OpSetup& setup) : shape_(setup.attrs.get_shape("shape")) {}

  void run(OpCall& call) const override {
    require(shape_.is_compatible_with(call.inputs[0].shape()), "shape ", call.inputs[0].shape(),
            " is not compatible with the expected ", shape_);
    pass_inputs(call);
  }

 private:
  PartialShape shape_;
};

class Squeeze final : public Operation {
 public:
  explicit Squeeze(const OpSetup& setup) : axes_(setup.attrs.get_ints("squeeze_dims")) {}

  void run(OpCall& call) const override {
    call.outputs[0] = call.inputs[0].reshaped(squeezed_dims(call.inputs[0].shape(), axes_));
  }

 private:
  Dims axes_;
};

void reshape(OpCall& call) {
  const Tensor& sizes = call.inputs[1];
  require(sizes.rank() <= 1, "the new shape must be a vector, but has shape ", sizes.shape());
  call.outputs[0] = call.inputs[0].reshaped(resolve_reshape(call.inputs[0].shape(), sizes.to_ints()));
}

void expand_dims(OpCall& call) {
  call.outputs[0] = call.inputs[0].reshaped(expanded_dims(call.inputs[0].shape(), call.inputs[1].to_int()));
}

void rank(OpCall& call) { call.outputs[0] = Tensor::scalar<int32_t>(call.inputs[0].rank()); }

void choose_output(OpCall& call) {
  require(call.inputs[1].size() == 1, "the predicate must be a scalar, but has shape ", call.inputs[1].shape());
  call.outputs[*call.inputs[1].data<uint8_t>() != 0 ? 1 : 0] = std::move(call.inputs[0]);
}

void choose_live_input(OpCall& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.inputs[i].has_value()) continue;
    call.outputs[0] = std::move(call.inputs[i]);
    call.outputs[1] = Tensor::scalar(static_cast<int32_t>(i));
    return;
  }
}

void to_bool(OpCall& call) { call.outputs[0] = Tensor::scalar(truth_of(call.inputs[0])); }

}  // namespace

void register_value_builtins(BuiltinTable& table) {
  table.add<Constant>("Const");
  table.add<UnfedPlaceholder>("Placeholder");
  table.add<UnfedPlaceholder>("PlaceholderV2");
  table.add<FakeParam>("FakeParam");
  table.add("Identity", pass_inputs).all_on_any_device();
  for (const char* op : {"Shape", "ShapeN", "Size"})
    table.add<ShapeQuery>(op).all_on_any_device().reads_shapes_only = true;
  table.add("Rank", rank).all_on_any_device().reads_shapes_only = true;
  table.add<EnsureShape>("EnsureShape").all_on_any_device();
  table.add<Squeeze>("Squeeze").all_on_any_device();
  table.add("Reshape", reshape).any_device({0});
  table.add("ExpandDims", expand_dims).any_device({0});
  for (const char* op : {"Switch", "RefSwitch"}) table.add(op, choose_output).any_device({0});
  for (const char* op : {"Merge", "RefMerge"}) table.add(op, choose_live_input).all_on_any_device();
  table.add("ToBool", to_bool);
}

}  // namespace runnel
