// Writes and calls functions with a Scope.
#pragma once

#include <functional>
#include <span>

#include "graph/scope.h"
#include "graph/value_info.h"

namespace runnel {

class FunctionLibrary;

struct Parameter {
  DType dtype;
  std::vector<ShapeAndType> contents = {};  // of a handle

  static Parameter like(const Value& value);
};
std::vector<Parameter> parameters_like(std::span<const Value> values);

using FunctionRecipe = std::function<std::vector<Value>(Scope& scope, const std::vector<Value>& arguments)>;

// Adds a function to the library, under `name` or an unused name like it. All its stateful nodes run.
FunctionRef define_function(FunctionLibrary& library, std::string_view name, std::span<const Parameter> parameters,
                            const FunctionRecipe& recipe);

Node* add_argument(Graph& body, DType dtype, int index);

bool is_stateful(const FunctionLibrary& library, const FunctionRef& function);

std::vector<Value> call_function(Scope& scope, const FunctionRef& function, const std::vector<Value>& arguments);

}  // namespace runnel
