// The eager API.
#include <thread>

#include "api_test.h"
#include "tensorflow/c/eager/c_api_experimental.h"

namespace runnel {
namespace {

using detail::checked;
using Handle = std::shared_ptr<TFE_TensorHandle>;

Handle handle_of(const Tensor& tensor) { return {checked(TFE_NewTensorHandle, tensor.get()), TFE_DeleteTensorHandle}; }

Tensor resolve(const Handle& handle) { return Tensor(checked(TFE_TensorHandleResolve, handle.get())); }

// Returns the output, if there is one.
Handle execute(TFE_Op* op, const std::vector<Handle>& inputs = {}) {
  for (const Handle& input : inputs) checked(TFE_OpAddInput, op, input.get());
  TFE_TensorHandle* output = nullptr;
  int count = 1;
  checked(TFE_Execute, op, &output, &count);
  return {output, TFE_DeleteTensorHandle};
}

class Eager : public ApiTest {
 protected:
  auto new_op(const char* name) { return own(checked(TFE_NewOp, context.get(), name), TFE_DeleteOp); }

  std::shared_ptr<TFE_Context> context{
      checked(TFE_NewContext, own(TFE_NewContextOptions(), TFE_DeleteContextOptions).get()), TFE_DeleteContext};
  const Handle pair = handle_of(Tensor::of<float>({2}, {1, 2}));
};

TEST_F(Eager, AnOpRunsAgainOnOtherTypesAndOutlivesItsContext) {
  const auto op = new_op("AddV2");
  context.reset();
  const Handle sum = execute(op.get(), {pair, pair});
  EXPECT_EQ(values_of(resolve(sum)), (Floats{2, 4}));
  EXPECT_EQ(TFE_TensorHandleDim(sum.get(), 0, status), 2);
  EXPECT_CODE(TFE_TensorHandleDim(sum.get(), 1, status), TF_INVALID_ARGUMENT);
  EXPECT_STREQ(TFE_TensorHandleDeviceName(sum.get(), status), TFE_TensorHandleDeviceName(pair.get(), status));
  const Handle three = handle_of(Tensor::scalar(3));
  EXPECT_EQ(values_of<int32_t>(resolve(execute(op.get(), {three, three}))), std::vector{6});
  EXPECT_OK(TFE_OpReset(op.get(), "Neg", "CPU:0", status));
  EXPECT_EQ(values_of(resolve(execute(op.get(), {pair}))), (Floats{-1, -2}));
  EXPECT_EQ(values_of(resolve(pair)), (Floats{1, 2}));
}

TEST_F(Eager, AListIsAddedWholeOrOneByOne) {
  const Handle axis = handle_of(Tensor::scalar(0));
  const auto whole = new_op("ConcatV2");
  TFE_TensorHandle* parts[] = {pair.get(), pair.get()};
  EXPECT_OK(TFE_OpAddInputList(whole.get(), parts, 2, status));
  EXPECT_EQ(TFE_OpGetInputLength(whole.get(), "values", status), 2);
  EXPECT_EQ(TFE_OpGetFlatInput(whole.get(), 1, status), pair.get());
  EXPECT_EQ(values_of(resolve(execute(whole.get(), {axis}))), (Floats{1, 2, 1, 2}));
  EXPECT_EQ(resolve(execute(new_op("ConcatV2").get(), {pair, pair, pair, axis})).size(), 6U);
}

TEST_F(Eager, AnInputsTypeBeatsALaterDefault) {
  const auto op = new_op("Reshape");
  TFE_OpAddInput(op.get(), pair.get(), status);
  TFE_OpAddInput(op.get(), handle_of(Tensor::of<int64_t>({2}, {2, 1})).get(), status);
  TFE_OpSetAttrType(op.get(), "Tshape", TF_INT32);
  EXPECT_EQ(resolve(execute(op.get())).shape(), (Shape{2, 1}));
}

TEST_F(Eager, MistakesGiveAStatus) {
  EXPECT_CODE(TFE_NewOp(context.get(), "NoSuchOp", status), TF_NOT_FOUND);
  EXPECT_THROW(execute(new_op("AddV2").get(), {pair}), Error);
  EXPECT_THROW(execute(new_op("AddV2").get(), {pair, handle_of(Tensor::scalar(1))}), Error);
  EXPECT_THROW(execute(new_op("AddV2").get(), {pair, handle_of(Tensor::zeros(TF_FLOAT, {3}))}), Error);
  const auto misplaced = new_op("Neg");
  EXPECT_CODE(TFE_OpSetDevice(misplaced.get(), "cpu:first", status), TF_INVALID_ARGUMENT);
  EXPECT_OK(TFE_OpSetDevice(misplaced.get(), "/device:TPU:0", status));
  EXPECT_THROW(execute(misplaced.get(), {pair}), Error);

  const auto unpack = new_op("Unpack");
  unsigned char is_list = 1;
  EXPECT_EQ(TFE_OpGetAttrType(unpack.get(), "num", &is_list, status), TF_ATTR_INT);
  EXPECT_FALSE(is_list);
  EXPECT_OK(TFE_OpSetAttrValueProto(unpack.get(), "num", "\x18\x02", 2, status));
  EXPECT_EQ(TFE_OpGetOutputLength(unpack.get(), "output", status), 2);
  EXPECT_THROW(execute(unpack.get(), {pair}), Error);  // there is room for one output only
}

TEST_F(Eager, AVariableLivesInItsContext) {
  const auto create = new_op("VarHandleOp");
  const int64_t size = 2;
  TFE_OpSetAttrType(create.get(), "dtype", TF_FLOAT);
  TFE_OpSetAttrShape(create.get(), "shape", &size, 1, status);
  TFE_OpSetAttrString(create.get(), "shared_name", "v", 1);
  const Handle variable = execute(create.get());
  execute(new_op("AssignVariableOp").get(), {variable, pair});
  execute(new_op("AssignAddVariableOp").get(), {execute(create.get()), pair});
  const auto read = new_op("ReadVariableOp");
  TFE_OpSetAttrType(read.get(), "dtype", TF_FLOAT);
  EXPECT_EQ(values_of(resolve(execute(read.get(), {variable}))), (Floats{2, 4}));
  EXPECT_EQ(values_of(resolve(pair)), (Floats{1, 2}));
}

TEST_F(Eager, AFunctionIsCalledRemovedAndReplaced) {
  EXPECT_OK(TFE_ContextAddFunction(context.get(), scaling_function("f", 2).get(), status));
  EXPECT_EQ(values_of(resolve(execute(new_op("f").get(), {pair}))), (Floats{2, 4}));
  EXPECT_OK(TFE_ContextRemoveFunction(context.get(), "f", status));
  EXPECT_FALSE(TFE_ContextHasFunction(context.get(), "f"));
  EXPECT_CODE(TFE_ContextRemoveFunction(context.get(), "f", status), TF_INVALID_ARGUMENT);
  EXPECT_OK(TFE_ContextAddFunction(context.get(), scaling_function("f", 3).get(), status));
  EXPECT_EQ(values_of(resolve(execute(new_op("f").get(), {pair}))), (Floats{3, 6}));

  const auto call = new_op("PartitionedCall");
  const TF_DataType result_type = TF_FLOAT;
  TFE_OpSetAttrFunction(call.get(), "f", new_op("f").get());
  TFE_OpSetAttrTypeList(call.get(), "Tout", &result_type, 1);
  EXPECT_EQ(values_of(resolve(execute(call.get(), {pair}))), (Floats{3, 6}));
}

TEST_F(Eager, ASeededStreamGoesOnUntilTheCachesAreCleared) {
  const auto op = new_op("RandomUniform");
  TFE_OpSetAttrType(op.get(), "dtype", TF_FLOAT);
  TFE_OpSetAttrInt(op.get(), "seed", 1);
  const auto draw = [&] { return values_of(resolve(execute(op.get(), {handle_of(Tensor::of<int32_t>({1}, {4}))}))); };
  const Floats first = draw();
  EXPECT_NE(draw(), first);
  TFE_ContextClearCaches(context.get());
  EXPECT_EQ(draw(), first);
}

TEST_F(Eager, APlacementPolicyBelongsToItsThread) {
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context.get(), TFE_DEVICE_PLACEMENT_WARN);
  EXPECT_EQ(TFE_ContextGetDevicePlacementPolicy(context.get()), TFE_DEVICE_PLACEMENT_WARN);
  std::thread([&] {
    EXPECT_EQ(TFE_ContextGetDevicePlacementPolicy(context.get()), TFE_DEVICE_PLACEMENT_SILENT);
  }).join();
}

}  // namespace
}  // namespace runnel
