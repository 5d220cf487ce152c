#pragma once

#include "graph/op_registry.h"

namespace runnel {

// Every op that Runnel defines. Each line of families.def names a file's `register_<family>_ops`.
const OpRegistry& builtin_ops();

}  // namespace runnel
