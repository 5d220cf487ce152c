#include "api/feed_advice.h"

#include <algorithm>

#include "api/graph.h"
#include "api/tensor.h"

namespace runnel::api {
namespace {

constexpr size_t kMaxListed = 16;

bool is_placeholder(const Node& node) { return node.op == "Placeholder" || node.op == "PlaceholderV2"; }

std::string describe_type(DType dtype, const PartialShape& shape) {
  return shape.has_rank() ? cat(dtype, shape) : cat(dtype, " of any shape");
}

std::string shortened_list(std::vector<std::string> items) {
  if (items.size() <= kMaxListed) return items.empty() ? "nothing" : join(items);
  const size_t rest = items.size() - kMaxListed;
  items.resize(kMaxListed);
  return cat(join(items), " and ", rest, " more");
}

std::string describe_tensors(const std::vector<SignatureTensor>& tensors) {
  std::vector<std::string> items;
  for (const SignatureTensor& tensor : tensors) {
    items.push_back(cat(tensor.key, " ('", tensor.tensor, "') as ", describe_type(tensor.dtype, tensor.shape)));
  }
  return shortened_list(std::move(items));
}

bool is_among(const SignatureTensor& tensor, std::span<const TF_Output> endpoints) {
  return std::ranges::any_of(
      endpoints, [&](const TF_Output& endpoint) { return endpoint.oper && cat(output_of(endpoint)) == tensor.tensor; });
}

// Those that give one of the outputs.
std::vector<const Signature*> called_signatures(std::span<const Signature> signatures,
                                                std::span<const TF_Output> outputs) {
  std::vector<const Signature*> called;
  for (const Signature& signature : signatures) {
    if (std::ranges::any_of(signature.outputs, [&](const auto& tensor) { return is_among(tensor, outputs); })) {
      called.push_back(&signature);
    }
  }
  return called;
}

bool lacks_an_input(const Signature& signature, std::span<const TF_Output> inputs) {
  return std::ranges::any_of(signature.inputs, [&](const auto& tensor) { return !is_among(tensor, inputs); });
}

std::string describe_mismatch(Output feed, const Tensor& value) {
  if (!is_placeholder(*feed.node)) return "";
  const DType dtype = feed.node->attrs.get_type("dtype");
  const PartialShape& shape = feed.node->attrs.get_shape("shape");
  if (value.dtype() == dtype && shape.is_compatible_with(value.shape())) return "";
  return cat("\n'", feed, "' was fed ", value.dtype(), value.shape(), ", but is declared as ",
             describe_type(dtype, shape), ".");
}

}  // namespace

std::string advise_on_feeds(const Graph& graph, std::span<const Signature> signatures,
                            std::span<const TF_Output> inputs, std::span<TF_Tensor* const> values,
                            std::span<const TF_Output> outputs) {
  std::string advice;
  const auto is_null = [](const TF_Output& endpoint) { return !endpoint.oper; };
  if (std::ranges::any_of(inputs, is_null) || std::ranges::any_of(outputs, is_null)) {
    advice +=
        "\nTF_GraphOperationByName gives null for a name that no node has; it takes no ':0' and no signature's key.";
    if (const std::string listed = describe_placeholders(graph); signatures.empty() && !listed.empty()) {
      advice += cat(" Here ", listed, ".");
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].oper && values[i]) advice += describe_mismatch(output_of(inputs[i]), values[i]->value);
  }
  std::vector<const Signature*> shown = called_signatures(signatures, outputs);
  const bool is_incomplete =
      !shown.empty() && std::ranges::all_of(shown, [&](const Signature* one) { return lacks_an_input(*one, inputs); });
  if (advice.empty() && !is_incomplete) return "";
  if (shown.empty()) {
    for (const Signature& signature : signatures) shown.push_back(&signature);
  }
  for (const Signature* signature : shown) {
    advice += cat("\nThe signature '", signature->name, "' takes ", describe_tensors(signature->inputs), ", and gives ",
                  describe_tensors(signature->outputs), ".");
  }
  return advice;
}

std::string describe_placeholders(const Graph& graph) {
  std::vector<std::string> items;
  for (int id = 0; id < graph.node_count(); ++id) {
    const Node& node = *graph.node(id);
    if (!is_placeholder(node)) continue;
    items.push_back(
        cat("'", node.name, "' as ", describe_type(node.attrs.get_type("dtype"), node.attrs.get_shape("shape"))));
  }
  return items.empty() ? "" : "the graph's inputs are " + shortened_list(std::move(items));
}

}  // namespace runnel::api
