// A SavedModel's signature or a GraphDef, as one thing with named inputs and outputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runnel/runnel.hpp"

namespace runnel::cli {

struct ModelOptions {
  std::string path;
  std::string signature;
  std::vector<std::string> tags;
  std::vector<std::string> outputs;
  int threads = 0;
};

struct Port {
  std::string name;
  TF_Output output;
  TF_DataType dtype;
  std::optional<Shape> shape;  // none if the rank is unknown

  std::string description() const;  // "image: float32 [?,28,28]"
};

struct CallableModel {
  // A signature's input by its key, or any tensor of a GraphDef. Throws UsageError.
  Port find_input(const std::string& name) const;
  // The placeholders that the outputs need, given that `feeds` are fed.
  std::vector<Port> unfed_inputs(const std::vector<Feed>& feeds) const;

  Graph graph;
  Session session;
  bool has_signature;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

// A GraphDef's inputs are its placeholders, and its outputs, unless named, the computed values that nothing reads.
CallableModel load_model(const ModelOptions& options);

// One indented line for each.
std::string list_ports(const std::vector<Port>& ports);

}  // namespace runnel::cli
