#include <google/protobuf/descriptor.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <fstream>

#include "graph.pb.h"
#include "runnel/runnel.hpp"

namespace {

tensorflow::GraphDef square_graph() {
  tensorflow::GraphDef graph;
  tensorflow::NodeDef& x = *graph.add_node();
  x.set_name("x");
  x.set_op("Placeholder");
  (*x.mutable_attr())["dtype"].set_type(tensorflow::DT_FLOAT);
  tensorflow::NodeDef& y = *graph.add_node();
  y.set_name("y");
  y.set_op("Square");
  y.add_input("x");
  (*y.mutable_attr())["T"].set_type(tensorflow::DT_FLOAT);
  return graph;
}

// Imports a file with these contents, runs it, and reads Runnel's export with the host's classes.
void expect_round_trip(const std::string& file_name, const std::string& contents) {
  std::ofstream(file_name, std::ios::binary) << contents;
  const runnel::Graph graph;
  graph.import_file(file_name);
  const runnel::Feed feed = {graph.output("x"), runnel::Tensor::scalar(7.0F)};
  EXPECT_EQ(runnel::Session(graph).run({feed}, {graph.output("y")})[0].values<float>()[0], 49);

  const auto buffer = runnel::detail::own(TF_NewBuffer(), TF_DeleteBuffer);
  runnel::detail::checked(TF_GraphToGraphDef, graph.get(), buffer.get());
  tensorflow::GraphDef exported;
  ASSERT_TRUE(exported.ParseFromArray(buffer->data, static_cast<int>(buffer->length)));
  ASSERT_EQ(exported.node_size(), 2);
  EXPECT_EQ(exported.node(1).op(), "Square");

  const auto* registered =
      google::protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName("tensorflow.NodeDef");
  EXPECT_EQ(registered, tensorflow::NodeDef::descriptor());
}

TEST(HostWithItsOwnMessages, ExchangesBinaryGraphs) {
  expect_round_trip("square.pb", square_graph().SerializeAsString());
}

// Only the text parser makes Runnel build descriptors.
TEST(HostWithItsOwnMessages, ExchangesTextGraphs) {
  std::string text;
  ASSERT_TRUE(google::protobuf::TextFormat::PrintToString(square_graph(), &text));
  expect_round_trip("square.pbtxt", text);
}

}  // namespace
