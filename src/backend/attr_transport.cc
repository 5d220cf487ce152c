#include "backend/attr_transport.h"

namespace runnel {
namespace {

template <class Value, class Item, class Convert>
AttrValue unpack_items(const RnAttr& attr, Convert convert) {
  const auto* items = static_cast<const Item*>(attr.items);
  if (!attr.is_list) return AttrValue(Value(convert(items[0])));
  std::conditional_t<std::is_same_v<Value, int64_t>, Dims, std::vector<Value>> values;
  for (size_t i = 0; i < attr.count; ++i) values.push_back(convert(items[i]));
  return AttrValue(std::move(values));
}

AttrValue unpack(const RnAttr& attr) {
  const auto same = [](auto item) { return item; };
  switch (attr.kind) {
    case RN_ATTR_STRING:
      return unpack_items<std::string, RnString>(attr, [](RnString text) { return std::string(text.data, text.size); });
    case RN_ATTR_INT:
      return unpack_items<int64_t, int64_t>(attr, same);
    case RN_ATTR_FLOAT:
      return unpack_items<float, float>(attr, same);
    case RN_ATTR_BOOL:
      return unpack_items<bool, int64_t>(attr, [](int64_t item) { return item != 0; });
    case RN_ATTR_TYPE:
      return unpack_items<DType, int64_t>(attr, [](int64_t item) { return static_cast<DType>(item); });
    case RN_ATTR_SHAPE:
      return unpack_items<PartialShape, RnShape>(attr, [](RnShape shape) {
        return shape.rank < 0 ? PartialShape() : PartialShape(Dims(shape.dims, shape.dims + shape.rank));
      });
    default:
      return AttrValue::empty_list();
  }
}

}  // namespace

template <class Item, class Range, class Convert>
void PackedAttrs::add(const Attrs::Entry& entry, RnAttrKind kind, const Range& values, Convert convert) {
  auto items = std::make_shared<std::vector<Item>>();
  for (const auto& value : values) items->push_back(convert(value));
  attrs_.push_back({entry.first.c_str(), kind, entry.second.is_list() ? 1 : 0, items->size(), items->data()});
  items_.push_back(std::move(items));
}

PackedAttrs::PackedAttrs(const Attrs& attrs) {
  using Kind = AttrValue::Kind;
  const auto integer = [](auto value) { return static_cast<int64_t>(value); };
  const auto real = [](float value) { return value; };
  const auto text = [](const std::string& value) { return RnString{value.data(), value.size()}; };
  const auto shape = [](const PartialShape& value) { return RnShape{value.dims().data(), value.rank()}; };
  for (const Attrs::Entry& entry : attrs) {
    const AttrValue& value = entry.second;
    const bool list = value.is_list();
    if (list && value.list_size() == 0) {
      attrs_.push_back({entry.first.c_str(), RN_ATTR_NONE, 1, 0, nullptr});
    } else if (value.kind() == Kind::kString) {
      add<RnString>(entry, RN_ATTR_STRING, list ? std::span(value.as_strings()) : std::span(&value.as_string(), 1),
                    text);
    } else if (value.kind() == Kind::kInt) {
      add<int64_t>(entry, RN_ATTR_INT, list ? value.as_ints() : Dims{value.as_int()}, integer);
    } else if (value.kind() == Kind::kFloat) {
      add<float>(entry, RN_ATTR_FLOAT, list ? value.as_floats() : std::vector{value.as_float()}, real);
    } else if (value.kind() == Kind::kBool) {
      add<int64_t>(entry, RN_ATTR_BOOL, list ? value.as_bools() : std::vector{value.as_bool()}, integer);
    } else if (value.kind() == Kind::kType) {
      add<int64_t>(entry, RN_ATTR_TYPE, list ? value.as_types() : std::vector{value.as_type()}, integer);
    } else if (value.kind() == Kind::kShape) {
      add<RnShape>(entry, RN_ATTR_SHAPE, list ? std::span(value.as_shapes()) : std::span(&value.as_shape(), 1), shape);
    }
  }
}

Attrs unpack_attrs(std::span<const RnAttr> packed) {
  Attrs attrs;
  for (const RnAttr& attr : packed) attrs.set(attr.name, unpack(attr));
  return attrs;
}

}  // namespace runnel
