// Reading an operation's attributes.
#include <algorithm>

#include "api/attr_values.h"
#include "api/buffer.h"
#include "api/graph.h"
#include "api/tensor.h"
#include "formats/graph_format.h"

using namespace runnel;
using namespace runnel::api;

namespace {

using Kind = AttrValue::Kind;

// Calls `reader` with the attribute, under the graph's lock. TensorFlow's getters differ in their code for an absent
// one.
template <Code kIfAbsent = Code::kInvalidArgument, class Reader>
auto read_attr(const TF_Operation* operation, const char* name, TF_Status* status, const Reader& reader) {
  return guarded(status, [&] {
    const LockedGraph locked(operation);
    const Node& node = node_of(operation);
    const AttrValue* value = node.attrs.find(text_of(name, "the attribute's name"));
    if (!value) fail(kIfAbsent, "the operation '", node.name, "' has no attribute named '", name, "'");
    return reader(*value);
  });
}

template <class T>
void store(T* target, T value) {
  deref(target, "the place for the result") = value;
}

template <class Range, class T>
void store_some(const Range& items, T* target, int room) {
  write_some(items, target, room, [](auto item) { return static_cast<T>(item); });
}

// The first items of a list: as many as the caller has room for.
template <class Item>
std::span<const Item> leading(const std::vector<Item>& items, const void* target, int room) {
  check_array(target, room, "the array for the results");
  return {items.data(), std::min<size_t>(items.size(), room)};
}

const std::string& attr_name_at(const TF_Operation* operation, int position) {
  const Attrs& attrs = node_of(operation).attrs;
  if (position < 0 || static_cast<size_t>(position) >= attrs.size()) {
    fail(Code::kOutOfRange, "there is no attribute ", position, " among ", attrs.size());
  }
  return attrs.begin()[position].first;
}

TF_AttrType attr_type(const Node& node, const char* name, const AttrValue& value) {
  switch (value.kind()) {
    case Kind::kString:
      return TF_ATTR_STRING;
    case Kind::kInt:
      return TF_ATTR_INT;
    case Kind::kFloat:
      return TF_ATTR_FLOAT;
    case Kind::kBool:
      return TF_ATTR_BOOL;
    case Kind::kType:
      return TF_ATTR_TYPE;
    case Kind::kShape:
      return TF_ATTR_SHAPE;
    case Kind::kTensor:
      return TF_ATTR_TENSOR;
    case Kind::kFunction:
      return TF_ATTR_FUNC;
    case Kind::kPlaceholder:
      return TF_ATTR_PLACEHOLDER;
    case Kind::kNone:
      break;
  }
  require(value.is_list(), "the attribute '", name, "' has no value");
  // An empty list from a file has no kind of its own. Undeclared ones, such as "_class", mostly hold strings.
  const AttrDef* declared = node.def ? node.def->find_attr(name) : nullptr;
  return declared ? declared_type(*declared).type : TF_ATTR_STRING;
}

int64_t storage_needed(const AttrValue& value, TF_AttrType type) {
  int64_t total = 0;
  if (type == TF_ATTR_STRING) {
    if (!value.is_list()) return static_cast<int64_t>(value.as_string().size());
    for (const std::string& text : value.as_strings()) total += static_cast<int64_t>(text.size());
  } else if (type == TF_ATTR_SHAPE) {
    if (!value.is_list()) return value.as_shape().rank();
    for (const PartialShape& shape : value.as_shapes()) total += shape.dims().size();
  } else {
    return -1;
  }
  return total;
}

}  // namespace

int TF_OperationGetNumAttrs(TF_Operation* oper) {
  return guarded(nullptr, [&] {
    const LockedGraph locked(oper);
    return static_cast<int>(node_of(oper).attrs.size());
  });
}

int TF_OperationGetAttrNameLength(TF_Operation* oper, int i) {
  return guarded(nullptr, -1, [&] {
    const LockedGraph locked(oper);
    return static_cast<int>(attr_name_at(oper, i).size());
  });
}

void TF_OperationGetAttrName(TF_Operation* oper, int i, char* output, TF_Status* status) {
  guarded(status, [&] {
    const LockedGraph locked(oper);
    const std::string& name = attr_name_at(oper, i);
    name.copy(&deref(output, "the place for the name"), name.size());
  });
}

TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation* oper, const char* attr_name, TF_Status* status) {
  return read_attr(oper, attr_name, status, [&](const AttrValue& value) {
    const TF_AttrType type = attr_type(node_of(oper), attr_name, value);
    const int64_t list_size = value.is_list() ? static_cast<int64_t>(value.list_size()) : -1;
    return TF_AttrMetadata{value.is_list(), list_size, type, storage_needed(value, type)};
  });
}

void TF_OperationGetAttrString(TF_Operation* oper, const char* attr_name, void* value, size_t max_length,
                               TF_Status* status) {
  read_attr(oper, attr_name, status, [&](const AttrValue& attr) {
    check_array(value, max_length > 0, "the place for the string");
    attr.as_string().copy(static_cast<char*>(value), max_length);
  });
}

void TF_OperationGetAttrStringList(TF_Operation* oper, const char* attr_name, void** values, size_t* lengths,
                                   int max_values, void* storage, size_t storage_size, TF_Status* status) {
  read_attr(oper, attr_name, status, [&](const AttrValue& attr) {
    const auto texts = leading(attr.as_strings(), values, max_values);
    check_array(lengths, max_values, "the array for the lengths");
    auto room = array_of(static_cast<char*>(storage), static_cast<int64_t>(storage_size), "the storage");
    for (size_t i = 0; i < texts.size(); ++i) {
      require(texts[i].size() <= room.size(), storage_size, " bytes cannot hold the strings of '", attr_name, "'");
      values[i] = room.data();
      lengths[i] = texts[i].copy(room.data(), room.size());
      room = room.subspan(lengths[i]);
    }
  });
}

