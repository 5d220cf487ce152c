// Applies an op's schema to a node: defaults, checks, and the types of its arguments.
#pragma once

#include <span>

#include "graph/defs.h"
#include "graph/node.h"

namespace runnel {

// Parses the notation of op_registry.h, from the opening parenthesis on.
OpDef parse_schema(std::string_view name, std::string_view schema);

// Fills in defaults, then checks each declared attribute's presence, kind, range and allowed values. Others are kept
// and ignored, as TensorFlow does, since a newer release may have written them.
void complete_attrs(const OpDef& def, Attrs& attrs);

// Sets the type and length attributes that one input argument determines, unless they are set already.
void infer_attrs(const ArgDef& argument, std::span<const DType> dtypes, Attrs& attrs);

// The same for a flat list of inputs. Several list arguments need all but one of their lengths set, or share one.
void infer_attrs(const OpDef& def, std::span<const DType> dtypes, Attrs& attrs);

int argument_length(const ArgDef& argument, const Attrs& attrs);

// One entry per tensor, with lists spread out.
std::vector<ArgType> argument_types(std::span<const ArgDef> arguments, const Attrs& attrs);

}  // namespace runnel
