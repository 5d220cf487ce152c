#include "formats/graph_format.h"

#include "formats/api_format.h"
#include "formats/bytes.h"
#include "formats/saved_model.h"
#include "formats/text_format.h"
#include "graph/function.h"
#include "graph/signature.h"
#include "support/tensors.h"

namespace runnel::test {
namespace {

using namespace std::string_literals;

Tensor tensor_from_text(const std::string& text) {
  const std::string graph = cat("node { attr { key: 'value' value { tensor { ", text, " } } } }");
  return parse_graph_def(graph_def_from_text(graph)).nodes.at(0).attrs.get_tensor("value");
}

std::string recorded_graph() {
  return std::string(find_field(read_meta_graph("data/tf2_dense", {{"serve"}}).bytes, 2));
}

TEST(TensorFormat, RepeatsTheLastListedValue) {
  const std::string shape = " tensor_shape { dim { size: 5 } } ";
  EXPECT_EQ(tensor_from_text("dtype: DT_FLOAT float_val: [1, 2]" + shape), floats({5}, {1, 2, 2, 2, 2}));
  EXPECT_EQ(tensor_from_text("dtype: DT_INT8 int_val: -3" + shape), tensor(DType::kInt8, {5}, {-3, -3, -3, -3, -3}));
  EXPECT_EQ(tensor_from_text("dtype: DT_HALF half_val: [0, 15360]" + shape),
            tensor(DType::kHalf, {5}, {0, 1, 1, 1, 1}));
  EXPECT_EQ(tensor_from_text("dtype: DT_INT64" + shape), Tensor::zeros(DType::kInt64, {5}));
  EXPECT_EQ(tensor_from_text("dtype: DT_STRING string_val: ['a', 'b']" + shape),
            strings({5}, {"a", "b", "b", "b", "b"}));
  EXPECT_EQ(tensor_from_text("dtype: DT_COMPLEX64 scomplex_val: [1, 2] tensor_shape { dim { size: 2 } }"),
            tensor(DType::kComplex64, {2}, {1, 2, 1, 2}));
}

TEST(TensorFormat, ReadsStringsFromRawContent) {
  EXPECT_EQ(tensor_from_text(R"(dtype: DT_STRING tensor_shape { dim { size: 2 } } tensor_content: '\001\002abc')"),
            strings({2}, {"a", "bc"}));
}

TEST(TensorFormat, RefusesWhatDoesNotFit) {
  const auto refused = [](std::string_view cause, const std::string& text) {
    return fails_with(Code::kInvalidArgument, {cause}, [&] { tensor_from_text(text); });
  };
  EXPECT_TRUE(refused("too large", "dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } }"));
  EXPECT_TRUE(refused("must be known", "dtype: DT_FLOAT tensor_shape { dim { size: -1 } }"));
  EXPECT_TRUE(refused("needs 4 bytes", "dtype: DT_FLOAT tensor_content: 'abc'"));
  EXPECT_TRUE(refused("odd number", "dtype: DT_COMPLEX64 scomplex_val: 1"));
  EXPECT_TRUE(refused("invalid dtype", "float_val: 1"));
}

TEST(TensorFormat, RoundTripsEveryNumericDType) {
  Random random(1);
  for (int number = 0; number < kDTypeCount; ++number) {
    const auto dtype = static_cast<DType>(number);
    if (!(NumericTypes::kSet | DType::kBool).contains(dtype)) continue;
    for (const Dims& shape : {Dims{}, Dims{0, 2}, Dims{3, 2}}) {
      const Tensor value = random.tensor(dtype, shape, 0, 2);
      EXPECT_EQ(parse_tensor(serialize_tensor(value)), value);
    }
  }
}

TEST(TensorFormat, WritesALargeUniformTensorAsOneValue) {
  const Tensor zeros = Tensor::zeros(DType::kFloat, {300, 300});
  EXPECT_LT(serialize_tensor(zeros).size(), 32);
  EXPECT_EQ(parse_tensor(serialize_tensor(zeros)), zeros);
}

TEST(GraphFormat, RoundTripsEveryKindOfAttribute) {
  const FunctionRef function{"f", {{"T", DType::kHalf}}};
  const std::vector<AttrValue> values = {{},
                                         "\xff\0"s,
                                         0,
                                         -1.5F,
                                         false,
                                         DType::kBool,
                                         PartialShape(),
                                         PartialShape::scalar(),
                                         PartialShape(Dims{-1, 0}),
                                         strings({1}, {"x"}),
                                         function,
                                         AttrValue::placeholder("T"),
                                         AttrValue::empty_list(),
                                         Dims{1, -2},
                                         std::vector<bool>{true, false},
                                         std::vector<float>{0.5F},
                                         std::vector<DType>{DType::kInt8},
                                         std::vector<std::string>{"", "a"},
                                         std::vector<PartialShape>(2),
                                         std::vector<Tensor>{ints({}, {1})},
                                         std::vector<FunctionRef>{function}};
  for (const AttrValue& value : values)
    EXPECT_TRUE(parse_attr_value(serialize_attr_value(value)) == value) << cat(value);
}

TEST(GraphFormat, UsesTensorFlowsFieldNumbersAndKeepsUnknownFields) {
  const std::string bytes = "\x0a\x01n\x12\x02Op\x1a\x01x\x2a\x07\x0a\x01T\x12\x02\x30\x01\x3a\x02\x08\x05";
  const NodeDef node = parse_node_def(bytes);
  EXPECT_EQ(cat(node.name, ' ', node.op, ' ', node.inputs.at(0)), "n Op x");
  EXPECT_EQ(node.attrs.get_type("T"), DType::kFloat);
  EXPECT_EQ(serialize_node_def(node), bytes);
}

TEST(GraphFormat, RoundTripsAnOp) {
  const OpDef op =
      parse_schema("Op", "(x: ref N * T) -> (y: int32) [N: int >= 2, T: type in {index} = int32] stateful");
  const OpDef* listed[] = {&op};
  const OpDef read = parse_op_list(serialize_op_list(listed)).at(0);
  EXPECT_TRUE(read.is_stateful && read.inputs.at(0).is_ref);
  EXPECT_EQ(read.find_attr("N")->minimum, 2);
  EXPECT_EQ(serialize_op_def(read), serialize_op_def(op));
}

TEST(GraphFormat, ARecordedGraphIsStableOnceWritten) {
  const std::string written = serialize_graph_def(parse_graph_def(recorded_graph()));
  EXPECT_FALSE(parse_graph_def(written).functions.empty());
  EXPECT_EQ(serialize_graph_def(parse_graph_def(written)), written);
}

TEST(GraphFormat, ParsesAFunctionOnlyWhenItIsUsed) {
  std::string function;
  append_field(function, 1, serialize_op_def({.name = "broken"}));
  append_field(function, 3, "\xff");
  std::string library;
  append_field(library, 1, function);
  std::string bytes;
  append_field(bytes, 2, library);
  const GraphDef graph = parse_graph_def(bytes);
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"'broken'"}, [&] { graph.functions.at(0)->def(); }));
}

