#include "planner/lower.h"

#include <map>
#include <set>

#include "base/error.h"
#include "base/stack.h"
#include "graph/budgets.h"
#include "graph/function.h"
#include "graph/graph.h"
#include "graph/node_order.h"
#include "graph/signature.h"

namespace runnel {
namespace {

// Past these a call stays a call, so that recursion and deep call trees cost no more than their text.
constexpr size_t kMaxInlineDepth = 32;
constexpr int64_t kSpareNodesInAGraph = 1 << 18;
constexpr int64_t kSpareNodesInAFunction = 1 << 12;  // a plan may hold any number of these

constexpr ValueId kNoValue = -1;

bool is_one_of(std::string_view op, std::initializer_list<std::string_view> ops) {
  for (const std::string_view candidate : ops) {
    if (op == candidate) return true;
  }
  return false;
}

// Buffers are never written while shared, so even the ops that promise a copy need not make one.
bool passes_values_on(std::string_view op) {
  return is_one_of(op, {"Identity", "IdentityN", "RefIdentity", "Snapshot", "StopGradient", "PreventGradient",
                        "PlaceholderWithDefault", "GuaranteeConst", "DeepCopy", "DebugGradientIdentity", "LoopCond"}) ||
         is_enter(op) || is_exit(op) || is_next_iteration(op);
}

bool does_nothing(std::string_view op) {
  return is_one_of(op, {"NoOp", "ControlTrigger", "DisableCopyOnRead", "StackCloseV2", "TensorArrayCloseV3"});
}

struct Binding {
  ValueId id = kNoValue;
  bool is_ref = false;  // the value is a variable's handle
};

// The calls being inlined, into a block or into the loops inside it.
struct Inlining {
  ExpansionBudget budget;
  std::vector<const FunctionBody*> active = {};
};

// A block under construction, shared by the graph and the functions inlined into it.
struct BlockBuilder {
  Inlining& inlining;
  Block block = {};
  std::vector<int> producers = {};  // instruction by value, or -1

  ValueId add_argument(DType dtype, bool may_be_dead) {
    return block.arguments.emplace_back(block.add_value({dtype, may_be_dead}));
  }

  void keep_producer_of(ValueId id) {
    if (id < std::ssize(producers) && producers[id] >= 0) block.instructions[producers[id]].is_root = true;
  }

  const std::vector<ValueId>& emit(Instruction instruction, std::span<const DType> dtypes, bool may_be_dead) {
    for (const DType dtype : dtypes) instruction.outputs.push_back(block.add_value({dtype, may_be_dead}));
    producers.resize(block.values.size(), -1);
    for (const ValueId output : instruction.outputs) producers[output] = static_cast<int>(block.instructions.size());
    return block.instructions.emplace_back(std::move(instruction)).outputs;
  }
};

struct CallSite {
  std::string prefix;
  std::string device;
  bool is_function = false;
};

class Lowering {
 public:
  Lowering(const Graph& graph, const Endpoints& endpoints, CallSite site)
      : graph_(graph),
        endpoints_(endpoints),
        site_(std::move(site)),
        frames_(schedule(graph, endpoints)),
        states_(graph.node_count()) {
    for (const Node* target : endpoints.targets) states_[target->id].must_run = true;
    for (const Frame& frame : frames_) {
      for (const Frame::Item& item : frame.items) {
        if (!item.node) continue;
        for (const Node* source : item.node->control_inputs) states_[source->id].must_run = true;
      }
    }
  }

  std::vector<ValueId> run(BlockBuilder& builder, std::span<const ValueId> feeds) {
    builder_ = &builder;
    for (size_t i = 0; i < feeds.size(); ++i) fed_[{endpoints_.feeds[i].node, endpoints_.feeds[i].index}] = feeds[i];
    lower_items(frames_[0]);
    std::vector<ValueId> results;
    for (const Output& fetch : endpoints_.fetches) results.push_back(value_of(fetch, {}));
    return results;
  }

 private:
  struct NodeState {
    std::vector<Binding> outputs;
    std::vector<ValueId> liveness;  // the node is dead if one of these is
    bool must_run = false;          // it is a target or a control input
  };

  bool may_be_dead(ValueId id) const { return builder_->block.values[id].may_be_dead; }

  Binding binding_of(Output tensor) const {
    const auto fed = fed_.find({tensor.node, tensor.index});
    if (fed != fed_.end()) return {fed->second};
    const std::vector<Binding>& outputs = states_[tensor.node->id].outputs;
    require(tensor.index < std::ssize(outputs), "'", tensor, "' is read before its loop computes it");
    return outputs[tensor.index];
  }

