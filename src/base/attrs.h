// A node's attributes.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/dtype.h"
#include "base/shape.h"

namespace runnel {

class Tensor;
struct FunctionRef;

// Immutable and cheap to copy. A reader of the wrong kind fails with INVALID_ARGUMENT.
class AttrValue {
 public:
  enum class Kind : uint8_t { kNone, kString, kInt, kFloat, kBool, kType, kShape, kTensor, kFunction, kPlaceholder };

  AttrValue();
  AttrValue(bool value);
  AttrValue(int value);
  AttrValue(int64_t value);
  AttrValue(float value);
  AttrValue(DType value);
  AttrValue(const char* value);
  AttrValue(std::string_view value);
  AttrValue(std::string value);
  AttrValue(PartialShape value);
  AttrValue(Tensor value);
  AttrValue(FunctionRef value);
  AttrValue(Dims values);  // list(int); wrap it in PartialShape for a shape
  AttrValue(std::vector<bool> values);
  AttrValue(std::vector<float> values);
  AttrValue(std::vector<DType> values);
  AttrValue(std::vector<std::string> values);
  AttrValue(std::vector<PartialShape> values);
  AttrValue(std::vector<Tensor> values);
  AttrValue(std::vector<FunctionRef> values);
  // Files don't record what an empty list would hold, so this one reads as a list of any kind.
  static AttrValue empty_list();
  // Stands for an attribute of the enclosing function.
  static AttrValue placeholder(std::string name);

  AttrValue(const AttrValue& other);
  AttrValue(AttrValue&& other) noexcept;
  AttrValue& operator=(const AttrValue& other);
  AttrValue& operator=(AttrValue&& other) noexcept;
  ~AttrValue();

  Kind kind() const { return kind_; }  // of the items, for a list
  bool is_list() const { return is_list_; }
  size_t list_size() const;
  std::string type_name() const;  // as in op schemas: "int", "list(type)"

  bool as_bool() const;
  int64_t as_int() const;
  float as_float() const;
  DType as_type() const;
  const std::string& as_string() const;
  const PartialShape& as_shape() const;
  const Tensor& as_tensor() const;
  const FunctionRef& as_function() const;
  const std::string& as_placeholder() const;
  const Dims& as_ints() const;
  const std::vector<bool>& as_bools() const;
  const std::vector<float>& as_floats() const;
  const std::vector<DType>& as_types() const;
  const std::vector<std::string>& as_strings() const;
  const std::vector<PartialShape>& as_shapes() const;
  const std::vector<Tensor>& as_tensors() const;
  const std::vector<FunctionRef>& as_functions() const;

  friend bool operator==(const AttrValue& a, const AttrValue& b);

 private:
  template <class T>
  AttrValue(Kind kind, bool is_list, T payload);
  template <class T>
  const T& payload(Kind kind, bool is_list) const;
  void expect(Kind kind, bool is_list) const;

  Kind kind_ = Kind::kNone;
  bool is_list_ = false;
  int64_t scalar_ = 0;
  std::shared_ptr<const void> payload_;
};

// A map sorted by name. The getters fail, naming the attribute, if it is absent or of another kind.
class Attrs {
 public:
  using Entry = std::pair<std::string, AttrValue>;

  Attrs();
  Attrs(std::initializer_list<std::pair<std::string_view, AttrValue>> entries);
  Attrs(const Attrs& other);
  Attrs(Attrs&& other) noexcept;
  Attrs& operator=(const Attrs& other);
  Attrs& operator=(Attrs&& other) noexcept;
  ~Attrs();

  const Entry* begin() const { return entries_.data(); }
  const Entry* end() const { return entries_.data() + entries_.size(); }
  size_t size() const { return entries_.size(); }

  bool has(std::string_view name) const { return find(name) != nullptr; }
  const AttrValue* find(std::string_view name) const;
  const AttrValue& at(std::string_view name) const;
  Attrs& set(std::string_view name, AttrValue value);
  void erase(std::string_view name);
  // Those of `names` that are present.
  Attrs subset(std::initializer_list<std::string_view> names) const;

  bool get_bool(std::string_view name) const;
  int64_t get_int(std::string_view name) const;
  float get_float(std::string_view name) const;
  DType get_type(std::string_view name) const;
  const std::string& get_string(std::string_view name) const;
  const PartialShape& get_shape(std::string_view name) const;
  const Tensor& get_tensor(std::string_view name) const;
  const FunctionRef& get_function(std::string_view name) const;
  const Dims& get_ints(std::string_view name) const;
  const std::vector<float>& get_floats(std::string_view name) const;
  const std::vector<DType>& get_types(std::string_view name) const;
  const std::vector<std::string>& get_strings(std::string_view name) const;
  const std::vector<PartialShape>& get_shapes(std::string_view name) const;
  const std::vector<FunctionRef>& get_functions(std::string_view name) const;

  // For code that serves several versions of an op, only some of which have the attribute.
  bool get_bool_or(std::string_view name, bool fallback) const;
  int64_t get_int_or(std::string_view name, int64_t fallback) const;
  std::string_view get_string_or(std::string_view name, std::string_view fallback) const;

  friend bool operator==(const Attrs& a, const Attrs& b);

 private:
  std::vector<Entry> entries_;
};

struct FunctionRef {
  std::string name;
  Attrs attrs;

  friend bool operator==(const FunctionRef& a, const FunctionRef& b) = default;
};

void append_text(std::string& out, const AttrValue& value);
void append_text(std::string& out, const Attrs& attrs);

}  // namespace runnel