void TF_OperationGetAttrInt(TF_Operation* oper, const char* attr_name, int64_t* value, TF_Status* status) {
  read_attr<Code::kNotFound>(oper, attr_name, status, [&](const AttrValue& attr) { store(value, attr.as_int()); });
}

void TF_OperationGetAttrIntList(TF_Operation* oper, const char* attr_name, int64_t* values, int max_values,
                                TF_Status* status) {
  read_attr(oper, attr_name, status, [&](const AttrValue& attr) { store_some(attr.as_ints(), values, max_values); });
}

void TF_OperationGetAttrFloat(TF_Operation* oper, const char* attr_name, float* value, TF_Status* status) {
  read_attr<Code::kNotFound>(oper, attr_name, status, [&](const AttrValue& attr) { store(value, attr.as_float()); });
}

void TF_OperationGetAttrFloatList(TF_Operation* oper, const char* attr_name, float* values, int max_values,
                                  TF_Status* status) {
  read_attr(oper, attr_name, status, [&](const AttrValue& attr) { store_some(attr.as_floats(), values, max_values); });
}

void TF_OperationGetAttrBool(TF_Operation* oper, const char* attr_name, unsigned char* value, TF_Status* status) {
  read_attr<Code::kNotFound>(oper, attr_name, status,
                             [&](const AttrValue& attr) { store<unsigned char>(value, attr.as_bool()); });
}

void TF_OperationGetAttrBoolList(TF_Operation* oper, const char* attr_name, unsigned char* values, int max_values,
                                 TF_Status* status) {
  read_attr(oper, attr_name, status, [&](const AttrValue& attr) { store_some(attr.as_bools(), values, max_values); });
}

void TF_OperationGetAttrType(TF_Operation* oper, const char* attr_name, TF_DataType* value, TF_Status* status) {
  read_attr<Code::kNotFound>(oper, attr_name, status,
                             [&](const AttrValue& attr) { store(value, static_cast<TF_DataType>(attr.as_type())); });
}

void TF_OperationGetAttrTypeList(TF_Operation* oper, const char* attr_name, TF_DataType* values, int max_values,
                                 TF_Status* status) {
  read_attr(oper, attr_name, status, [&](const AttrValue& attr) { store_some(attr.as_types(), values, max_values); });
}

void TF_OperationGetAttrShape(TF_Operation* oper, const char* attr_name, int64_t* value, int num_dims,
                              TF_Status* status) {
  read_attr<Code::kNotFound>(oper, attr_name, status, [&](const AttrValue& attr) {
    store_some(attr.as_shape().dims(), value, std::max(num_dims, 0));
  });
}

void TF_OperationGetAttrShapeList(TF_Operation* oper, const char* attr_name, int64_t** dims, int* num_dims,
                                  int num_shapes, int64_t* storage, int storage_size, TF_Status* status) {
  read_attr<Code::kNotFound>(oper, attr_name, status, [&](const AttrValue& attr) {
    const auto shapes = leading(attr.as_shapes(), dims, num_shapes);
    check_array(num_dims, num_shapes, "the array for the ranks");
    auto room = array_of(storage, storage_size, "the storage");
    for (size_t i = 0; i < shapes.size(); ++i) {
      const Dims& sizes = shapes[i].dims();
      require(static_cast<size_t>(sizes.size()) <= room.size(), storage_size, " entries cannot hold the shapes of '",
              attr_name, "'");
      dims[i] = room.data();
      num_dims[i] = shapes[i].rank();
      std::copy(sizes.begin(), sizes.end(), room.begin());
      room = room.subspan(sizes.size());
    }
  });
}

void TF_OperationGetAttrTensorShapeProto(TF_Operation* oper, const char* attr_name, TF_Buffer* value,
                                         TF_Status* status) {
  read_attr(oper, attr_name, status,
            [&](const AttrValue& attr) { fill_buffer(value, serialize_shape(attr.as_shape())); });
}

void TF_OperationGetAttrTensorShapeProtoList(TF_Operation* oper, const char* attr_name, TF_Buffer** values,
                                             int max_values, TF_Status* status) {
  read_attr(oper, attr_name, status, [&](const AttrValue& attr) {
    std::vector<OwnedBuffer> buffers;
    for (const PartialShape& shape : leading(attr.as_shapes(), values, max_values)) {
      buffers.push_back(new_buffer(serialize_shape(shape)));
    }
    for (size_t i = 0; i < buffers.size(); ++i) values[i] = buffers[i].release();
  });
}

void TF_OperationGetAttrTensor(TF_Operation* oper, const char* attr_name, TF_Tensor** value, TF_Status* status) {
  if (value) *value = nullptr;
  read_attr<Code::kNotFound>(oper, attr_name, status, [&](const AttrValue& attr) {
    write_new_tensors({attr.as_tensor()}, array_of(value, 1, "the place for the tensor"));
  });
}

void TF_OperationGetAttrTensorList(TF_Operation* oper, const char* attr_name, TF_Tensor** values, int max_values,
                                   TF_Status* status) {
  read_attr<Code::kNotFound>(oper, attr_name, status, [&](const AttrValue& attr) {
    const auto tensors = leading(attr.as_tensors(), values, max_values);
    write_new_tensors({tensors.begin(), tensors.end()}, {values, tensors.size()});
  });
}

void TF_OperationGetAttrValueProto(TF_Operation* oper, const char* attr_name, TF_Buffer* output_attr_value,
                                   TF_Status* status) {
  read_attr(oper, attr_name, status,
            [&](const AttrValue& attr) { fill_buffer(output_attr_value, serialize_attr_value(attr)); });
}
