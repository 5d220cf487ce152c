// Building, reading, editing and importing graphs; loops, functions and gradients.
#include "api_test.h"

namespace runnel {
namespace {

class Graphs : public ApiTest {
 protected:
  int operation_count() const {
    size_t position = 0;
    int count = 0;
    while (TF_GraphNextOperation(graph.get(), &position)) ++count;
    return count;
  }
};

// Builds in a graph that TF_NewWhile lends, which a Scope cannot own.
class LentScope {
 public:
  explicit LentScope(TF_Graph* graph) : graph_(graph) {}

  TF_Output binary(const char* type, TF_Output a, TF_Output b) {
    TF_OperationDescription* op = start(type);
    TF_AddInput(op, a);
    TF_AddInput(op, b);
    return {detail::checked(TF_FinishOperation, op), 0};
  }
  TF_Output scalar(float value) {
    TF_OperationDescription* op = start("Const");
    TF_SetAttrType(op, "dtype", TF_FLOAT);
    detail::checked(TF_SetAttrTensor, op, "value", Tensor::scalar(value).get());
    return {detail::checked(TF_FinishOperation, op), 0};
  }

 private:
  TF_OperationDescription* start(const char* type) {
    return TF_NewOperation(graph_, type, ("n" + std::to_string(count_++)).c_str());
  }

