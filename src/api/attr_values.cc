#include "api/attr_values.h"

#include "api/tensor.h"
#include "formats/graph_format.h"
#include "graph/signature.h"

namespace runnel::api {
namespace {

template <class Item, class Raw>
AttrValue list_attr(const Raw* values, int count) {
  std::vector<Item> items;
  for (const Raw value : array_of(values, count, "the list")) items.push_back(static_cast<Item>(value));
  return items;
}

}  // namespace

AttrValue string_attr(const void* value, size_t length) { return bytes_of(value, length, "the string"); }

AttrValue string_list_attr(const void* const* values, const size_t* lengths, int count) {
  check_array(values, count, "the list");
  check_array(lengths, count, "the list of lengths");
  std::vector<std::string> items(count);
  for (int i = 0; i < count; ++i) items[i] = bytes_of(values[i], lengths[i], "a string");
  return items;
}

AttrValue int_list_attr(const int64_t* values, int count) { return Dims(array_of(values, count, "the list")); }

AttrValue float_list_attr(const float* values, int count) { return list_attr<float>(values, count); }

AttrValue bool_list_attr(const unsigned char* values, int count) { return list_attr<bool>(values, count); }

AttrValue type_list_attr(const TF_DataType* values, int count) { return list_attr<DType>(values, count); }

AttrValue shape_list_attr(const int64_t* const* dims, const int* ranks, int count) {
  check_array(dims, count, "the list");
  check_array(ranks, count, "the list of ranks");
  std::vector<PartialShape> items(count);
  for (int i = 0; i < count; ++i) items[i] = shape_of(dims[i], ranks[i]);
  return items;
}

AttrValue function_name_attr(const char* name, size_t length) {
  return FunctionRef{std::string(bytes_of(name, length, "the function's name")), {}};
}

AttrValue encoded_attr(const void* proto, size_t length) {
  return parse_attr_value(bytes_of(proto, length, "the AttrValue"));
}

Tensor attr_tensor(const TF_Tensor* tensor) {
  const Tensor& value = value_of(tensor);
  require(!holds_objects(value.dtype()), "an attribute cannot hold a ", value.dtype(), " tensor");
  return value.clone();
}

DeclaredAttrType declared_type(const AttrDef& attr) {
  static constexpr std::pair<std::string_view, TF_AttrType> kTypes[] = {
      {"string", TF_ATTR_STRING}, {"int", TF_ATTR_INT},     {"float", TF_ATTR_FLOAT},   {"bool", TF_ATTR_BOOL},
      {"type", TF_ATTR_TYPE},     {"shape", TF_ATTR_SHAPE}, {"tensor", TF_ATTR_TENSOR}, {"func", TF_ATTR_FUNC}};
  for (const auto& [name, type] : kTypes) {
    if (attr.type == name) return {type, false};
    if (attr.type == cat("list(", name, ")")) return {type, true};
  }
  fail(Code::kInvalidArgument, "the attribute '", attr.name, "' has the unknown type '", attr.type, "'");
}

int length_of_argument(std::span<const ArgDef> arguments, const char* name, const Attrs& attrs) {
  const std::string_view wanted = text_of(name, "the argument's name");
  for (const ArgDef& argument : arguments) {
    if (argument.name != wanted) continue;
    if (argument.is_list() && !attrs.has(argument.number_attr) && !attrs.has(argument.type_list_attr)) {
      fail(Code::kNotFound, "no attribute gives the length of '", wanted, "' yet");
    }
    return argument_length(argument, attrs);
  }
  fail(Code::kInvalidArgument, "there is no argument named '", wanted, "'");
}

}  // namespace runnel::api
