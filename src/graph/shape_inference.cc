#include "graph/shape_inference.h"

#include "base/stack.h"
#include "graph/budgets.h"
#include "graph/function.h"
#include "graph/graph.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {
namespace {

constexpr int kMaxCallDepth = 32;
constexpr int64_t kSpareVisits = 1 << 14;

// The bodies that this thread is inside of, to stop at recursion and at call trees that branch too often.
class ActiveBody {
 public:
  explicit ActiveBody(const FunctionBody* body) : body_(body), outer_(std::exchange(innermost_, this)) {}
  ActiveBody(const ActiveBody&) = delete;
  ActiveBody& operator=(const ActiveBody&) = delete;
  ~ActiveBody() { innermost_ = outer_; }

  bool is_recursive() const {
    for (const ActiveBody* outer = outer_; outer; outer = outer->outer_) {
      if (outer->body_ == body_) return true;
    }
    return false;
  }

  bool is_affordable() { return outermost_->budget_.admits(*body_); }

 private:
  static inline thread_local ActiveBody* innermost_ = nullptr;
  const FunctionBody* body_;
  ActiveBody* outer_;
  ActiveBody* outermost_ = outer_ ? outer_->outermost_ : this;
  ExpansionBudget budget_{kSpareVisits};
};

const ValueInfo& known_info(const InfoTable& known, Output output) {
  static const ValueInfo unknown;
  const bool is_known =
      output && output.node->id < std::ssize(known) && output.index < std::ssize(known[output.node->id]);
  return is_known ? known[output.node->id][output.index] : unknown;
}

// Exporters record the shapes that they knew, which may be more than the rules can tell.
void add_recorded_shapes(const Node& node, std::vector<ValueInfo>& outputs) {
  const AttrValue* recorded = node.attrs.find("_output_shapes");
  if (!recorded || !recorded->is_list() || recorded->kind() != AttrValue::Kind::kShape) return;
  const std::vector<PartialShape>& shapes = recorded->as_shapes();
  for (size_t i = 0; i < shapes.size() && i < outputs.size(); ++i) {
    if (node.output_types[i].dtype == DType::kResource) continue;  // there it may be the variable's shape
    if (shapes[i].is_compatible_with(outputs[i].shape)) outputs[i].shape = outputs[i].shape.merged_with(shapes[i]);
  }
}

}  // namespace

std::vector<ValueInfo> infer_node(const Graph& graph, const Node& node, const InfoTable& known, int depth) {
  std::vector<const ValueInfo*> inputs;
  inputs.reserve(node.inputs.size());
  for (const Output& input : node.inputs) inputs.push_back(&known_info(known, input));
  std::vector<ValueInfo> outputs(node.output_count());
  ShapeContext context(graph, node, inputs, outputs, depth);
  if (node.entry && node.entry->shape_rule) {
    node.entry->shape_rule(context);
  } else if (node.calls_function_by_name()) {
    std::vector<ValueInfo> arguments;
    for (const ValueInfo* input : inputs) arguments.push_back(*input);
    outputs = context.infer_call({node.op, node.attrs}, arguments);
    outputs.resize(node.output_count());
  }
  add_recorded_shapes(node, outputs);
  return outputs;
}

std::vector<ValueInfo> infer_node_leniently(const Graph& graph, const Node& node, const InfoTable& known, int depth) {
  try {
    return infer_node(graph, node, known, depth);
  } catch (const Error&) {
    return std::vector<ValueInfo>(node.output_count());
  }
}

std::vector<ValueInfo> ShapeContext::infer_call(const FunctionRef& function,
                                                std::span<const ValueInfo> arguments) const {
  std::shared_ptr<const FunctionBody> body;
  try {
    body = graph_.library().instantiate(function);
  } catch (const Error&) {
    return {};  // the function may be added later; a run reports it otherwise
  }
  ActiveBody active(body.get());
  if (active.is_recursive() || depth_ >= kMaxCallDepth || arguments.size() != body->arguments.size()) return {};
  if (!active.is_affordable()) return {};
  require_stack_room(depth_);
  // Arguments are the first nodes of a body.
  InfoTable known;
  for (const ValueInfo& argument : arguments) known.push_back({argument});
  for (int id = static_cast<int>(known.size()); id < body->graph->node_count(); ++id) {
    known.push_back(infer_node_leniently(*body->graph, *body->graph->node(id), known, depth_ + 1));
  }
  std::vector<ValueInfo> results;
  for (const Output& result : body->results) results.push_back(known_info(known, result));
  return results;
}

}  // namespace runnel
