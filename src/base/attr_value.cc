#include "base/attrs.h"
#include "base/error.h"
#include "base/tensor.h"

namespace runnel {
namespace {

using Kind = AttrValue::Kind;

std::string name_of(Kind kind, bool is_list) {
  constexpr std::string_view kNames[] = {"none", "string", "int",    "float", "bool",
                                         "type", "shape",  "tensor", "func",  "placeholder"};
  const std::string_view name = kNames[static_cast<int>(kind)];
  return is_list ? cat("list(", name, ")") : std::string(name);
}

// Calls `visit` with the typed reader for `value`'s kind.
template <class Visit>
void with_reader(const AttrValue& value, Visit visit) {
  const auto choose = [&](auto one, auto list) { value.is_list() ? visit(list) : visit(one); };
  switch (value.kind()) {
    case Kind::kNone:
      return;
    case Kind::kString:
      return choose(&AttrValue::as_string, &AttrValue::as_strings);
    case Kind::kInt:
      return choose(&AttrValue::as_int, &AttrValue::as_ints);
    case Kind::kFloat:
      return choose(&AttrValue::as_float, &AttrValue::as_floats);
    case Kind::kBool:
      return choose(&AttrValue::as_bool, &AttrValue::as_bools);
    case Kind::kType:
      return choose(&AttrValue::as_type, &AttrValue::as_types);
    case Kind::kShape:
      return choose(&AttrValue::as_shape, &AttrValue::as_shapes);
    case Kind::kTensor:
      return choose(&AttrValue::as_tensor, &AttrValue::as_tensors);
    case Kind::kFunction:
      return choose(&AttrValue::as_function, &AttrValue::as_functions);
    case Kind::kPlaceholder:
      return visit(&AttrValue::as_placeholder);
  }
}

template <class T>
bool same(const T& a, const T& b) {
  return a == b;
}
bool same(float a, float b) { return bits_as<uint32_t>(a) == bits_as<uint32_t>(b); }
bool same(const Tensor& a, const Tensor& b) { return identical(a, b); }
template <class T>
bool same(const std::vector<T>& a, const std::vector<T>& b) {
  if (a.size() != b.size()) return false;
  for (size_t i = 0; i < a.size(); ++i) {
    if (!same(a[i], b[i])) return false;
  }
  return true;
}

template <class T>
std::string describe(const T& item) {
  return cat(item);
}
std::string describe(const std::string& item) { return cat('"', item, '"'); }
std::string describe(const Tensor& item) { return cat("tensor<", item.dtype(), item.shape(), '>'); }
std::string describe(const FunctionRef& item) { return cat(item.name, item.attrs); }
template <class T>
std::string describe(const std::vector<T>& items) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const T& item : items) texts.push_back(describe(item));
  return cat('[', join(texts), ']');
}

}  // namespace

template <class T>
AttrValue::AttrValue(Kind kind, bool is_list, T payload)
    : kind_(kind), is_list_(is_list), payload_(std::make_shared<T>(std::move(payload))) {}

AttrValue::AttrValue() = default;
AttrValue::AttrValue(bool value) : kind_(Kind::kBool), scalar_(value ? 1 : 0) {}
AttrValue::AttrValue(int value) : kind_(Kind::kInt), scalar_(value) {}
AttrValue::AttrValue(int64_t value) : kind_(Kind::kInt), scalar_(value) {}
AttrValue::AttrValue(float value) : kind_(Kind::kFloat), scalar_(bits_as<int32_t>(value)) {}
AttrValue::AttrValue(DType value) : kind_(Kind::kType), scalar_(static_cast<int64_t>(value)) {}
AttrValue::AttrValue(const char* value) : AttrValue(std::string(value)) {}
AttrValue::AttrValue(std::string_view value) : AttrValue(std::string(value)) {}
AttrValue::AttrValue(std::string value) : AttrValue(Kind::kString, false, std::move(value)) {}
AttrValue::AttrValue(PartialShape value) : AttrValue(Kind::kShape, false, std::move(value)) {}
AttrValue::AttrValue(Tensor value) : AttrValue(Kind::kTensor, false, std::move(value)) {}
AttrValue::AttrValue(FunctionRef value) : AttrValue(Kind::kFunction, false, std::move(value)) {}
AttrValue::AttrValue(Dims values) : AttrValue(Kind::kInt, true, std::move(values)) {}
AttrValue::AttrValue(std::vector<bool> values) : AttrValue(Kind::kBool, true, std::move(values)) {}
AttrValue::AttrValue(std::vector<float> values) : AttrValue(Kind::kFloat, true, std::move(values)) {}
AttrValue::AttrValue(std::vector<DType> values) : AttrValue(Kind::kType, true, std::move(values)) {}
AttrValue::AttrValue(std::vector<std::string> values) : AttrValue(Kind::kString, true, std::move(values)) {}
AttrValue::AttrValue(std::vector<PartialShape> values) : AttrValue(Kind::kShape, true, std::move(values)) {}
AttrValue::AttrValue(std::vector<Tensor> values) : AttrValue(Kind::kTensor, true, std::move(values)) {}
AttrValue::AttrValue(std::vector<FunctionRef> values) : AttrValue(Kind::kFunction, true, std::move(values)) {}

