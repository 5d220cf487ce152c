#include <gtest/gtest.h>

#include <set>

#include "runnel/runnel.hpp"

namespace {

using runnel::Graph;
using runnel::Status;

const char* const kServe = "serve";

TEST(Inspection, ListsTheTagsOfEachGraph) {
  const auto append = [](void* text, const char* const* tags, int count) {
    for (int i = 0; i < count; ++i) static_cast<std::string*>(text)->append(tags[i]).append(";");
  };
  const Status status;
  std::string text;
  RN_VisitSavedModelTags("data/tf2_dense", append, &text, status.get());
  EXPECT_EQ(text, "serve;");
  RN_VisitSavedModelTags("data/absent", append, &text, status.get());
  EXPECT_EQ(TF_GetCode(status.get()), TF_NOT_FOUND);
  RN_VisitSavedModelTags("data/tf2_dense", nullptr, nullptr, status.get());
  EXPECT_EQ(TF_GetCode(status.get()), TF_INVALID_ARGUMENT);
}

TEST(Inspection, ReachesTheBodiesOfAModelThatWasNeverLoaded) {
  const Status status;
  TF_Graph* graph = TF_NewGraph();
  RN_ImportedModel* model = RN_ImportSavedModel(graph, "data/tf2_dense", &kServe, 1, status.get());
  ASSERT_NE(model, nullptr) << TF_Message(status.get());
  ASSERT_EQ(model->num_signatures, 2);
  EXPECT_STREQ(model->signatures[0].name, "serving_default");
  EXPECT_NE(model->restore, nullptr);
  TF_Operation* call = model->signatures[0].outputs[0].output.oper;
  RN_DeleteImportedModel(model);

  EXPECT_EQ(RN_OperationFunctionName(call, 1), nullptr);
  EXPECT_EQ(RN_OperationFunctionBody(graph, call, 1, status.get()), nullptr);
  EXPECT_EQ(TF_GetCode(status.get()), TF_OUT_OF_RANGE);

  // Each body outlives the graph that it came from.
  std::set<std::string> ops;
  while (call) {
    TF_Graph* body = RN_OperationFunctionBody(graph, std::exchange(call, nullptr), 0, status.get());
    ASSERT_NE(body, nullptr) << TF_Message(status.get());
    TF_DeleteGraph(std::exchange(graph, body));
    size_t position = 0;
    while (TF_Operation* operation = TF_GraphNextOperation(graph, &position)) {
      ops.insert(TF_OperationOpType(operation));
      EXPECT_TRUE(RN_OperationIsSupported(operation, status.get())) << TF_OperationOpType(operation);
      if (RN_OperationFunctionName(operation, 0)) call = operation;
    }
  }
  TF_DeleteGraph(graph);
  EXPECT_TRUE(ops.contains("MatMul") && ops.contains("_Arg"));
}

TEST(Inspection, KnowsWhichTypesHaveAKernel) {
  const runnel::Scope scope{Graph()};
  const auto identity_of = [&](TF_DataType dtype) { return scope.op("Identity", {scope.placeholder(dtype, {1})}); };
  const auto sum_of = [&](TF_DataType dtype) { return scope.op("AddN", {runnel::Input::list({identity_of(dtype)})}); };
  EXPECT_TRUE(RN_OperationIsSupported(identity_of(TF_QINT16).get(), nullptr));
  EXPECT_TRUE(RN_OperationIsSupported(sum_of(TF_FLOAT).get(), nullptr));
  EXPECT_FALSE(RN_OperationIsSupported(sum_of(TF_QINT16).get(), nullptr));
}

TEST(Inspection, RefusesNullArguments) {
  const Status status;
  EXPECT_EQ(RN_ImportSavedModel(nullptr, "data/tf2_dense", &kServe, 1, status.get()), nullptr);
  EXPECT_EQ(TF_GetCode(status.get()), TF_INVALID_ARGUMENT);
  EXPECT_EQ(RN_OperationFunctionName(nullptr, 0), nullptr);
  EXPECT_EQ(RN_OperationFunctionBody(Graph().get(), nullptr, 0, status.get()), nullptr);
  EXPECT_FALSE(RN_OperationIsSupported(nullptr, status.get()));
  EXPECT_EQ(TF_GetCode(status.get()), TF_INVALID_ARGUMENT);
  RN_DeleteImportedModel(nullptr);
}

}  // namespace
