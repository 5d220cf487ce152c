// Plain descriptions of ops, nodes, functions and graphs, as files hold them. `other_fields` is the wire encoding of
// whatever else the file's message held, kept so that writing it out again loses nothing.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/attrs.h"

namespace runnel {

struct ArgDef {
  std::string name;
  DType type = DType::kInvalid;  // if fixed
  std::string type_attr;
  std::string number_attr;
  std::string type_list_attr;
  bool is_ref = false;
  std::string other_fields;

  bool is_list() const { return !number_attr.empty() || !type_list_attr.empty(); }
};

struct AttrDef {
  std::string name;
  std::string type;  // "int", "list(type)" and so on
  std::optional<AttrValue> default_value;
  std::optional<AttrValue> allowed_values;  // a list of types or strings
  std::optional<int64_t> minimum;           // of an int's value, or a list's length
  std::string other_fields;
};

struct OpDef {
  std::string name;
  std::vector<ArgDef> inputs;
  std::vector<ArgDef> outputs;
  std::vector<AttrDef> attrs;
  std::vector<std::string> control_outputs;
  std::string description;
  bool is_stateful = false;
  bool is_commutative = false;
  bool is_aggregate = false;
  bool allows_uninitialized_input = false;
  std::string other_fields;

  const AttrDef* find_attr(std::string_view attr) const;
};

struct NodeDef {
  std::string name;
  std::string op;
  // "node", "node:1" or "^node"; in a function, "argument", "node:output:1" or "^node".
  std::vector<std::string> inputs;
  std::string device;
  Attrs attrs;
  std::string other_fields;
};

using NamePairs = std::vector<std::pair<std::string, std::string>>;

struct FunctionDef {
  OpDef signature;
  Attrs attrs;
  std::vector<NodeDef> nodes;
  NamePairs results;          // output name to "node:output:1" or "argument"
  NamePairs control_results;  // control output name to node name
  std::vector<std::pair<uint32_t, Attrs>> argument_attrs;
  std::string other_fields;
};

struct Versions {
  int32_t producer = 0;
  int32_t min_consumer = 0;
  std::vector<int32_t> bad_consumers;
};

// The GraphDef version of TensorFlow 2.19.
inline constexpr int32_t kGraphVersion = 2129;

class Function;

struct GraphDef {
  std::vector<NodeDef> nodes;
  std::vector<std::shared_ptr<const Function>> functions;
  NamePairs gradients;  // function name to the name of its gradient function
  Versions versions;
};

}  // namespace runnel
