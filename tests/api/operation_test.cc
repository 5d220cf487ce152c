// One operation: its attributes, its edges, and edits of both.
#include <array>
#include <set>

#include "api_test.h"

namespace runnel {
namespace {

using detail::checked;
using namespace std::string_view_literals;

// Encoded messages.
constexpr std::string_view kShape2xAny = "\x12\x02\x08\x02\x12\x0b\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
constexpr std::string_view kShapeOfUnknownRank = "\x18\x01";
constexpr std::string_view kTrueAttr = "\x28\x01";
constexpr std::string_view kDoubleAttr = "\x30\x02";

class Operations : public ApiTest {
 protected:
  // Any op takes attributes whose names start with an underscore.
  TF_OperationDescription* const description = TF_NewOperation(graph.get(), "NoOp", "subject");
  TF_Operation* op = nullptr;

  void finish() { op = checked(TF_FinishOperation, description); }
  auto metadata(const char* name) {
    const TF_AttrMetadata found = checked(TF_OperationGetAttrMetadata, op, name);
    return std::tuple<bool, int, TF_AttrType, int>(found.is_list, found.list_size, found.type, found.total_size);
  }
  template <class T>
  T get(void (*getter)(TF_Operation*, const char*, T*, TF_Status*), const char* name) {
    T value{};
    checked(getter, op, name, &value);
    return value;
  }
  // The first two items.
  template <class T>
  std::array<T, 3> get_two(void (*getter)(TF_Operation*, const char*, T*, int, TF_Status*), const char* name) {
    std::array<T, 3> values{};
    checked(getter, op, name, values.data(), 2);
    return values;
  }
};

class Edits : public ApiTest {
 protected:
  void set_attr(Operation op, const char* name, std::string_view encoded) {
    TF_SetAttr(graph.get(), op.get(), name, buffer_of(encoded).get(), status);
  }
  std::string node_def(Operation op) {
    const auto def = new_buffer();
    checked(TF_OperationToNodeDef, op.get(), def.get());
    return std::string(bytes_of(def.get()));
  }
};

TEST_F(Operations, SingleValuesReadBackWithTheirMetadata) {
  TF_SetAttrString(description, "_text", "a\0bc", 4);
  TF_SetAttrInt(description, "_int", int64_t{1} << 40);
  TF_SetAttrFloat(description, "_float", 2.5F);
  TF_SetAttrBool(description, "_bool", 2);
  TF_SetAttrType(description, "_type", TF_COMPLEX128);
  TF_SetAttrFuncName(description, "_function", "fn and more", 2);
  finish();
  EXPECT_EQ(metadata("_text"), std::tuple(false, -1, TF_ATTR_STRING, 4));
  EXPECT_EQ(metadata("_int"), std::tuple(false, -1, TF_ATTR_INT, -1));
  EXPECT_EQ(metadata("_float"), std::tuple(false, -1, TF_ATTR_FLOAT, -1));
  EXPECT_EQ(metadata("_bool"), std::tuple(false, -1, TF_ATTR_BOOL, -1));
  EXPECT_EQ(metadata("_type"), std::tuple(false, -1, TF_ATTR_TYPE, -1));
  EXPECT_EQ(metadata("_function"), std::tuple(false, -1, TF_ATTR_FUNC, -1));
  std::string text = "....";
  EXPECT_OK(TF_OperationGetAttrString(op, "_text", text.data(), 3, status));
  EXPECT_EQ(text, "a\0b."sv);
  EXPECT_EQ(get(TF_OperationGetAttrInt, "_int"), int64_t{1} << 40);
  EXPECT_EQ(get(TF_OperationGetAttrFloat, "_float"), 2.5F);
  EXPECT_EQ(get(TF_OperationGetAttrBool, "_bool"), 1);
  EXPECT_EQ(get(TF_OperationGetAttrType, "_type"), TF_COMPLEX128);
  const auto encoded = new_buffer();
  EXPECT_OK(TF_OperationGetAttrValueProto(op, "_function", encoded.get(), status));
  EXPECT_EQ(bytes_of(encoded.get()), "\x52\x04\x0a\x02" + std::string("fn"));
}

TEST_F(Operations, AListIsReadAsFarAsThereIsRoom) {
  const int64_t ints[] = {4, -5, 6};
  const float floats[] = {0.5F, 1.5F, 2.5F};
  const TF_DataType types[] = {TF_HALF, TF_STRING, TF_BOOL};
  const Tensor tensors[] = {Tensor::scalar(7.F), Tensor::of_strings({1}, {"seven"})};
  TF_Tensor* const raw_tensors[] = {tensors[0].get(), tensors[1].get(), tensors[0].get()};
  TF_SetAttrIntList(description, "_ints", ints, 3);
  TF_SetAttrFloatList(description, "_floats", floats, 3);
  TF_SetAttrTypeList(description, "_types", types, 3);
  EXPECT_OK(TF_SetAttrTensorList(description, "_tensors", raw_tensors, 3, status));
  finish();
  EXPECT_EQ(metadata("_ints"), std::tuple(true, 3, TF_ATTR_INT, -1));
  EXPECT_EQ(metadata("_floats"), std::tuple(true, 3, TF_ATTR_FLOAT, -1));
  EXPECT_EQ(metadata("_types"), std::tuple(true, 3, TF_ATTR_TYPE, -1));
  EXPECT_EQ(metadata("_tensors"), std::tuple(true, 3, TF_ATTR_TENSOR, -1));
  EXPECT_EQ(get_two(TF_OperationGetAttrIntList, "_ints"), (std::array<int64_t, 3>{4, -5, 0}));
  EXPECT_EQ(get_two(TF_OperationGetAttrFloatList, "_floats"), (std::array{0.5F, 1.5F, 0.F}));
  EXPECT_EQ(get_two(TF_OperationGetAttrTypeList, "_types"), (std::array{TF_HALF, TF_STRING, TF_DataType{}}));
  const auto found = get_two(TF_OperationGetAttrTensorList, "_tensors");
  EXPECT_EQ(values_of(Tensor(found[0])), Floats{7});
  EXPECT_EQ(Tensor(found[1]).string(), "seven");
  EXPECT_EQ(found[2], nullptr);
}

TEST_F(Operations, ShapesPassAsSizesOrAsMessages) {
  const void* protos[] = {kShape2xAny.data(), kShapeOfUnknownRank.data()};
  const size_t lengths[] = {kShape2xAny.size(), kShapeOfUnknownRank.size()};
  TF_SetAttrShape(description, "_sizes", Shape{2, -1}.data(), 2);
  TF_SetAttrShape(description, "_unknown", nullptr, -1);
  EXPECT_OK(TF_SetAttrTensorShapeProto(description, "_message", protos[0], lengths[0], status));
  EXPECT_OK(TF_SetAttrTensorShapeProtoList(description, "_list", protos, lengths, 2, status));
  EXPECT_CODE(TF_SetAttrTensorShapeProto(description, "_cut", protos[0], 3, status), TF_INVALID_ARGUMENT);
  finish();
  EXPECT_EQ(metadata("_message"), std::tuple(false, -1, TF_ATTR_SHAPE, 2));
  EXPECT_EQ(metadata("_unknown"), std::tuple(false, -1, TF_ATTR_SHAPE, -1));
  EXPECT_EQ(metadata("_list"), std::tuple(true, 2, TF_ATTR_SHAPE, 2));
  EXPECT_EQ(get_two(TF_OperationGetAttrShape, "_message"), (std::array<int64_t, 3>{2, -1, 0}));
  EXPECT_EQ(get_two(TF_OperationGetAttrShape, "_unknown"), (std::array<int64_t, 3>{}));
  const auto encoded = new_buffer();
  EXPECT_OK(TF_OperationGetAttrTensorShapeProto(op, "_sizes", encoded.get(), status));
  EXPECT_EQ(bytes_of(encoded.get()), kShape2xAny);
  const auto list = get_two(TF_OperationGetAttrTensorShapeProtoList, "_list");
  EXPECT_EQ(bytes_of(own(list[0], TF_DeleteBuffer).get()), kShape2xAny);
  EXPECT_EQ(bytes_of(own(list[1], TF_DeleteBuffer).get()), kShapeOfUnknownRank);
}

TEST_F(Operations, AGetterRefusesAnAbsentAttributeOrAnotherKind) {
  TF_SetAttrInt(description, "_int", 1);
  finish();
  float number = 0;
  int64_t size = 0;
  char letter = 0;
  TF_Tensor* tensor = nullptr;
  EXPECT_CODE(TF_OperationGetAttrFloat(op, "_int", &number, status), TF_INVALID_ARGUMENT);
  EXPECT_CODE(TF_OperationGetAttrIntList(op, "_int", &size, 1, status), TF_INVALID_ARGUMENT);
  EXPECT_CODE(TF_OperationGetAttrString(op, "_int", &letter, 1, status), TF_INVALID_ARGUMENT);
  EXPECT_CODE(TF_OperationGetAttrTensorShapeProto(op, "_int", new_buffer().get(), status), TF_INVALID_ARGUMENT);
  EXPECT_CODE(TF_OperationGetAttrMetadata(op, "absent", status), TF_INVALID_ARGUMENT);
  EXPECT_CODE(TF_OperationGetAttrString(op, "absent", &letter, 1, status), TF_INVALID_ARGUMENT);
  EXPECT_CODE(TF_OperationGetAttrIntList(op, "absent", &size, 1, status), TF_INVALID_ARGUMENT);
  EXPECT_CODE(TF_OperationGetAttrFloat(op, "absent", &number, status), TF_NOT_FOUND);
  EXPECT_CODE(TF_OperationGetAttrShape(op, "absent", &size, 1, status), TF_NOT_FOUND);
  int64_t* sizes = nullptr;
  int rank = 0;
  EXPECT_CODE(TF_OperationGetAttrShapeList(op, "absent", &sizes, &rank, 1, &size, 1, status), TF_NOT_FOUND);
  EXPECT_CODE(TF_OperationGetAttrTensor(op, "absent", &tensor, status), TF_NOT_FOUND);
  EXPECT_CODE(TF_OperationGetAttrTensorList(op, "absent", &tensor, 1, status), TF_NOT_FOUND);
}

TEST_F(Operations, DefaultsAndInferredAttributesAreListed) {
  finish();
  op = root.op("Squeeze", {scalar(1.F)}).get();
  std::set<std::string> names;
  for (int i = 0; i < TF_OperationGetNumAttrs(op); ++i) {
    std::string name(TF_OperationGetAttrNameLength(op, i), ' ');
    EXPECT_OK(TF_OperationGetAttrName(op, i, name.data(), status));
    names.insert(name);
  }
  EXPECT_EQ(names, (std::set<std::string>{"T", "squeeze_dims"}));
  EXPECT_EQ(TF_OperationGetAttrNameLength(op, 2), -1);
  EXPECT_EQ(metadata("squeeze_dims"), std::tuple(true, 0, TF_ATTR_INT, -1));
  EXPECT_EQ(get(TF_OperationGetAttrType, "T"), TF_FLOAT);
}

TEST_F(Operations, ADescriptionSetsTheDeviceAndTheControlInputs) {
  TF_Operation* first = checked(TF_FinishOperationLocked, TF_NewOperationLocked(graph.get(), "NoOp", "first"));
  TF_SetDevice(description, "/cpu:0");
  TF_AddControlInput(description, first);
  TF_AddControlInput(description, first);
  finish();
  EXPECT_EQ(TF_GraphOperationByName(graph.get(), "subject"), op);
  EXPECT_EQ(TF_GraphOperationByName(graph.get(), "subject:0"), nullptr);
  EXPECT_STREQ(TF_OperationOpType(op), "NoOp");
  EXPECT_STREQ(TF_OperationDevice(op), "/cpu:0");
  EXPECT_STREQ(TF_OperationDevice(first), "");
  EXPECT_EQ(TF_OperationNumControlInputs(op), 1);
  TF_Operation* found = nullptr;
  EXPECT_EQ(TF_OperationGetControlInputs(op, &found, 1), 1);
  EXPECT_EQ(found, first);
  EXPECT_CODE(TF_FinishOperation(TF_NewOperation(graph.get(), "NoOp", "first"), status), TF_INVALID_ARGUMENT);
  EXPECT_CODE(TF_FinishOperation(TF_NewOperation(graph.get(), "NoSuchOp", "n"), status), TF_INVALID_ARGUMENT);
}

TEST_F(Edits, ListArgumentsAreCountedFlatAndByName) {
  const TF_Output inputs[] = {scalar(1.F), scalar(2)};
  TF_OperationDescription* description = TF_NewOperation(graph.get(), "IdentityN", "both");
  TF_AddInputList(description, inputs, 2);
  TF_Operation* op = checked(TF_FinishOperation, description);
  EXPECT_EQ(TF_OperationNumInputs(op), 2);
  EXPECT_EQ(TF_OperationNumOutputs(op), 2);
  EXPECT_EQ(TF_OperationInputType({op, 1}), TF_INT32);
  EXPECT_EQ(TF_OperationOutputListLength(op, "output", status), 2);
  EXPECT_CODE(EXPECT_EQ(TF_OperationOutputListLength(op, "input", status), -1), TF_INVALID_ARGUMENT);
  root.op("Mul", {TF_Output{op, 1}, TF_Output{op, 1}});
  EXPECT_EQ(TF_OperationOutputNumConsumers({op, 0}), 0);
  EXPECT_EQ(TF_OperationOutputNumConsumers({op, 1}), 2);
}

TEST_F(Edits, AnAttributeIsReplacedOrRemoved) {
  const Operation row = root.constant(Tensor::of<float>({2, 2}, {0, 1, 0, 0}));
  const Operation product = root.op("MatMul", {row, row});
  EXPECT_OK(set_attr(product, "transpose_b", kTrueAttr));
  EXPECT_EQ(evaluate(product), 1);
  EXPECT_OK(set_attr(product, "_mark", kTrueAttr));
  EXPECT_TRUE(contains(node_def(product), "_mark"));
  EXPECT_OK(TF_ClearAttr(graph.get(), product.get(), "_mark", status));
  EXPECT_FALSE(contains(node_def(product), "_mark"));
  EXPECT_CODE(set_attr(product, "_mark", "\x28"), TF_INVALID_ARGUMENT);
}

TEST_F(Edits, AnAttributeCannotContradictAnEdge) {
  const Operation cast = root.op("Cast", {root.placeholder(TF_FLOAT, {})}, {{"DstT", TF_INT32}});
  EXPECT_CODE(set_attr(cast, "SrcT", kDoubleAttr), TF_INVALID_ARGUMENT);
  EXPECT_CODE(set_attr(cast, "DstT", kDoubleAttr), TF_INVALID_ARGUMENT);
  EXPECT_CODE(set_attr(root.op("AddN", {Input::list({cast, cast})}), "N", "\x18\x03"), TF_INVALID_ARGUMENT);
  EXPECT_CODE(TF_UpdateEdge(graph.get(), scalar(1), {cast.get(), 0}, status), TF_INVALID_ARGUMENT);
}

TEST_F(Edits, AnEdgeMovesBetweenConsumerLists) {
  const Operation before = scalar(1.F);
  const Operation after = scalar(2.F);
  const Operation negated = root.op("Neg", {before});
  EXPECT_CODE(TF_UpdateEdge(graph.get(), after[1], {negated.get(), 0}, status), TF_OUT_OF_RANGE);
  EXPECT_OK(TF_UpdateEdge(graph.get(), after, {negated.get(), 0}, status));
  EXPECT_EQ(TF_OperationOutputNumConsumers(before), 0);
  EXPECT_EQ(TF_OperationOutputNumConsumers(after), 1);
  EXPECT_TRUE(contains(node_def(negated), after.name()));
  EXPECT_OK(TF_UpdateEdge(graph.get(), root.op("Neg", {negated}), {negated.get(), 0}, status));
  EXPECT_THROW(evaluate(negated), Error);  // a cycle
}

TEST_F(Edits, AConstantIsEvaluatedAfreshAfterAnEdit) {
  const Operation first = root.op("Identity", {scalar(1)});
  const Operation last = root.op("Identity", {root.op("Identity", {first})});
  const Operation five = scalar(5);
  const auto value = [&] {
    TF_Tensor* result = nullptr;
    return checked(TF_TryEvaluateConstant, graph.get(), last[0], &result) ? values_of<int32_t>(Tensor(result))[0] : -1;
  };
  EXPECT_OK(TF_UpdateEdge(graph.get(), five, {first.get(), 0}, status));
  EXPECT_EQ(value(), 5);
  const auto nine = new_buffer();
  EXPECT_OK(TF_OperationGetAttrValueProto(scalar(9).get(), "value", nine.get(), status));
  EXPECT_OK(set_attr(five, "value", bytes_of(nine.get())));
  EXPECT_EQ(value(), 9);
  EXPECT_OK(TF_UpdateEdge(graph.get(), root.placeholder(TF_INT32, {}), {first.get(), 0}, status));
  EXPECT_EQ(value(), -1);
}

TEST_F(Edits, AControlInputADeviceAndAFullTypeAreAddedLater) {
  const Operation handle = variable("v");
  const Operation value = read(handle);
  TF_AddOperationControlInput(graph.get(), value.get(), root.op("AssignVariableOp", {handle, scalar(6.F)}).get());
  EXPECT_EQ(evaluate(value), 6);
  TF_SetFullType(graph.get(), value.get(), buffer_of("\x08\x03").get());
  EXPECT_TRUE(contains(node_def(value), "\x3a\x02\x08\x03"));
  TF_SetRequestedDevice(graph.get(), value.get(), "/device:TPU:0");
  EXPECT_STREQ(TF_OperationDevice(value.get()), "/device:TPU:0");
  EXPECT_THROW(evaluate(value), Error);
}

TEST_F(Edits, AHandleLearnsWhatItHolds) {
  TF_SetRequireShapeInferenceFns(graph.get(), false);
  const Operation matrix = root.op("VarHandleOp", {}, {{"dtype", TF_FLOAT}, Attr::shape("shape", {2, 3})});
  const Operation handle = root.placeholder(TF_RESOURCE, {});
  EXPECT_OK(EXPECT_EQ(TF_GraphGetTensorNumDims(graph.get(), read(handle), status), -1));
  const auto contents = own(TF_GetHandleShapeAndType(graph.get(), matrix), TF_DeleteBuffer);
  EXPECT_OK(TF_SetHandleShapeAndType(graph.get(), handle, contents->data, contents->length, status));
  EXPECT_EQ(TF_GraphGetTensorNumDims(graph.get(), read(handle), status), 2);
}

}  // namespace
}  // namespace runnel
