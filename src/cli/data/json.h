// A model's inputs from JSON.
#pragma once

#include "cli/data/cells.h"

namespace runnel::cli {

// Takes nested lists if one tensor is wanted. For any number it takes an object, or a list of records, keyed by their
// names, bare or under TensorFlow Serving's "inputs" or "instances". It finds at least one of them, or throws
// std::runtime_error.
NamedValues decode_json(std::string_view contents, std::span<const TensorSpec> wanted);

}  // namespace runnel::cli