  TF_Graph* graph_;
  int count_ = 0;
};

// Adds `for (i = 0; i < times; ++i) x = step(x)` to a graph.
template <class Step>
TF_Output repeat(TF_Graph* graph, TF_Output zero, TF_Output x, float times, const Step& step) {
  const Status status;
  TF_Output variables[] = {zero, x};
  TF_WhileParams loop = TF_NewWhile(graph, variables, 2, status.get());
  status.check();
  LentScope condition(loop.cond_graph);
  LentScope body(loop.body_graph);
  loop.cond_output = condition.binary("Less", loop.cond_inputs[0], condition.scalar(times));
  loop.body_outputs[0] = body.binary("AddV2", loop.body_inputs[0], body.scalar(1));
  loop.body_outputs[1] = step(loop.body_graph, body, loop.body_inputs[1]);
  loop.name = "loop";
  TF_FinishWhile(&loop, status.get(), variables);
  status.check();
  return variables[1];
}

TF_Output doubled(TF_Graph* /*graph*/, LentScope& body, TF_Output x) { return body.binary("Mul", x, body.scalar(2)); }

TEST_F(Graphs, AScopeNeverRepeatsAName) {
  std::string names;
  for (const char* wanted : {"foo", "foo", "foo_1", "foo_2", "foo", "foo_2"}) names += root.unique_name(wanted) + " ";
  EXPECT_EQ(names, "foo foo_1 foo_1_1 foo_2 foo_3 foo_2_1 ");
  EXPECT_EQ(root.sub("foo").op("NoOp").name(), "foo_4/NoOp");
  EXPECT_EQ(Scope(graph).sub("foo_4").op("NoOp").name(), "foo_4/NoOp_1");
}

TEST_F(Graphs, AFailedOperationIsExplainedAndLeavesNothing) {
  const Operation x = scalar(1.F);
  const Operation index = scalar(1);
  const Graph other;
  EXPECT_THROW(root.op("NoSuchOp"), Error);
  EXPECT_THROW(root.op("AddV2", {x}), Error);
  EXPECT_THROW(root.op("AddV2", {x, index}), Error);
  EXPECT_THROW(root.op("AddN", {x}), Error);
  EXPECT_THROW(root.op("Neg", {x[1]}), Error);
  EXPECT_THROW(root.op("Neg", {x}, {{"T", "red"}}), Error);
  EXPECT_THROW(Scope(other).op("Neg", {x}), Error);
  TF_OperationDescription* op = TF_NewOperation(graph.get(), "NoOp", "late");
  TF_SetAttrIntList(op, "_list", nullptr, 2);
  EXPECT_CODE(TF_FinishOperation(op, status), TF_INVALID_ARGUMENT);
  EXPECT_TRUE(contains(TF_Message(status), "'late'"));
  EXPECT_EQ(operation_count(), 2);
}

TEST_F(Graphs, AnAttributeThatTheOpLacksIsIgnored) {
  EXPECT_EQ(evaluate(root.op("Neg", {scalar(1.F)}, {{"colour", "red"}})), -1);
}

TEST_F(Graphs, AttributesReadBackAsTheyWereSet) {
  const void* words[] = {"ab", "c\0d"};
  const size_t lengths[] = {2, 3};
  const int64_t sizes[] = {-1, 5};
  const int64_t* shapes[] = {nullptr, sizes};
  const int ranks[] = {-1, 2};
  const unsigned char flags[] = {0, 7};
  const Tensor tensor = Tensor::scalar(4.F);
  TF_OperationDescription* description = TF_NewOperation(graph.get(), "NoOp", "n");
  TF_SetAttrStringList(description, "_words", words, lengths, 2);
  TF_SetAttrShapeList(description, "_shapes", shapes, ranks, 2);
  TF_SetAttrBoolList(description, "_flags", flags, 2);
  TF_SetAttrTensor(description, "_tensor", tensor.get(), status);
  TF_SetAttrValueProto(description, "_int", "\x18\x2a", 2, status);
  TF_ColocateWith(description, scalar(0, "friend").get());
  tensor.values<float>()[0] = 0;
  TF_Operation* op = detail::checked(TF_FinishOperation, description);

  const TF_AttrMetadata metadata = TF_OperationGetAttrMetadata(op, "_words", status);
  EXPECT_EQ(std::tuple(metadata.is_list, metadata.list_size, metadata.type, metadata.total_size),
            std::tuple(1, 2, TF_ATTR_STRING, 5));
  char text[16];
  void* texts[2];
  size_t text_sizes[2];
  EXPECT_CODE(TF_OperationGetAttrStringList(op, "_words", texts, text_sizes, 2, text, 4, status), TF_INVALID_ARGUMENT);
  EXPECT_OK(TF_OperationGetAttrStringList(op, "_words", texts, text_sizes, 2, text, 5, status));
  EXPECT_EQ(std::string(static_cast<char*>(texts[1]), text_sizes[1]), std::string("c\0d", 3));
  EXPECT_OK(TF_OperationGetAttrStringList(op, "_class", texts, text_sizes, 2, text, 16, status));
  EXPECT_EQ(std::string(text, text_sizes[0]), "loc:@friend");

  int64_t storage[2];
  int64_t* dims[2];
  int found_ranks[2];
  EXPECT_EQ(TF_OperationGetAttrMetadata(op, "_shapes", status).total_size, 2);
  EXPECT_OK(TF_OperationGetAttrShapeList(op, "_shapes", dims, found_ranks, 2, storage, 2, status));
  EXPECT_EQ(std::tuple(found_ranks[0], found_ranks[1], dims[1][0], dims[1][1]), std::tuple(-1, 2, -1, 5));

  unsigned char found_flags[] = {9, 9, 9};
  EXPECT_OK(TF_OperationGetAttrBoolList(op, "_flags", found_flags, 3, status));
  EXPECT_EQ(std::tuple(found_flags[0], found_flags[1], found_flags[2]), std::tuple(0, 1, 9));
  TF_Tensor* found_tensor = nullptr;
  EXPECT_OK(TF_OperationGetAttrTensor(op, "_tensor", &found_tensor, status));
  EXPECT_EQ(values_of(Tensor(found_tensor)), Floats{4});
  EXPECT_OK(TF_OperationGetAttrInt(op, "_int", storage, status));
  EXPECT_EQ(storage[0], 42);
  EXPECT_CODE(TF_OperationGetAttrInt(op, "_flags", storage, status), TF_INVALID_ARGUMENT);
  EXPECT_CODE(TF_OperationGetAttrInt(op, "absent", storage, status), TF_NOT_FOUND);
  EXPECT_EQ(TF_OperationGetNumAttrs(op), 6);
  EXPECT_CODE(TF_OperationGetAttrName(op, 6, text, status), TF_OUT_OF_RANGE);
}

TEST_F(Graphs, EdgesAreVisibleFromBothEnds) {
  const Operation x = scalar(1.F);
  const Operation sum = root.op("AddN", {Input::list({x, x, x})});
  const Operation waiting = root.op("NoOp", {Input::after(x)});
  EXPECT_EQ(TF_OperationInputListLength(sum.get(), "inputs", status), 3);
  EXPECT_EQ(TF_OperationInput({sum.get(), 2}).oper, x.get());
  EXPECT_EQ(TF_OperationInput({sum.get(), 3}).oper, nullptr);
  TF_Input uses[2];
  EXPECT_EQ(TF_OperationOutputConsumers(x, uses, 2), 3);
  EXPECT_EQ(std::pair(uses[1].oper, uses[1].index), std::pair(sum.get(), 1));
  TF_Operation* found = nullptr;
  EXPECT_EQ(TF_OperationGetControlOutputs(x.get(), &found, 1), 1);
  EXPECT_EQ(found, waiting.get());
  TF_RemoveAllControlInputs(graph.get(), waiting.get());
  EXPECT_EQ(TF_OperationNumControlOutputs(x.get()), 0);
  const Operation old_style = root.op("VariableV2", {}, {{"dtype", TF_FLOAT}, Attr::shape("shape", {})});
  EXPECT_EQ(static_cast<int>(TF_OperationOutputType(old_style)), TF_FLOAT + 100);
}

TEST_F(Graphs, ASessionSeesEdits) {
  const Operation negated = root.op("Neg", {scalar(1.F)});
  const Session session(graph);
  EXPECT_EQ(values_of(session.run({}, {negated})[0]), Floats{-1});
  EXPECT_OK(TF_UpdateEdge(graph.get(), scalar(5.F), {negated.get(), 0}, status));
  EXPECT_EQ(values_of(session.run({}, {negated})[0]), Floats{-5});
  EXPECT_CODE(TF_UpdateEdge(graph.get(), root.placeholder(TF_FLOAT, {2}), {negated.get(), 0}, status),
              TF_INVALID_ARGUMENT);
  EXPECT_CODE(TF_UpdateEdge(graph.get(), scalar(5.F), {negated.get(), 1}, status), TF_OUT_OF_RANGE);
}

TEST_F(Graphs, ShapesAreInferredAndRefined) {
  const Operation product =
      root.op("MatMul", {root.placeholder(TF_FLOAT, {-1, 3}), root.placeholder(TF_FLOAT, {3, 4})});
  Shape shape(2);
  EXPECT_OK(TF_GraphGetTensorShape(graph.get(), product, shape.data(), 2, status));
  EXPECT_EQ(shape, (Shape{-1, 4}));
  EXPECT_CODE(TF_GraphGetTensorShape(graph.get(), product, shape.data(), 1, status), TF_INVALID_ARGUMENT);
  EXPECT_CODE(TF_GraphSetTensorShape(graph.get(), product, Shape{7, 5}.data(), 2, status), TF_INVALID_ARGUMENT);
  EXPECT_OK(TF_GraphSetTensorShape(graph.get(), product, Shape{7, -1}.data(), 2, status));
  EXPECT_OK(TF_GraphGetTensorShape(graph.get(), product, shape.data(), 2, status));
  EXPECT_EQ(shape, (Shape{7, 4}));
}

TEST_F(Graphs, ConstantsAreEvaluatedAndNothingElseIs) {
  const Operation fed = root.placeholder(TF_FLOAT, {2, 3});
  const Operation size = root.op("Cast", {root.op("Size", {fed})}, {{"DstT", TF_FLOAT}});
  const Operation square = root.op("Mul", {size, size});
  TF_Tensor* result = nullptr;
  ASSERT_TRUE(TF_TryEvaluateConstant(graph.get(), square, &result, status)) << TF_Message(status);
  EXPECT_EQ(values_of(Tensor(result)), Floats{36});
  for (const Operation& other : {root.op("Mul", {square, fed}), read(variable("v"))}) {
    EXPECT_OK(EXPECT_FALSE(TF_TryEvaluateConstant(graph.get(), other, &result, status)));
  }
}

TEST_F(Graphs, AnImportMapsInputsAndReturnsWhatWasAskedFor) {
  root.op("Neg", {root.placeholder(TF_FLOAT, {}, "in")}, {}, "out");
  const auto def = new_buffer();
  EXPECT_OK(TF_GraphToGraphDef(graph.get(), def.get(), status));
  EXPECT_CODE(TF_GraphToGraphDef(graph.get(), def.get(), status), TF_INVALID_ARGUMENT);
  const auto options = own(TF_NewImportGraphDefOptions(), TF_DeleteImportGraphDefOptions);
  EXPECT_CODE(TF_GraphImportGraphDef(graph.get(), def.get(), options.get(), status), TF_INVALID_ARGUMENT);
  EXPECT_EQ(operation_count(), 2);

  const Operation three = scalar(3.F);
  TF_ImportGraphDefOptionsSetPrefix(options.get(), "copy");
  TF_ImportGraphDefOptionsAddInputMapping(options.get(), "in", 0, three);
  TF_ImportGraphDefOptionsAddInputMapping(options.get(), "absent", 2, three);
  TF_ImportGraphDefOptionsAddReturnOutput(options.get(), "out", 0);
  const auto results = own(detail::checked(TF_GraphImportGraphDefWithResults, graph.get(), def.get(), options.get()),
                           TF_DeleteImportGraphDefResults);
  int count = 0;
  TF_Output* outputs = nullptr;
  TF_ImportGraphDefResultsReturnOutputs(results.get(), &count, &outputs);
  ASSERT_EQ(count, 1);
  EXPECT_STREQ(TF_OperationName(outputs[0].oper), "copy/out");
  EXPECT_EQ(evaluate(outputs[0]), -3);
  const char** names = nullptr;
  int* indices = nullptr;
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results.get(), &count, &names, &indices);
  ASSERT_EQ(count, 1);
  EXPECT_EQ(names[0] + std::to_string(indices[0]), "absent2");
}

TEST_F(Graphs, LoopsRunNestAndShareAName) {
  const Operation zero = scalar(0.F);
  const TF_Output eight = repeat(graph.get(), zero, scalar(1.F), 3, doubled);
  EXPECT_EQ(evaluate(eight), 8);
  EXPECT_EQ(evaluate(repeat(graph.get(), zero, eight, 0, doubled)), 8);
  const auto inner_loop = [](TF_Graph* body_graph, LentScope& body, TF_Output x) {
    return repeat(body_graph, body.scalar(0), x, 2, doubled);
  };
  EXPECT_EQ(evaluate(repeat(graph.get(), zero, eight, 3, inner_loop)), 512);
  const auto constant = [](TF_Graph* /*graph*/, LentScope& body, TF_Output /*x*/) { return body.scalar(7); };
  EXPECT_EQ(evaluate(repeat(graph.get(), zero, eight, 2, constant)), 7);
  const auto unchanged = [](TF_Graph* /*graph*/, LentScope& /*body*/, TF_Output x) { return x; };
  EXPECT_EQ(evaluate(repeat(graph.get(), zero, eight, 2, unchanged)), 8);
}

TEST_F(Graphs, ALoopHasAGradient) {
  const Operation x = root.placeholder(TF_FLOAT, {});
  const auto squared = [](TF_Graph* /*graph*/, LentScope& body, TF_Output value) {
    return body.binary("Mul", value, value);
  };
  const TF_Output fourth_power = repeat(graph.get(), scalar(0.F), x, 2, squared);
  EXPECT_EQ(evaluate(graph.add_gradients({fourth_power}, {x})[0], {{x, Tensor::scalar(3.F)}}), 4 * 27);
}

TEST_F(Graphs, ABadLoopLeavesNothing) {
  const Operation zero = scalar(0.F);
  const auto wrong_type = [](TF_Graph* /*graph*/, LentScope& body, TF_Output x) { return body.binary("Less", x, x); };
  const auto from_outside = [&](TF_Graph* /*graph*/, LentScope& /*body*/, TF_Output /*x*/) { return zero[0]; };
  EXPECT_THROW(repeat(graph.get(), zero, zero, 1, wrong_type), Error);
  EXPECT_THROW(repeat(graph.get(), zero, zero, 1, from_outside), Error);
  EXPECT_EQ(operation_count(), 1);
}

TEST_F(Graphs, AFunctionSurvivesExportAndRunsAsAnOp) {
  const auto def = new_buffer();
  EXPECT_OK(TF_FunctionToFunctionDef(scaling_function("triple", 3).get(), def.get(), status));
  const auto triple = own(detail::checked(TF_FunctionImportFunctionDef, def->data, def->length), TF_DeleteFunction);
  EXPECT_OK(TF_GraphCopyFunction(graph.get(), triple.get(), nullptr, status));
  EXPECT_OK(TF_GraphCopyFunction(graph.get(), triple.get(), nullptr, status));
  const Operation x = scalar(2.F);
  const Operation call = root.op("triple", {x});
  EXPECT_EQ(evaluate(call), 6);

  const auto half = scaling_function("half", 0.5F);
  const auto impostor = scaling_function("triple", 4);
  EXPECT_CODE(TF_GraphCopyFunction(graph.get(), half.get(), impostor.get(), status), TF_INVALID_ARGUMENT);
  EXPECT_EQ(TF_GraphNumFunctions(graph.get()), 1);
  TF_Function* found = nullptr;
  ASSERT_EQ(TF_GraphGetFunctions(graph.get(), &found, 1, status), 1);
  EXPECT_STREQ(TF_FunctionName(own(found, TF_DeleteFunction).get()), "triple");
  EXPECT_EQ(evaluate(graph.add_gradients({call}, {x})[0]), 3);
}

TEST_F(Graphs, AFunctionsHashFollowsItsBody) {
  const auto name = [&](float factor) {
    return std::string(TF_FunctionName(scaling_function("f", factor, true).get()));
  };
  EXPECT_EQ(name(2), name(2));
  EXPECT_NE(name(2), name(3));
}

TEST_F(Graphs, GradientsCanBeAddedAgainButNotUnderAUsedPrefix) {
  TF_Output x = scalar(3.F);
  const Operation y = scalar(7.F);
  TF_Output product = root.op("Mul", {x, y});
  EXPECT_EQ(evaluate(graph.add_gradients({product}, {x})[0]), 7);
  EXPECT_EQ(evaluate(graph.add_gradients({product}, {y})[0]), 3);
  TF_Output result;
  EXPECT_CODE(TF_AddGradientsWithPrefix(graph.get(), "gradients", &product, 1, &x, 1, nullptr, status, &result),
              TF_INVALID_ARGUMENT);
  EXPECT_THROW(graph.add_gradients({product}, {scalar(1.F)}), Error);
}

TEST_F(Graphs, TheCatalogListsOpsKernelsAndApiDefs) {
  const auto ops = own(TF_GetAllOpList(), TF_DeleteBuffer);
  EXPECT_TRUE(contains(bytes_of(ops.get()), "transpose_a"));
  EXPECT_FALSE(contains(bytes_of(ops.get()), "_Epilogue"));
  const auto kernels = [](const char* op) {
    return own(detail::checked(TF_GetRegisteredKernelsForOp, op), TF_DeleteBuffer)->length;
  };
  for (const char* op : {"MatMul", "Const", "Identity", "While", "Switch", "Shape"}) EXPECT_GT(kernels(op), 0U) << op;
  EXPECT_EQ(kernels("NoSuchOp"), 0U);
  const auto all = own(detail::checked(TF_GetAllRegisteredKernels), TF_DeleteBuffer);
  const auto some = own(detail::checked(TF_GetRegisteredKernelsForOp, "Neg"), TF_DeleteBuffer);
  EXPECT_TRUE(contains(bytes_of(all.get()), bytes_of(some.get())));

  const auto map = own(detail::checked(TF_NewApiDefMap, ops.get()), TF_DeleteApiDefMap);
  const std::string_view text = R"(op { graph_op_name: "Neg" summary: "flips the sign" })";
  EXPECT_OK(TF_ApiDefMapPut(map.get(), text.data(), text.size(), status));
  const auto def = own(detail::checked(TF_ApiDefMapGet, map.get(), "Neg", 3), TF_DeleteBuffer);
  EXPECT_TRUE(contains(bytes_of(def.get()), "flips the sign"));
  EXPECT_CODE(TF_ApiDefMapPut(map.get(), text.data(), text.size(), status), TF_FAILED_PRECONDITION);
}

}  // namespace
}  // namespace runnel
