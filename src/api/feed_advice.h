// What to tell a caller whose run failed, if the feeds are not those that the model declares.
#pragma once

#include <span>
#include <string>

#include "formats/saved_model.h"
#include "graph/graph.h"
#include "tensorflow/c/c_api.h"

namespace runnel::api {

// Sentences to add to the error, or nothing. TensorFlow does not hold feeds to their declared shapes, and programs rely
// on that, so a mismatch is no error of its own. The caller holds the graph's lock.
std::string advise_on_feeds(const Graph& graph, std::span<const Signature> signatures,
                            std::span<const TF_Output> inputs, std::span<TF_Tensor* const> values,
                            std::span<const TF_Output> outputs);

// "the graph's inputs are ...", from its placeholders. Empty if it has none.
std::string describe_placeholders(const Graph& graph);

}  // namespace runnel::api
