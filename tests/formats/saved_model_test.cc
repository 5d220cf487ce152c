#include "formats/checkpoint_index.h"
#include "graph/graph.h"
#include "ops/builtin_ops.h"
#include "planner/saved_model_loader.h"
#include "planner/saved_model_writer.h"
#include "support/op_test.h"
#include "support/scratch_directory.h"

namespace runnel::test {
namespace {

using Names = std::vector<std::string>;

LoadedModel load(const std::string& directory, const Names& tags = {"serve"}) {
  return load_saved_model(directory, tags, std::make_shared<Graph>(builtin_ops()), {});
}

// The first output of a signature, given its inputs in the order of their keys.
Tensor call(const LoadedModel& model, const std::vector<Tensor>& inputs, std::string_view name = "serving_default") {
  const Graph& graph = model.session->graph();
  for (const Signature& signature : model.info.signatures) {
    if (signature.name != name) continue;
    std::vector<Output> feeds;
    for (const SignatureTensor& input : signature.inputs) feeds.push_back(graph.find_output(input.tensor));
    const Output fetches[] = {graph.find_output(signature.outputs.at(0).tensor)};
    return model.session->run({.feeds = feeds, .feed_values = inputs, .fetches = fetches})[0];
  }
  fail(Code::kNotFound, "no signature ", name);
}

std::string all_bytes(const std::string& directory) {
  const std::string prefix = variables_prefix(directory);
  return read_file(model_file_path(directory)) + read_file(index_path(prefix)) + read_file(shard_path(prefix, 0, 1));
}

Tensor features() { return floats({1, 3}, {1, 0, 1}); }
Tensor words() { return strings({3}, {"two", "other", "zero"}); }

TEST(LoadSavedModel, TensorFlow2) {
  const LoadedModel model = load("data/tf2_dense");
  ASSERT_EQ(model.info.signatures.size(), 2);
  const SignatureTensor& input = model.info.signatures[0].inputs.at(0);
  EXPECT_EQ(input.key, "x");
  EXPECT_EQ(input.dtype, DType::kFloat);
  EXPECT_EQ(input.shape, PartialShape(Dims{-1, 3}));
  EXPECT_EQ(call(model, {features()}), floats({1, 2}, {6.5, 7.5}));
  EXPECT_EQ(parse_model_info(model.meta_graph).tags, Names{"serve"});
}

TEST(LoadSavedModel, TablesFromAssets) {
  EXPECT_EQ(call(load("data/tf2_table"), {words()}), tensor(DType::kInt64, {3}, {2, -1, 0}));
  EXPECT_EQ(call(load("data/tf1_text"), {words()}), tensor(DType::kInt64, {3}, {2, 3, 0}));
}

TEST(LoadSavedModel, APartitionedVariableInTwoShards) {
  EXPECT_EQ(call(load("data/tf1_embedding"), {words()}), floats({3, 2}, {4, 5, 6, 7, 0, 1}));
}

TEST(LoadSavedModel, ChoosesTheGraphByItsTags) {
  EXPECT_NE(load("data/tf1_embedding", {"small", "eval"}).session->graph().find("one"), nullptr);
  EXPECT_TRUE(fails_with(Code::kNotFound, {"{eval}", "{serve} or {eval, small}"},
                         [] { load("data/tf1_embedding", {"eval"}); }));
}

TEST(LoadSavedModel, NamesTheFileAtFaultAndLeavesTheGraphEmpty) {
  for (const char* file :
       {"saved_model.pb", "variables/variables.index", "variables/variables.data-00001-of-00002", "assets/words.txt"}) {
    const ScratchDirectory directory;
    link_tree("data/tf1_embedding", directory.path());
    EXPECT_NO_THROW(load(directory.path()));
    const auto graph = std::make_shared<Graph>(builtin_ops());
    const auto load_it = [&] { load_saved_model(directory.path(), Names{"serve"}, graph, {}); };
    if (!std::string_view(file).starts_with("assets")) {
      write_file(directory / file, read_file(directory / file).substr(0, 10));
      EXPECT_TRUE(fails_with(Code::kDataLoss, {file}, load_it));
    }
    discard(directory / file);
    EXPECT_TRUE(fails_with(Code::kNotFound, {file}, load_it));
    EXPECT_EQ(graph->node_count(), 0);
  }
  EXPECT_TRUE(fails_with(Code::kNotFound, {"'data/absent'", "does not exist"}, [] { load("data/absent"); }));
}

TEST(SaveSavedModel, KeepsBothKindsOfVariableAndAMutableTable) {
  TestGraph graph;
  const Value resource = graph.variable(floats({2}, {1, 2}));
  const Attrs scalar_float = {{"dtype", DType::kFloat}, {"shape", PartialShape::scalar()}};
  const Value reference = graph.op("VariableV2", {}, scalar_float);
  graph.execute(graph.node("Assign", {reference, graph.scalar(10, DType::kFloat)}));
  graph.op("VariableV2", {}, scalar_float);  // never initialised
  const Value table =
      graph.op("MutableHashTableV2", {}, {{"key_dtype", DType::kString}, {"value_dtype", DType::kFloat}});
  const Value key = graph.placeholder(DType::kString, PartialShape::scalar());
  graph.execute(graph.node("LookupTableInsertV2", {table, key, graph.scalar(100, DType::kFloat)}),
                {{key, strings({}, {"k"})}});
  const Value sum =
      graph.read(resource) + reference + graph.op("LookupTableFindV2", {table, key, graph.scalar(0, DType::kFloat)});

  const ScratchDirectory directory;
  const int node_count = graph.graph().node_count();
  Signature signature{
      .name = "serving_default", .inputs = {{"key", key.node->name}}, .outputs = {{"sum", cat(Output(sum))}}};
  save_saved_model(graph.session(), directory.path(), {.signatures = {signature}});
  EXPECT_EQ(graph.graph().node_count(), node_count);
  const LoadedModel model = load(directory.path());
  EXPECT_EQ(call(model, {strings({}, {"k"})}), floats({2}, {111, 112}));
  EXPECT_EQ(model.info.signatures[0].outputs[0].shape, PartialShape(Dims{2}));
  EXPECT_EQ(model.info.signatures[0].inputs[0].dtype, DType::kString);

  signature.outputs[0].tensor = "absent:0";
  EXPECT_TRUE(fails_with(Code::kNotFound, {"serving_default", "absent"},
                         [&] { save_saved_model(graph.session(), directory.path(), {.signatures = {signature}}); }));
}

TEST(SaveSavedModel, ResumedTrainingGivesTheBytesOfAnUnbrokenRun) {
  const ScratchDirectory directory;
  const auto train_and_save = [&](const LoadedModel& model, std::string_view name) {
    call(model, {floats({1, 2}, {0, 0}), features()}, "train");
    save_saved_model(*model.session, directory / name, model.info);
  };
  const LoadedModel unbroken = load("data/tf2_dense");
  train_and_save(unbroken, "resumed");
  const std::string after_one_step = all_bytes(directory / "resumed");
  train_and_save(unbroken, "unbroken");
  train_and_save(load(directory / "resumed"), "resumed");
  EXPECT_FALSE(all_bytes(directory / "resumed") == after_one_step);
  EXPECT_TRUE(all_bytes(directory / "resumed") == all_bytes(directory / "unbroken"));
  EXPECT_EQ(call(load(directory / "resumed"), {features()}), call(unbroken, {features()}));
}

TEST(SaveSavedModel, CarriesAssetsAndTheInitialiserButNoPaths) {
  for (const char* source : {"data/tf1_embedding", "data/tf1_text", "data/tf2_table"}) {
    const ScratchDirectory directory;
    const LoadedModel model = load(source);
    save_saved_model(*model.session, directory.path(), model.info);
    EXPECT_EQ(call(load(directory.path()), {words()}), call(model, {words()}));
    const std::string data = shard_path(variables_prefix(directory.path()), 0, 1);
    EXPECT_FALSE(path_exists(data) && read_file(data).find(source) != std::string::npos);

    ModelInfo escaping = model.info;
    escaping.assets.at(0).filename = "../words.txt";
    EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"outside"},
                           [&] { save_saved_model(*model.session, directory.path(), escaping); }));
  }
}

}  // namespace
}  // namespace runnel::test
