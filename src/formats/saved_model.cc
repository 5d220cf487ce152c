#include "formats/saved_model.h"

#include <google/protobuf/any.pb.h>

#include <algorithm>
#include <set>

#include "formats/bytes.h"
#include "formats/files.h"
#include "formats/graph_format.h"
#include "formats/messages.h"
#include "formats/mistaken_files.h"
#include "formats/text_format.h"
#include "runnel/model.pb.h"

namespace runnel {
namespace {

using MetaGraphDef = wire::MetaGraphDef;
using NamedTensors = google::protobuf::RepeatedPtrField<wire::SignatureDef::NamedTensor>;

constexpr std::string_view kInitOpSignature = "__saved_model_init_op";
constexpr const char* kMainOpCollection = "saved_model_main_op";
constexpr const char* kLegacyInitOpCollection = "legacy_init_op";
constexpr const char* kAssetCollection = "saved_model_assets";
constexpr const char* kVariableCollection = "variables";

std::string find_model_file(const std::string& directory) {
  require(!directory.empty(), "the model's directory is an empty string");
  std::string path = model_file_path(directory);
  if (path_exists(path)) return path;
  if (path_exists(path + "txt")) return path + "txt";
  fail(Code::kNotFound, "cannot load a SavedModel from '", directory, "': ", explain_not_a_model(directory));
}

// Gives `parse` the path of the model's file and its contents in the wire format, and names the file in errors.
template <class Parse>
auto parse_model_file(const std::string& directory, const Parse& parse) {
  const std::string path = find_model_file(directory);
  const RegularFile file(path);
  std::string contents;
  try {
    require(file.size() <= INT_MAX, "it is larger than the limit of 2 GiB");
    contents = file.read_all();
    if (path.ends_with("txt")) contents = saved_model_from_text(contents);
    return parse(path, contents);
  } catch (const Error& error) {
    const Code code = error.code() == Code::kInvalidArgument ? Code::kDataLoss : error.code();
    const std::string foreign = code == Code::kDataLoss ? explain_foreign_bytes(contents) : "";
    fail(code, "cannot load '", path, "': ", foreign.empty() ? error.message() : foreign);
  }
}

std::vector<std::string_view> meta_graphs_of(std::string_view model) {
  std::vector<std::string_view> meta_graphs = find_fields(model, wire::SavedModel::kMetaGraphsFieldNumber);
  std::erase_if(meta_graphs, [](auto bytes) { return find_fields(bytes, MetaGraphDef::kGraphDefFieldNumber).empty(); });
  return meta_graphs;
}

std::vector<std::string> tags_of(std::string_view meta_graph) {
  const auto tags = find_fields(find_field(meta_graph, MetaGraphDef::kMetaInfoDefFieldNumber),
                                MetaGraphDef::MetaInfoDef::kTagsFieldNumber);
  return {tags.begin(), tags.end()};
}

std::string_view graph_with_tags(std::string_view model, std::span<const std::string> tags) {
  const std::set<std::string> wanted(tags.begin(), tags.end());
  std::vector<std::string> others;
  for (const std::string_view meta_graph : meta_graphs_of(model)) {
    const std::vector<std::string> found = tags_of(meta_graph);
    if (std::set(found.begin(), found.end()) == wanted) return meta_graph;
    others.push_back(cat('{', join(found), '}'));
  }
  require(!others.empty(),
          model.empty() ? "it is empty"
                        : "it holds no tagged graph; if it is a frozen graph, import it with TF_GraphImportGraphDef");
  fail(Code::kNotFound, "no graph has the tags {", join(tags), "}; pass the tags ", join(others, " or "));
}

// The items of a collection, if it is a list of the kind with this field number.
std::vector<std::string_view> collection(std::string_view meta_graph, std::string_view name, int kind) {
  for (const std::string_view entry : find_fields(meta_graph, MetaGraphDef::kCollectionDefFieldNumber)) {
    if (find_field(entry, MetaGraphDef::NamedCollection::kKeyFieldNumber) != name) continue;
    const std::string_view list = find_field(find_field(entry, MetaGraphDef::NamedCollection::kValueFieldNumber), kind);
    return find_fields(list, wire::CollectionDef::BytesList::kValueFieldNumber);
  }
  return {};
}

std::vector<SignatureTensor> decode_tensors(const NamedTensors& entries) {
  std::vector<SignatureTensor> tensors;
  for (const auto& entry : entries) {
    const wire::TensorInfo& info = entry.value();
    const OnArena<wire::TensorInfo> rest;
    *rest = info;
    rest->clear_name();
    rest->clear_dtype();
    rest->clear_tensor_shape();
    // A signature may give the dtype of a reference.
    tensors.push_back({entry.key(), info.name(), decode_dtype(info.dtype() % kRefDTypeOffset),
                       info.has_tensor_shape() ? decode(info.tensor_shape()) : PartialShape(), serialize(*rest)});
  }
  std::ranges::sort(tensors, {}, &SignatureTensor::key);
  return tensors;
}

Signature parse_signature(std::string_view bytes) {
  const Parsed<MetaGraphDef::NamedSignature> entry(bytes, "SignatureDef");
  using M = wire::SignatureDef;
  const M& message = entry->value();
  return {entry->key(), message.method_name(), decode_tensors(message.inputs()), decode_tensors(message.outputs()),
          fields_except(find_field(bytes, MetaGraphDef::NamedSignature::kValueFieldNumber),
                        {M::kInputsFieldNumber, M::kOutputsFieldNumber, M::kMethodNameFieldNumber})};
}

std::vector<Asset> assets_of(std::string_view meta_graph) {
  std::vector<std::string_view> encoded = find_fields(meta_graph, MetaGraphDef::kAssetFileDefFieldNumber);
  if (encoded.empty()) {
    for (const auto any : collection(meta_graph, kAssetCollection, wire::CollectionDef::kAnyListFieldNumber)) {
      encoded.push_back(find_field(any, google::protobuf::Any::kValueFieldNumber));
    }
  }
  std::vector<Asset> assets;
  for (const std::string_view bytes : encoded) {
    const Parsed<wire::AssetFileDef> asset(bytes, "AssetFileDef");
    assets.push_back({asset->tensor_info().name(), asset->filename(), ""});
  }
  return assets;
}

// Where TensorFlow 1.x names the initialiser.
std::string collected_init_op(std::string_view meta_graph) {
  for (const char* name : {kMainOpCollection, kLegacyInitOpCollection}) {
    const auto nodes = collection(meta_graph, name, wire::CollectionDef::kNodeListFieldNumber);
    require(nodes.size() <= 1, "the collection '", name, "' must name one node, but names ", nodes.size());
    if (!nodes.empty()) return std::string(nodes[0]);
  }
  return "";
}

void encode_tensors(const std::vector<SignatureTensor>& tensors, NamedTensors* entries) {
  for (const SignatureTensor& tensor : tensors) {
    auto* entry = entries->Add();
    entry->set_key(tensor.key);
    wire::TensorInfo* info = entry->mutable_value();
    info->set_name(tensor.tensor);
    info->set_dtype(encode_dtype(tensor.dtype));
    encode(tensor.shape, info->mutable_tensor_shape());
    add_fields(tensor.other_fields, info);
  }
}

void encode_signature(const Signature& signature, MetaGraphDef::NamedSignature* entry) {
  entry->set_key(signature.name);
  wire::SignatureDef* message = entry->mutable_value();
  encode_tensors(signature.inputs, message->mutable_inputs());
  encode_tensors(signature.outputs, message->mutable_outputs());
  message->set_method_name(signature.method);
  add_fields(signature.other_fields, message);
}

wire::CollectionDef* add_collection(MetaGraphDef& message, const char* name) {
  MetaGraphDef::NamedCollection* entry = message.add_collection_def();
  entry->set_key(name);
  return entry->mutable_value();
}

std::string serialize_variable(const VariableDef& variable) {
  const OnArena<wire::VariableDef> message;
  message->set_variable_name(variable.tensor);
  message->set_initializer_name(variable.initializer);
  message->set_snapshot_name(variable.snapshot);
  message->set_is_resource(variable.is_resource);
  return serialize(*message);
}

std::string serialize_model_info(const ModelInfo& info, std::span<const VariableDef> variables) {
  const OnArena<MetaGraphDef> message;
  for (const std::string& tag : info.tags) message->mutable_meta_info_def()->add_tags(tag);
  if (info.saver) {
    wire::SaverDef* saver = message->mutable_saver_def();
    saver->set_filename_tensor_name(info.saver->filename_tensor);
    saver->set_save_tensor_name(info.saver->save_tensor);
    saver->set_restore_op_name(info.saver->restore_op);
    saver->set_version(wire::SaverDef::V2);
  }
  if (!info.init_op.empty()) add_collection(*message, kMainOpCollection)->mutable_node_list()->add_value(info.init_op);
  if (!variables.empty()) {
    auto* list = add_collection(*message, kVariableCollection)->mutable_bytes_list();
    for (const VariableDef& variable : variables) list->add_value(serialize_variable(variable));
  }
  for (const Signature& signature : info.signatures) encode_signature(signature, message->add_signature_def());
  for (const Asset& asset : info.assets) {
    wire::AssetFileDef* encoded = message->add_asset_file_def();
    encoded->mutable_tensor_info()->set_name(asset.tensor);
    encoded->set_filename(asset.filename);
  }
  return serialize(*message);
}

}  // namespace

ModelInfo parse_model_info(std::string_view meta_graph) {
  ModelInfo info{.tags = tags_of(meta_graph), .assets = assets_of(meta_graph)};
  for (const std::string_view bytes : find_fields(meta_graph, MetaGraphDef::kSignatureDefFieldNumber)) {
    Signature signature = parse_signature(bytes);
    if (signature.name != kInitOpSignature) {
      info.signatures.push_back(std::move(signature));
    } else if (!signature.outputs.empty()) {
      info.init_op = signature.outputs[0].tensor;
    }
  }
  std::ranges::sort(info.signatures, {}, &Signature::name);
  if (info.init_op.empty()) info.init_op = collected_init_op(meta_graph);
  const Parsed<wire::SaverDef> saver(find_field(meta_graph, MetaGraphDef::kSaverDefFieldNumber), "SaverDef");
  if (!saver->restore_op_name().empty()) {
    info.saver = {saver->filename_tensor_name(), saver->save_tensor_name(), saver->restore_op_name()};
  }
  return info;
}

MetaGraph read_meta_graph(const std::string& directory, std::span<const std::string> tags) {
  return parse_model_file(directory, [&](const std::string& path, std::string& contents) {
    const std::string_view bytes = graph_with_tags(contents, tags);
    MetaGraph model{parse_model_info(bytes), parse_graph_def(find_field(bytes, MetaGraphDef::kGraphDefFieldNumber)),
                    path};
    for (Asset& asset : model.info.assets) asset.path = asset_path(resolved_path(directory), asset.filename);
    contents.erase(0, bytes.data() - contents.data()).resize(bytes.size());
    model.bytes = std::move(contents);
    return model;
  });
}

std::vector<std::vector<std::string>> read_tag_sets(const std::string& directory) {
  return parse_model_file(directory, [](const std::string& /*path*/, std::string_view contents) {
    std::vector<std::vector<std::string>> sets;
    for (const std::string_view meta_graph : meta_graphs_of(contents)) sets.push_back(tags_of(meta_graph));
    return sets;
  });
}

std::string serialize_saved_model(const ModelInfo& info, const GraphDef& graph,
                                  std::span<const VariableDef> variables) {
  std::string meta_graph = serialize_model_info(info, variables);
  append_field(meta_graph, MetaGraphDef::kGraphDefFieldNumber, serialize_graph_def(graph));
  const OnArena<wire::SavedModel> model;
  model->set_saved_model_schema_version(1);
  std::string bytes = serialize(*model);
  append_field(bytes, wire::SavedModel::kMetaGraphsFieldNumber, meta_graph);
  if (bytes.size() > INT_MAX) fail(Code::kResourceExhausted, "a saved graph cannot exceed 2 GiB");
  return bytes;
}

std::string model_file_path(const std::string& directory) { return directory + "/saved_model.pb"; }

std::string variables_prefix(const std::string& directory) { return directory + "/variables/variables"; }

std::string asset_path(const std::string& directory, std::string_view filename) {
  return cat(directory, "/assets/", filename);
}

}  // namespace runnel
