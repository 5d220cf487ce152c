// Turns a function's definition into a graph.
#include <charconv>
#include <unordered_map>

#include "base/error.h"
#include "graph/budgets.h"
#include "graph/function.h"
#include "graph/graph.h"
#include "graph/node_order.h"
#include "graph/signature.h"

namespace runnel {
namespace {

// Each becomes a node, and one attribute can ask for a million.
constexpr size_t kMaxArguments = size_t{1} << 17;

Attrs substitute(const Attrs& attrs, const Attrs& bound);

AttrValue substitute(const AttrValue& value, const Attrs& bound) {
  if (value.kind() == AttrValue::Kind::kPlaceholder) return bound.at(value.as_placeholder());
  if (value.kind() != AttrValue::Kind::kFunction) return value;
  if (!value.is_list()) return FunctionRef{value.as_function().name, substitute(value.as_function().attrs, bound)};
  std::vector<FunctionRef> functions = value.as_functions();
  for (FunctionRef& function : functions) function.attrs = substitute(function.attrs, bound);
  return functions;
}

Attrs substitute(const Attrs& attrs, const Attrs& bound) {
  Attrs result;
  for (const auto& [name, value] : attrs) result.set(name, substitute(value, bound));
  return result;
}

class BodyBuilder {
 public:
  BodyBuilder(FunctionLibrary& library, const FunctionDef& def, Attrs attrs)
      : def_(def), attrs_(std::move(attrs)), body_(FunctionBody::empty(library)) {}

  FunctionBody build() {
    complete_attrs(def_.signature, attrs_);
    require(argument_types(def_.signature.inputs, attrs_).size() <= kMaxArguments,
            "it has more arguments than the limit of ", kMaxArguments);
    for (const ArgDef& argument : def_.signature.inputs) add_argument(argument);
    for (const int position : dependency_order(def_.nodes)) add_node(def_.nodes[position]);
    for (const BackEdge& edge : back_edges_) {
      body_.graph->set_input(nodes_.at(edge.merge), edge.index, resolve(edge.source).at(0));
    }
    const std::unordered_map<std::string_view, std::string_view> results(def_.results.begin(), def_.results.end());
    for (const ArgDef& result : def_.signature.outputs) {
      const auto source = results.find(result.name);
      require(source != results.end(), "it does not return '", result.name, "'");
      add_result(result, resolve(source->second));
    }
    for (const auto& [name, source] : def_.control_results) body_.control_results.push_back(node(source));
    return std::move(body_);
  }

 private:
  struct BackEdge {
    std::string_view merge;
    int index;
    std::string_view source;
  };

  void add_argument(const ArgDef& argument) {
    std::vector<Output>& outputs = arguments_[argument.name];
    for (const ArgType& type : argument_types({&argument, 1}, attrs_)) {
      const int index = static_cast<int>(body_.arguments.size());
      NodeSpec spec{argument.is_list() ? cat(argument.name, '_', outputs.size()) : argument.name, "_Arg"};
      spec.attrs = {{"T", type.dtype}, {"index", index}};
      body_.arguments.push_back(body_.graph->add(std::move(spec), Checking::kLenient));
      outputs.push_back({body_.arguments.back(), 0});
    }
  }

  void add_node(const NodeDef& def) {
    NodeSpec spec{def.name, def.op, {}, {}, substitute(def.attrs, attrs_), def.device, def.other_fields};
    while (body_.graph->find(spec.name)) spec.name += '_';  // arguments have a namespace of their own
    for (const std::string& input : def.inputs) {
      if (input.starts_with('^')) {
        spec.control_inputs.push_back(node(source_node_name(input)));
      } else if (is_merge(def.op) && !is_defined(source_node_name(input))) {
        back_edges_.push_back({def.name, static_cast<int>(spec.inputs.size()), input});
        spec.inputs.emplace_back();
      } else {
        const std::vector<Output> outputs = resolve(input);
        budget_.spend(std::ssize(outputs) - 1);  // a whole list costs the file no more than one tensor
        spec.inputs.insert(spec.inputs.end(), outputs.begin(), outputs.end());
      }
    }
    budget_.add_node(*(nodes_[def.name] = body_.graph->add(std::move(spec), Checking::kLenient)));
  }