  Instruction instruction_for(const Node& node, std::string op) const {
    Instruction instruction{site_.prefix + node.name, std::move(op)};
    instruction.device = node.device.empty() ? site_.device : node.device;
    instruction.is_in_function = site_.is_function;
    return instruction;
  }

  ValueId value_of(Output tensor, const std::vector<ValueId>& guards) {
    const Binding binding = binding_of(tensor);
    if (!binding.is_ref) return binding.id;
    Instruction read = instruction_for(*tensor.node, "ReadVariableOp");
    const DType dtype = tensor.dtype();
    read.attrs.set("dtype", dtype);
    read.inputs = {binding.id};
    read.guards = guards;
    read.is_stateful = true;
    return builder_->emit(std::move(read), {&dtype, 1}, may_be_dead(binding.id) || !guards.empty())[0];
  }

  // `source`, but dead whenever one of the guards is.
  Binding guarded(const Node& node, Binding source, const std::vector<ValueId>& guards) {
    if (guards.empty() || (guards.size() == 1 && guards[0] == source.id)) return source;
    Instruction identity = instruction_for(node, "Identity");
    identity.inputs = {source.id};
    identity.guards = guards;
    const DType dtype = builder_->block.values[source.id].dtype;
    return {builder_->emit(std::move(identity), {&dtype, 1}, true)[0], source.is_ref};
  }

  std::vector<ValueId> control_guards(const Node& node) {
    std::set<ValueId> guards;
    for (const Node* source : node.control_inputs) {
      std::vector<ValueId>& liveness = states_[source->id].liveness;
      // One small token per source keeps long chains of control edges linear.
      if (liveness.size() > 1)
        liveness = {guarded(*source, {builder_->block.add_constant(Tensor::scalar(true))}, liveness).id};
      guards.insert(liveness.begin(), liveness.end());
    }
    return {guards.begin(), guards.end()};
  }

  std::vector<Binding> inputs_of(const Node& node, const std::vector<ValueId>& guards) {
    std::vector<Binding> inputs;
    std::vector<ArgType> expected;
    for (const Output& input : node.inputs) {
      Binding binding = binding_of(input);
      if (binding.is_ref || input.is_ref()) {
        if (node.def && expected.empty()) expected = argument_types(node.def->inputs, node.attrs);
        // In TensorFlow the Identity of a reference aliases the variable, and graphs count on seeing later updates.
        const bool aliases = node.op == "Identity" && input.is_ref() && node.control_inputs.empty();
        if (node.def && expected[inputs.size()].is_ref) {
          require(binding.is_ref, "'", input, "' is fed, but ", node.name, " needs it as a variable");
        } else if (!aliases) {
          binding = {value_of(input, guards)};
        }
      }
      inputs.push_back(binding);
    }
    return inputs;
  }

  void lower_items(const Frame& frame) {
    require_stack_room(frame.depth + static_cast<int>(builder_->inlining.active.size()));
    for (const Frame::Item& item : frame.items) {
      if (item.node) {
        lower_node(*item.node);
      } else {
        lower_loop(frames_[item.frame]);
      }
    }
  }

  void lower_node(const Node& node) {
    NodeState& state = states_[node.id];
    // A Merge is live if any input is, whatever its control inputs.
    const bool ignores_guards = is_merge(node.op) || node.op == "ControlTrigger";
    const std::vector<ValueId> guards = ignores_guards ? std::vector<ValueId>() : control_guards(node);
    const std::vector<Binding> inputs = inputs_of(node, guards);
    state.liveness = guards;
    for (const Binding& input : inputs) {
      if (may_be_dead(input.id)) state.liveness.push_back(input.id);
    }
    std::vector<Binding> outputs;
    if (node.op == "Const") {
      outputs = {guarded(node, {builder_->block.add_constant(constant_of(node))}, guards)};
    } else if (passes_values_on(node.op)) {
      for (const Binding& input : inputs)
        outputs.push_back(guarded(node, input, inputs.size() > 1 ? state.liveness : guards));
    } else if (!does_nothing(node.op) && !try_inline(node, inputs, outputs)) {
      outputs = emit(node, inputs, guards);
    }
    if (state.must_run) {
      for (const Binding& output : outputs) builder_->keep_producer_of(output.id);
    }
    if (!state.liveness.empty() && !outputs.empty() && !is_switch(node.op)) state.liveness = {outputs[0].id};
    (is_next_iteration(node.op) ? next_values_[&node] : state.outputs) = std::move(outputs);
  }

