#pragma once

#include <memory>

#include "api/guard.h"
#include "graph/function.h"

struct TF_Function {
  runnel::FunctionDef def;
};

namespace runnel::api {

// A copy for a library to keep.
inline std::shared_ptr<const Function> snapshot(const TF_Function* function) {
  return std::make_shared<const Function>(deref(function, "the function").def);
}

}  // namespace runnel::api