  void add_result(const ArgDef& result, const std::vector<Output>& sources) {
    budget_.spend(std::ssize(sources) - 1);
    const std::vector<ArgType> types = argument_types({&result, 1}, attrs_);
    require(types.size() == sources.size(), "result '", result.name, "' needs ", types.size(), " tensors");
    for (size_t i = 0; i < types.size(); ++i) {
      ArgType& actual = sources[i].node->output_types[sources[i].index];
      if (actual.dtype == DType::kInvalid) actual = types[i];
      require(actual.dtype == types[i].dtype, "result '", result.name, "' is declared as ", types[i].dtype, ", but is ",
              actual.dtype);
      body_.results.push_back(sources[i]);
    }
  }

  bool is_defined(std::string_view name) const { return nodes_.contains(name) || arguments_.contains(name); }

  Node* node(std::string_view name) const {
    if (const auto found = nodes_.find(name); found != nodes_.end()) return found->second;
    const auto argument = arguments_.find(name);
    require(argument != arguments_.end() && !argument->second.empty(), "it has no node or argument '", name, "'");
    return argument->second[0].node;
  }

  // "argument", "argument:1", "node:output" or "node:output:1".
  std::vector<Output> resolve(std::string_view input) {
    std::string_view list = input;
    size_t position = SIZE_MAX;
    if (const size_t colon = input.rfind(':'); colon != std::string_view::npos) {
      if (std::from_chars(input.data() + colon + 1, input.data() + input.size(), position).ec == std::errc()) {
        list = input.substr(0, colon);
      }
    }
    const size_t colon = list.find(':');
    std::vector<Output> outputs;
    if (colon == std::string_view::npos) {
      const auto argument = arguments_.find(list);
      require(argument != arguments_.end(), "it has no argument '", list, "'");
      outputs = argument->second;
    } else if (Node* source = node(list.substr(0, colon)); source->def) {
      return named_outputs(*source, list.substr(colon + 1), position);
    } else {
      // Without a schema, each distinct name of an unknown op's output gets the next index.
      const Output output{source, unknown_outputs_.emplace(input, source->output_count()).first->second};
      body_.graph->check_output(output);
      return {output};
    }
    if (position == SIZE_MAX) return outputs;
    require(position < outputs.size(), "'", input, "' is out of range");
    return {outputs[position]};
  }

  static std::vector<Output> named_outputs(Node& source, std::string_view name, size_t position) {
    int first = 0;
    for (const ArgDef& output : source.def->outputs) {
      const int length = argument_length(output, source.attrs);
      if (output.name == name) {
        if (position < static_cast<size_t>(length)) return {{&source, first + static_cast<int>(position)}};
        require(position == SIZE_MAX, "output '", name, "' of '", source.name, "' has no tensor ", position);
        std::vector<Output> outputs;
        for (int i = 0; i < length; ++i) outputs.push_back({&source, first + i});
        return outputs;
      }
      first += length;
    }
    fail(Code::kInvalidArgument, describe(source), " has no output '", name, "'");
  }

  const FunctionDef& def_;
  Attrs attrs_;
  FunctionBody body_;
  std::unordered_map<std::string_view, std::vector<Output>> arguments_;
  std::unordered_map<std::string_view, Node*> nodes_;
  std::unordered_map<std::string_view, int> unknown_outputs_;
  std::vector<BackEdge> back_edges_;
  OutputBudget budget_;
};

}  // namespace

// The library keeps its bodies, so a body must not keep the library.
FunctionBody FunctionBody::empty(FunctionLibrary& library) {
  return {std::make_shared<Graph>(std::shared_ptr<FunctionLibrary>(std::shared_ptr<void>(), &library))};
}

FunctionBody build_function_body(FunctionLibrary& library, const FunctionDef& def, const Attrs& attrs) {
  try {
    return BodyBuilder(library, def, attrs).build();
  } catch (const Error&) {
    rethrow_with_context(cat("function '", def.signature.name, "'"));
  }
}

}  // namespace runnel
