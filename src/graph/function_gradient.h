// Differentiates functions. The forward function is rewritten to return what the backward one needs, because running
// it again would repeat its effects and draw other random numbers.
#pragma once

#include <span>
#include <vector>

#include "graph/gradient_context.h"

namespace runnel {

class FunctionLibrary;

struct GradientRequest {
  std::vector<ValueInfo> arguments;
  std::vector<DType> seeds;  // the dtype of each result's gradient; kInvalid if it has none
  std::vector<bool> wanted;  // by argument
  bool fills_zeros = false;  // for a wanted argument that no gradient reaches

  // For a node whose inputs from `first_input` on are the arguments, and whose outputs are the results.
  static GradientRequest for_node(GradientContext& node, int first_input);
};

struct FunctionGradient {
  struct Capture {
    bool is_argument;
    int index;  // among the forward function's arguments, or else its results
    DType dtype;
  };

  FunctionRef forward;       // the same arguments; the same results, then the saved ones
  std::vector<DType> saved;  // their dtypes
  FunctionRef backward;      // takes the seeds, then the captures
  std::vector<Capture> captures;
  std::vector<int> reached;  // the arguments whose gradients it returns
};

FunctionGradient differentiate_function(FunctionLibrary& library, const FunctionRef& function,
                                        const GradientRequest& request);

// Which of a loop body's variables it passes on unchanged.
std::vector<bool> invariant_variables(FunctionLibrary& library, const FunctionRef& body);

// Fails with UNIMPLEMENTED if running the node once more could change something, or give other values.
void require_recomputable(const Node& node);

// Gives the node further outputs of these dtypes. `attrs` are its new attributes, but for its lists of outputs.
void add_outputs(Node& node, Attrs attrs, const char* dtypes_attr, std::span<const DType> dtypes,
                 std::span<const Value> more_inputs = {});

// The rule of PartitionedCall, and of a node that names a function as its op.
void call_gradient(GradientContext& context);

}  // namespace runnel
