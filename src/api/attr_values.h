// Attribute values from C arguments, shared by graph operations and eager ops.
#pragma once

#include "api/guard.h"
#include "base/attrs.h"
#include "graph/defs.h"

namespace runnel::api {

AttrValue string_attr(const void* value, size_t length);
AttrValue string_list_attr(const void* const* values, const size_t* lengths, int count);
AttrValue int_list_attr(const int64_t* values, int count);
AttrValue float_list_attr(const float* values, int count);
AttrValue bool_list_attr(const unsigned char* values, int count);
AttrValue type_list_attr(const TF_DataType* values, int count);
AttrValue shape_list_attr(const int64_t* const* dims, const int* ranks, int count);
AttrValue function_name_attr(const char* name, size_t length);
AttrValue encoded_attr(const void* proto, size_t length);

// A copy, because the caller may write to its tensor later.
Tensor attr_tensor(const TF_Tensor* tensor);

struct DeclaredAttrType {
  TF_AttrType type;
  bool is_list;
};
DeclaredAttrType declared_type(const AttrDef& attr);

// How many tensors the argument of that name stands for.
int length_of_argument(std::span<const ArgDef> arguments, const char* name, const Attrs& attrs);

}  // namespace runnel::api
