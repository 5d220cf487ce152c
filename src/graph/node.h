// A node of a Graph. Change it only through the Graph.
#pragma once

#include <string>
#include <vector>

#include "base/attrs.h"

namespace runnel {

class Graph;
struct Node;
struct OpDef;
struct OpEntry;

struct Output {
  Node* node = nullptr;
  int index = 0;

  DType dtype() const;
  bool is_ref() const;
  explicit operator bool() const { return node != nullptr; }
  friend bool operator==(const Output& a, const Output& b) = default;
};

void append_text(std::string& out, const Output& output);  // "name:index"

struct ArgType {
  DType dtype = DType::kInvalid;  // stays invalid for an unknown op's output that nothing gives a type
  bool is_ref = false;            // names an old-style variable, not its value

  friend bool operator==(const ArgType& a, const ArgType& b) = default;
};

struct Node {
  Graph* graph = nullptr;
  int id = 0;  // the position in the graph
  std::string name;
  std::string op;
  std::string device;
  Attrs attrs;                     // with defaults filled in
  const OpDef* def = nullptr;      // of the op or function; null if unknown
  const OpEntry* entry = nullptr;  // null for a function or an unknown op
  std::vector<Output> inputs;
  std::vector<Node*> control_inputs;
  std::vector<ArgType> output_types;
  std::vector<Node*> consumers;  // once per data or control edge
  std::string other_fields;

  int input_count() const { return static_cast<int>(inputs.size()); }
  int output_count() const { return static_cast<int>(output_types.size()); }
  bool calls_function_by_name() const { return def && !entry; }
};

inline DType Output::dtype() const { return node->output_types[index].dtype; }
inline bool Output::is_ref() const { return node->output_types[index].is_ref; }

// "node 'name' (Op)", for messages.
std::string describe(const Node& node);

}  // namespace runnel