TEST(GraphFormat, DamagedGraphsAreReadOrRefusedInSilence) {
  const std::string intact = recorded_graph();
  Random random(2);
  int refused = 0;
  ::testing::internal::CaptureStderr();
  for (int trial = 0; trial < 600; ++trial) {
    std::string bytes = intact;
    const auto position = static_cast<size_t>(random.between(0, std::ssize(bytes) - 1));
    if (trial % 4 == 0) {
      bytes.resize(position);
    } else {
      bytes[position] = static_cast<char>(random.bits());
    }
    try {
      serialize_graph_def(parse_graph_def(bytes));
    } catch (const Error& error) {
      refused += error.code() == Code::kInvalidArgument ? 1 : 0;
    }
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(refused, 150);
}

TEST(TextFormat, SkipsUnknownFieldsInSilence) {
  ::testing::internal::CaptureStderr();
  const std::string text =
      R"(node { name: '\377' experimental_type { type_id: TFT_PRODUCT args { } } } versions { producer: 7 })";
  const std::string bytes = graph_def_from_text(text);
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"line 2"}, [] { graph_def_from_text("node {\n name: }"); }));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"URL"}, [] {
    saved_model_from_text(R"(meta_graphs { collection_def { value { any_list { value { type_url: '\377' } } } } })");
  }));
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(parse_graph_def(bytes).nodes.at(0).name, "\xff");
  EXPECT_EQ(parse_graph_def(bytes).versions.producer, 7);
  EXPECT_TRUE(looks_like_text(text));
  EXPECT_FALSE(looks_like_text(recorded_graph()));
}

TEST(TextFormat, ReadsAnAssetThatIsSpelledOut) {
  const std::string model = saved_model_from_text(R"(meta_graphs { collection_def {
    key: 'saved_model_assets'
    value { any_list { value { [type.googleapis.com/tensorflow.AssetFileDef] {
      tensor_info { name: 'path:0' } filename: 'words.txt' } } } } } })");
  const Asset asset = parse_model_info(find_field(model, 2)).assets.at(0);
  EXPECT_EQ(cat(asset.tensor, ' ', asset.filename), "path:0 words.txt");
}

TEST(ApiFormat, ReadsTheOptions) {
  const SessionConfig config =
      parse_session_config("\x0a\x07\x0a\x03GPU\x10\x00\x10\x03\x32\x05\x20\x01\x2a\x01\x31\x38\x01"s);
  EXPECT_EQ(config.gpu_count, 0);
  EXPECT_EQ(config.intra_op_threads, 3);
  EXPECT_EQ(config.visible_gpus, "1");
  EXPECT_TRUE(config.allow_soft_placement && config.optimize);
  EXPECT_FALSE(parse_session_config("\x52\x05\x52\x03\x98\x01\x01").optimize);
  EXPECT_EQ(parse_run_timeout_ms("\x10\x64"), 100);
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"ConfigProto"}, [] { parse_session_config("junk"); }));
}

TEST(ApiFormat, UpdatesApiDefs) {
  const OpDef ops[] = {parse_schema("Op", "(x: int32) -> (y: int32)")};
  ApiDefMap map(ops);
  map.put("op { graph_op_name: 'Op'\n in_arg { name: 'x' rename_to: 'z' }\n summary: <<END\na \"b\"\nc\nEND\n}");
  EXPECT_EQ(find_field(map.get("Op"), 7), "a \"b\"\nc");
  EXPECT_EQ(find_fields(map.get("Op"), 4), std::vector<std::string_view>{"\x0a\x01x\x12\x01z"});
  EXPECT_TRUE(fails_with(Code::kFailedPrecondition, {"'q'"},
                         [&] { map.put("op { graph_op_name: 'Op' attr { name: 'q' } }"); }));
  EXPECT_TRUE(fails_with(Code::kNotFound, {"Other"}, [&] { map.get("Other"); }));
}

}  // namespace
}  // namespace runnel::test