AttrValue AttrValue::empty_list() {
  AttrValue value;
  value.is_list_ = true;
  return value;
}

AttrValue AttrValue::placeholder(std::string name) { return {Kind::kPlaceholder, false, std::move(name)}; }

AttrValue::AttrValue(const AttrValue& other) = default;
AttrValue::AttrValue(AttrValue&& other) noexcept = default;
AttrValue& AttrValue::operator=(const AttrValue& other) = default;
AttrValue& AttrValue::operator=(AttrValue&& other) noexcept = default;
AttrValue::~AttrValue() = default;

std::string AttrValue::type_name() const { return name_of(kind_, is_list_); }

size_t AttrValue::list_size() const {
  size_t size = 0;
  with_reader(*this, [&](auto reader) {
    if constexpr (requires { (this->*reader)().empty(); }) size = is_list_ ? (this->*reader)().size() : 0;
  });
  return size;
}

void AttrValue::expect(Kind kind, bool is_list) const {
  if (kind_ != kind || is_list_ != is_list) {
    fail(Code::kInvalidArgument, "expected a value of type ", name_of(kind, is_list), ", but got ", type_name());
  }
}

template <class T>
const T& AttrValue::payload(Kind kind, bool is_list) const {
  if (is_list && is_list_ && kind_ != kind && list_size() == 0) {
    static const T empty;
    return empty;
  }
  expect(kind, is_list);
  return *static_cast<const T*>(payload_.get());
}

bool AttrValue::as_bool() const {
  expect(Kind::kBool, false);
  return scalar_ != 0;
}

int64_t AttrValue::as_int() const {
  expect(Kind::kInt, false);
  return scalar_;
}

float AttrValue::as_float() const {
  expect(Kind::kFloat, false);
  return bits_as<float>(static_cast<int32_t>(scalar_));
}

DType AttrValue::as_type() const {
  expect(Kind::kType, false);
  return static_cast<DType>(scalar_);
}

#define RUNNEL_READER(name, Type, kind, is_list) \
  const Type& AttrValue::name() const { return payload<Type>(Kind::kind, is_list); }
RUNNEL_READER(as_string, std::string, kString, false)
RUNNEL_READER(as_shape, PartialShape, kShape, false)
RUNNEL_READER(as_tensor, Tensor, kTensor, false)
RUNNEL_READER(as_function, FunctionRef, kFunction, false)
RUNNEL_READER(as_placeholder, std::string, kPlaceholder, false)
RUNNEL_READER(as_ints, Dims, kInt, true)
RUNNEL_READER(as_bools, std::vector<bool>, kBool, true)
RUNNEL_READER(as_floats, std::vector<float>, kFloat, true)
RUNNEL_READER(as_types, std::vector<DType>, kType, true)
RUNNEL_READER(as_strings, std::vector<std::string>, kString, true)
RUNNEL_READER(as_shapes, std::vector<PartialShape>, kShape, true)
RUNNEL_READER(as_tensors, std::vector<Tensor>, kTensor, true)
RUNNEL_READER(as_functions, std::vector<FunctionRef>, kFunction, true)
#undef RUNNEL_READER

bool operator==(const AttrValue& a, const AttrValue& b) {
  if (a.is_list() != b.is_list()) return false;
  if (a.is_list() && a.list_size() == 0) return b.list_size() == 0;
  if (a.kind() != b.kind()) return false;
  bool equal = true;
  with_reader(a, [&](auto reader) { equal = same((a.*reader)(), (b.*reader)()); });
  return equal;
}

void append_text(std::string& out, const AttrValue& value) {
  if (value.kind() == Kind::kNone) out += value.is_list() ? "[]" : "<none>";
  if (value.kind() == Kind::kPlaceholder) out += '$';
  with_reader(value, [&](auto reader) { out += describe((value.*reader)()); });
}

}  // namespace runnel
