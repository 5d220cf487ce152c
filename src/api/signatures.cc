#include "api/signatures.h"

#include "api/graph.h"

namespace runnel::api {
namespace {

// A signature that names a missing node must not stop the rest of the model from loading.
TF_Output find_or_null(const Graph& graph, const std::string& name) {
  try {
    return wrap(graph.find_output(name));
  } catch (const Error&) {
    return {};
  }
}

std::vector<RN_TensorInfo> describe_tensors(std::span<const SignatureTensor> tensors, const Graph& graph) {
  std::vector<RN_TensorInfo> infos;
  for (const SignatureTensor& tensor : tensors) {
    infos.push_back({.key = tensor.key.c_str(),
                     .output = find_or_null(graph, tensor.tensor),
                     .name = tensor.tensor.c_str(),
                     .dtype = static_cast<TF_DataType>(tensor.dtype),
                     .num_dims = tensor.shape.rank(),
                     .dims = tensor.shape.dims().data()});
  }
  return infos;
}

std::vector<SignatureTensor> read_tensors(const RN_TensorInfo* infos, int count, const LockedGraph& graph) {
  std::vector<SignatureTensor> tensors;
  for (const RN_TensorInfo& info : array_of(infos, count, "a signature's tensors")) {
    tensors.push_back(
        {.key = std::string(text_of(info.key, "a tensor's key")), .tensor = cat(graph.output(info.output))});
  }
  return tensors;
}

}  // namespace

SignatureTable::SignatureTable(std::span<const Signature> signatures, Graph& graph) {
  const LockedGraph locked(graph);
  for (const Signature& signature : signatures) {
    // A vector's elements stay where they are when `tensors_` grows.
    rows_.push_back({.name = signature.name.c_str(),
                     .method_name = signature.method.c_str(),
                     .inputs = tensors_.emplace_back(describe_tensors(signature.inputs, graph)).data(),
                     .num_inputs = static_cast<int>(signature.inputs.size()),
                     .outputs = tensors_.emplace_back(describe_tensors(signature.outputs, graph)).data(),
                     .num_outputs = static_cast<int>(signature.outputs.size())});
  }
}

Signature signature_from(const RN_Signature& signature, Graph& graph) {
  const LockedGraph locked(graph);
  return {.name = std::string(text_of(signature.name, "a signature's name")),
          .method = signature.method_name ? signature.method_name : "tensorflow/serving/predict",
          .inputs = read_tensors(signature.inputs, signature.num_inputs, locked),
          .outputs = read_tensors(signature.outputs, signature.num_outputs, locked)};
}

}  // namespace runnel::api
