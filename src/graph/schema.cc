// The parser of the schema notation described in op_registry.h.
#include <charconv>

#include "base/error.h"
#include "graph/signature.h"

namespace runnel {
namespace {

DTypeSet named_set(std::string_view name) {
  if (name == "floats") return FloatTypes::kSet;
  if (name == "complexes") return ComplexTypes::kSet;
  if (name == "ints") return IntegerTypes::kSet;
  if (name == "index") return IndexTypes::kSet;
  if (name == "quantized") return kQuantizedTypes;
  if (name == "real") return RealTypes::kSet;
  if (name == "numeric") return NumericTypes::kSet | kQuantizedTypes;
  return {};
}

class SchemaParser {
 public:
  SchemaParser(std::string_view name, std::string_view text) : rest_(text) { def_.name = name; }

  OpDef parse() {
    sequence("(", ")", [&] { def_.inputs.push_back(argument()); });
    expect("->");
    sequence("(", ")", [&] { def_.outputs.push_back(argument()); });
    if (at("[")) sequence("[", "]", [&] { def_.attrs.push_back(attribute()); });
    def_.is_stateful = accept("stateful");
    def_.is_commutative = accept("commutative");
    def_.is_aggregate = accept("aggregate");
    def_.allows_uninitialized_input = accept("allows_uninitialized_input");
    if (!rest_.empty()) reject("the end");
    for (ArgDef& input : def_.inputs) resolve_type(input);
    for (ArgDef& output : def_.outputs) resolve_type(output);
    return std::move(def_);
  }

 private:
  [[noreturn]] void reject(std::string_view wanted) const {
    fail(Code::kInternal, "the schema of ", def_.name, " should have ", wanted, " at '", rest_, "'");
  }

  bool at(std::string_view token) {
    while (rest_.starts_with(' ') || rest_.starts_with('\n')) rest_.remove_prefix(1);
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!at(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) reject(token);
  }

  std::string_view word() {
    at("");
    const std::string_view text = rest_.substr(0, rest_.find_first_of(" \n,:()[]{}*="));
    if (text.empty()) reject("a word");
    rest_.remove_prefix(text.size());
    return text;
  }

  template <class Item>
  void sequence(std::string_view open, std::string_view close, Item item) {
    expect(open);
    if (accept(close)) return;
    do {
      item();
    } while (accept(","));
    expect(close);
  }

  template <class T>
  T number() {
    const std::string_view text = word();
    T value = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) reject("a number");
    return value;
  }

  std::string quoted() {
    expect("'");
    std::string text;
    for (; !rest_.empty() && rest_[0] != '\''; rest_.remove_prefix(1)) {
      if (rest_.starts_with("\\n") || rest_.starts_with("\\t")) {
        rest_.remove_prefix(1);
        text += rest_[0] == 'n' ? '\n' : '\t';
      } else {
        text += rest_[0];
      }
    }
    expect("'");
    return text;
  }

  DType dtype(std::string_view name) const {
    const DType found = dtype_from_name(name);
    if (found == DType::kInvalid && name != "invalid") reject("a dtype before");
    return found;
  }

  Dims ints() {
    Dims values;
    sequence("[", "]", [&] { values.push_back(number<int64_t>()); });
    return values;
  }

  PartialShape shape() { return accept("?") ? PartialShape() : PartialShape(ints()); }

  template <class Read>
  AttrValue one_or_list(bool is_list, Read read) {
    if (!is_list) return read();
    std::vector<decltype(read())> items;
    sequence("[", "]", [&] { items.push_back(read()); });
    return items;
  }

  AttrValue value(std::string_view kind, bool is_list) {
    if (is_list && accept("[]")) return AttrValue::empty_list();
    if (kind == "int") return is_list ? AttrValue(ints()) : AttrValue(number<int64_t>());
    if (kind == "float") return one_or_list(is_list, [&] { return number<float>(); });
    if (kind == "bool") return one_or_list(is_list, [&] { return word() == "true"; });
    if (kind == "string") return one_or_list(is_list, [&] { return quoted(); });
    if (kind == "type") return one_or_list(is_list, [&] { return dtype(word()); });
    if (kind == "shape") return one_or_list(is_list, [&] { return shape(); });
    if (kind == "func") return one_or_list(is_list, [&] { return FunctionRef{quoted(), {}}; });
    reject("no default");
  }

  AttrValue allowed_values(std::string_view kind) {
    if (kind == "string") {
      std::vector<std::string> strings;
      sequence("{", "}", [&] { strings.push_back(quoted()); });
      return strings;
    }
    DTypeSet set;
    sequence("{", "}", [&] {
      const std::string_view name = word();
      set = set | (named_set(name).bits != 0 ? named_set(name) : dtype(name));
    });
    std::vector<DType> dtypes;
    for (int value = 1; value < kDTypeCount; ++value) {
      if (set.contains(static_cast<DType>(value))) dtypes.push_back(static_cast<DType>(value));
    }
    return dtypes;
  }

  AttrDef attribute() {
    AttrDef attr;
    attr.name = word();
    expect(":");
    const bool is_list = accept("list(");
    const std::string_view kind = word();
    if (is_list) expect(")");
    attr.type = is_list ? cat("list(", kind, ")") : std::string(kind);
    if (accept("in")) attr.allowed_values = allowed_values(kind);
    if (accept(">=")) attr.minimum = number<int64_t>();
    if (accept("=")) attr.default_value = value(kind, is_list);
    return attr;
  }

  // The type's name is parked in `type_attr` until the attributes are known.
  ArgDef argument() {
    ArgDef arg;
    arg.name = word();
    expect(":");
    arg.is_ref = accept("ref ");
    arg.type_attr = word();
    if (accept("*")) arg.number_attr = std::exchange(arg.type_attr, word());
    return arg;
  }

  void resolve_type(ArgDef& arg) const {
    const AttrDef* attr = def_.find_attr(arg.type_attr);
    if (!attr) {
      arg.type = dtype(std::exchange(arg.type_attr, {}));
    } else if (attr->type == "list(type)") {
      arg.type_list_attr = std::exchange(arg.type_attr, {});
    }
  }

  std::string_view rest_;
  OpDef def_;
};

}  // namespace

OpDef parse_schema(std::string_view name, std::string_view schema) { return SchemaParser(name, schema).parse(); }

}  // namespace runnel