  static const Tensor& constant_of(const Node& node) {
    const Tensor& value = node.attrs.get_tensor("value");
    require(value.dtype() == node.output_types[0].dtype, "constant '", node.name, "' is declared as ",
            node.output_types[0].dtype, ", but holds ", value.dtype());
    return value;
  }

  static bool is_call(const Node& node) {
    return node.calls_function_by_name() || node.op == "PartitionedCall" || node.op == "StatefulPartitionedCall";
  }

  std::vector<Binding> emit(const Node& node, const std::vector<Binding>& inputs, const std::vector<ValueId>& guards) {
    for (const auto& [name, value] : node.attrs) {
      require(value.kind() != AttrValue::Kind::kPlaceholder, "attribute '", name, "' of '", node.name,
              "' is a placeholder, which has a value only inside a function");
    }
    const NodeState& state = states_[node.id];
    Instruction instruction = instruction_for(node, node.op);
    if (!node.def) {
      instruction.op = kUnknownOp;
      instruction.attrs.set("op", node.op);
    } else if (is_call(node)) {
      instruction.op = kCallOp;
      instruction.attrs.set("f", functions_of(node).at(0));
    } else {
      instruction.attrs = node.attrs;
    }
    instruction.guards = guards;
    instruction.is_stateful = node.def && node.def->is_stateful;
    instruction.is_root = state.must_run;
    const bool routes = is_switch(node.op) || is_merge(node.op);
    for (const Binding& input : inputs) {
      instruction.inputs.push_back(input.id);
      instruction.is_stateful |= input.is_ref && !routes;
    }
    // An op that updates a variable returns the reference that it was given.
    const bool returns_input =
        !routes && !inputs.empty() && inputs[0].is_ref && node.output_count() > 0 && node.output_types[0].is_ref;
    instruction.is_root |= returns_input;
    std::vector<DType> dtypes;
    for (int i = returns_input ? 1 : 0; i < node.output_count(); ++i) {
      dtypes.push_back(node.output_types[i].is_ref ? DType::kResource : node.output_types[i].dtype);
    }
    const std::vector<ValueId> ids =
        builder_->emit(std::move(instruction), dtypes, is_switch(node.op) || !state.liveness.empty());
    std::vector<Binding> outputs;
    if (returns_input) outputs.push_back(guarded(node, inputs[0], state.liveness));
    for (const ValueId id : ids) outputs.push_back({id, node.output_types[outputs.size()].is_ref});
    return outputs;
  }

  bool try_inline(const Node& node, const std::vector<Binding>& inputs, std::vector<Binding>& outputs);

  void lower_loop(const Frame& frame) {
    Instruction loop{site_.prefix + frame.name, kFrameOp};
    loop.is_stateful = loop.is_root = true;
    BlockBuilder inner{builder_->inlining};
    std::vector<bool> is_invariant;
    for (const Node* enter : frame.enters) {
      NodeState& state = states_[enter->id];
      Binding& entered = state.outputs[0];
      loop.inputs.push_back(entered.id);
      is_invariant.push_back(enter->attrs.get_bool("is_constant"));
      entered.id = inner.add_argument(builder_->block.values[entered.id].dtype, true);
      state.liveness = {entered.id};
    }
    for (const Node* next : frame.next_iterations) {
      const ArgType type = next->output_types[0];
      states_[next->id].outputs = {
          {inner.add_argument(type.is_ref ? DType::kResource : type.dtype, true), type.is_ref}};
    }
    BlockBuilder* outer = std::exchange(builder_, &inner);
    lower_items(frame);
    builder_ = outer;
    std::vector<DType> dtypes;
    for (const Node* next : frame.next_iterations) inner.block.results.push_back(next_values_.at(next)[0].id);
    for (const Node* exit : frame.exits) {
      inner.block.results.push_back(states_[exit->id].outputs[0].id);
      dtypes.push_back(inner.block.values[inner.block.results.back()].dtype);
    }
    loop.attrs.set("is_invariant", std::move(is_invariant));
    loop.blocks.push_back(std::move(inner.block));
    const std::vector<ValueId> results = builder_->emit(std::move(loop), dtypes, true);
    for (size_t i = 0; i < results.size(); ++i) {
      NodeState& state = states_[frame.exits[i]->id];
      state.outputs[0].id = results[i];
      state.liveness = {results[i]};
    }
  }

