// The saved_model.pb file of a SavedModel directory.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/defs.h"

namespace runnel {

// One input or output of a signature.
struct SignatureTensor {
  std::string key;     // the name that the signature gives it
  std::string tensor;  // "node:0"; empty for a sparse or composite value
  DType dtype = DType::kInvalid;
  PartialShape shape;
  std::string other_fields;  // the parts of a sparse or composite value, in the wire format
};

struct Signature {
  std::string name;
  std::string method;
  std::vector<SignatureTensor> inputs;  // by key
  std::vector<SignatureTensor> outputs;
  std::string other_fields;
};

// The nodes that write and read a checkpoint, whose prefix is fed to `filename_tensor`.
struct Saver {
  std::string filename_tensor;
  std::string save_tensor;
  std::string restore_op;
};

// A file whose path is fed to `tensor` while the model is restored and initialised.
struct Asset {
  std::string tensor;
  std::string filename;  // under assets/
  std::string path;      // where the file is now
};

// What a model says about its graph.
struct ModelInfo {
  std::vector<std::string> tags;
  std::vector<Signature> signatures;  // by name, without TensorFlow's own "__saved_model_init_op"
  std::optional<Saver> saver;
  std::vector<Asset> assets;
  std::string init_op;  // runs once after the variables are restored; may be empty
};

struct MetaGraph {
  ModelInfo info;
  GraphDef graph;
  std::string path;   // of the file
  std::string bytes;  // the whole MetaGraphDef
};

// The graph with exactly these tags, from saved_model.pb or saved_model.pbtxt. Errors name the file; if no graph
// has the tags, NOT_FOUND lists those there are.
MetaGraph read_meta_graph(const std::string& directory, std::span<const std::string> tags);

// The tags of each graph.
std::vector<std::vector<std::string>> read_tag_sets(const std::string& directory);

// Reads a MetaGraphDef without its graph. The assets' paths stay empty.
ModelInfo parse_model_info(std::string_view meta_graph);

// What TensorFlow's Python needs to make an object of a variable.
struct VariableDef {
  std::string tensor;
  std::string initializer;
  std::string snapshot;
  bool is_resource = false;
};

// The contents of a saved_model.pb with one graph.
std::string serialize_saved_model(const ModelInfo& info, const GraphDef& graph, std::span<const VariableDef> variables);

std::string model_file_path(const std::string& directory);
std::string variables_prefix(const std::string& directory);
std::string asset_path(const std::string& directory, std::string_view filename);

}  // namespace runnel