  const Graph& graph_;
  const Endpoints& endpoints_;
  CallSite site_;
  std::vector<Frame> frames_;
  std::vector<NodeState> states_;  // by node id
  std::map<std::pair<const Node*, int>, ValueId> fed_;
  std::map<const Node*, std::vector<Binding>> next_values_;  // what each NextIteration hands to the next round
  BlockBuilder* builder_ = nullptr;
};

std::vector<ValueId> lower_body(BlockBuilder& builder, const FunctionBody& body, std::span<const ValueId> arguments,
                                CallSite site) {
  std::vector<Output> feeds;
  for (Node* argument : body.arguments) feeds.push_back({argument, 0});
  std::vector<Node*> targets = body.control_results;
  for (int id = 0; id < body.graph->node_count(); ++id) {
    if (has_effects(*body.graph->node(id))) targets.push_back(body.graph->node(id));
  }
  builder.inlining.active.push_back(&body);
  const Endpoints endpoints{feeds, body.results, targets};
  std::vector<ValueId> results = Lowering(*body.graph, endpoints, std::move(site)).run(builder, arguments);
  builder.inlining.active.pop_back();
  return results;
}

// A call that may be dead stays whole, so that none of its body runs on the branch that was not taken.
bool Lowering::try_inline(const Node& node, const std::vector<Binding>& inputs, std::vector<Binding>& outputs) {
  if (!is_call(node) || !states_[node.id].liveness.empty()) return false;
  Inlining& inlining = builder_->inlining;
  if (inlining.active.size() >= kMaxInlineDepth) return false;
  const FunctionRef callee = functions_of(node).at(0);
  const std::shared_ptr<const FunctionBody> body = graph_.library().instantiate(callee);
  for (const FunctionBody* active : inlining.active) {
    if (active == body.get()) return false;
  }
  if (!inlining.budget.admits(*body)) return false;
  std::vector<ValueId> arguments;
  std::vector<DType> argument_dtypes;
  std::vector<DType> result_dtypes;
  for (const Binding& input : inputs) {
    arguments.push_back(input.id);
    argument_dtypes.push_back(builder_->block.values[input.id].dtype);
  }
  for (const ArgType& type : node.output_types) result_dtypes.push_back(type.dtype);
  check_signature(*body, callee.name, argument_dtypes, result_dtypes);
  const std::string& device = node.device.empty() ? site_.device : node.device;
  for (const ValueId result :
       lower_body(*builder_, *body, arguments, {cat(site_.prefix, node.name, '/'), device, true})) {
    outputs.push_back({result});
  }
  return true;
}

}  // namespace

void check_signature(const FunctionBody& body, std::string_view name, const std::vector<DType>& arguments,
                     const std::vector<DType>& results) {
  std::vector<DType> own_arguments;
  std::vector<DType> own_results;
  for (const Node* argument : body.arguments) own_arguments.push_back(argument->output_types[0].dtype);
  for (const Output& result : body.results) own_results.push_back(result.dtype());
  if (own_arguments == arguments && own_results == results) return;
  fail(Code::kInvalidArgument, "function '", name, "' has the signature (", join(own_arguments), ") -> (",
       join(own_results), "), but is used as (", join(arguments), ") -> (", join(results), ")");
}

bool needs_no_kernel(std::string_view op) {
  return passes_values_on(op) || does_nothing(op) ||
         is_one_of(op, {"Const", "PartitionedCall", "StatefulPartitionedCall", "If", "StatelessIf", "Case",
                        "StatelessCase", "While", "StatelessWhile"});
}

Block lower_graph(const Graph& graph, const Endpoints& endpoints) {
  Inlining inlining{ExpansionBudget(kSpareNodesInAGraph)};
  BlockBuilder builder{inlining};
  for (const Output& feed : endpoints.feeds) builder.add_argument(feed.dtype(), false);
  const std::vector<ValueId> feeds = builder.block.arguments;
  builder.block.results = Lowering(graph, endpoints, {}).run(builder, feeds);
  return std::move(builder.block);
}

Block lower_function(const FunctionBody& body, const std::string& name, const std::string& device) {
  Inlining inlining{ExpansionBudget(kSpareNodesInAFunction)};
  BlockBuilder builder{inlining};
  for (const Node* argument : body.arguments) builder.add_argument(argument->output_types[0].dtype, false);
  const std::vector<ValueId> arguments = builder.block.arguments;
  builder.block.results = lower_body(builder, body, arguments, {name + '/', device, true});
  return std::move(builder.block);
}

}  // namespace runnel
