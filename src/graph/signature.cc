#include "graph/signature.h"

#include "base/error.h"

namespace runnel {
namespace {

using Kind = AttrValue::Kind;

// Far above real use, and low enough that a hostile length attribute costs little.
constexpr int64_t kMaxListLength = int64_t{1} << 20;

template <class Item>
void check_allowed(const AttrDef& attr, const Item& item, const std::vector<Item>& allowed) {
  for (const Item& candidate : allowed) {
    if (candidate == item) return;
  }
  fail(Code::kInvalidArgument, "attribute '", attr.name, "' is ", item, ", but must be one of ", join(allowed));
}

void check_shape(const AttrDef& attr, const PartialShape& shape) {
  require(shape.rank() <= kMaxRank, "attribute '", attr.name, "' has a rank above the limit of ", kMaxRank);
  for (const int64_t size : shape.dims()) require(size >= kUnknownDim, "attribute '", attr.name, "' has size ", size);
}

void check_attr(const AttrDef& attr, const AttrValue& value) {
  if (value.kind() == Kind::kPlaceholder) return;
  const bool is_empty_list = value.is_list() && value.list_size() == 0;
  if (is_empty_list ? !attr.type.starts_with("list") : value.type_name() != attr.type) {
    fail(Code::kInvalidArgument, "attribute '", attr.name, "' must have type ", attr.type, ", but has ",
         value.type_name());
  }
  if (attr.minimum && (value.is_list() || value.kind() == Kind::kInt)) {
    const int64_t amount = value.is_list() ? static_cast<int64_t>(value.list_size()) : value.as_int();
    require(amount >= *attr.minimum, value.is_list() ? "the length of " : "", "attribute '", attr.name, "' is ", amount,
            ", but must be at least ", *attr.minimum);
  }
  if (value.kind() == Kind::kShape) {
    for (const PartialShape& shape : value.is_list() ? std::span(value.as_shapes()) : std::span(&value.as_shape(), 1)) {
      check_shape(attr, shape);
    }
  }
  if (!attr.allowed_values) return;
  if (value.kind() == Kind::kType) {
    const std::vector<DType>& allowed = attr.allowed_values->as_types();
    if (!value.is_list()) return check_allowed(attr, value.as_type(), allowed);
    for (const DType item : value.as_types()) check_allowed(attr, item, allowed);
  } else if (value.kind() == Kind::kString) {
    const std::vector<std::string>& allowed = attr.allowed_values->as_strings();
    if (!value.is_list()) return check_allowed(attr, value.as_string(), allowed);
    for (const std::string& item : value.as_strings()) check_allowed(attr, item, allowed);
  }
}

const std::string& length_attr(const ArgDef& argument) {
  return argument.number_attr.empty() ? argument.type_list_attr : argument.number_attr;
}

}  // namespace

const AttrDef* OpDef::find_attr(std::string_view attr) const {
  for (const AttrDef& candidate : attrs) {
    if (candidate.name == attr) return &candidate;
  }
  return nullptr;
}

void complete_attrs(const OpDef& def, Attrs& attrs) {
  for (const AttrDef& attr : def.attrs) {
    const AttrValue* value = attrs.find(attr.name);
    if (value && (value->kind() != Kind::kNone || value->is_list())) {
      check_attr(attr, *value);
    } else if (value && attr.type.starts_with("list")) {  // old writers left an empty list's value unset
      check_attr(attr, attrs.set(attr.name, AttrValue::empty_list()).at(attr.name));
    } else {
      require(attr.default_value.has_value(), "attribute '", attr.name, "' (", attr.type, ") is missing");
      attrs.set(attr.name, *attr.default_value);
    }
  }
}

void infer_attrs(const ArgDef& argument, std::span<const DType> dtypes, Attrs& attrs) {
  const auto suggest = [&](const std::string& name, AttrValue value) {
    if (!name.empty() && !attrs.has(name)) attrs.set(name, std::move(value));
  };
  suggest(argument.number_attr, static_cast<int64_t>(dtypes.size()));
  if (!dtypes.empty() && dtypes[0] != DType::kInvalid) suggest(argument.type_attr, dtypes[0]);
  if (!argument.type_list_attr.empty()) {
    suggest(argument.type_list_attr, std::vector<DType>(dtypes.begin(), dtypes.end()));
  }
}

void infer_attrs(const OpDef& def, std::span<const DType> dtypes, Attrs& attrs) {
  const auto is_open = [&](const ArgDef& argument) { return argument.is_list() && !attrs.has(length_attr(argument)); };
  int64_t unclaimed = std::ssize(dtypes);
  int open_lists = 0;
  for (const ArgDef& argument : def.inputs) {
    if (is_open(argument)) {
      ++open_lists;
    } else {
      unclaimed -= argument_length(argument, attrs);
    }
  }
  require(open_lists == 0 ? unclaimed == 0 : unclaimed >= 0 && unclaimed % open_lists == 0, def.name, " cannot take ",
          dtypes.size(), " inputs");
  for (const ArgDef& argument : def.inputs) {
    const size_t length = is_open(argument) ? unclaimed / open_lists : argument_length(argument, attrs);
    require(length <= dtypes.size(), def.name, " has too few inputs for '", argument.name, "'");
    infer_attrs(argument, dtypes.first(length), attrs);
    dtypes = dtypes.subspan(length);
  }
}

int argument_length(const ArgDef& argument, const Attrs& attrs) {
  if (!argument.is_list()) return 1;
  const int64_t length = argument.number_attr.empty() ? std::ssize(attrs.get_types(argument.type_list_attr))
                                                      : attrs.get_int(argument.number_attr);
  require(length >= 0 && length <= kMaxListLength, "list '", argument.name, "' cannot have ", length,
          " tensors; the limit is ", kMaxListLength);
  return static_cast<int>(length);
}

std::vector<ArgType> argument_types(std::span<const ArgDef> arguments, const Attrs& attrs) {
  std::vector<ArgType> types;
  types.reserve(arguments.size());
  const auto add = [&](const ArgDef& argument, DType declared) {
    const bool marked_ref = static_cast<int>(declared) > kRefDTypeOffset;
    const auto dtype = static_cast<DType>(static_cast<int>(declared) - (marked_ref ? kRefDTypeOffset : 0));
    require(is_valid(dtype), "'", argument.name, "' has ", declared);
    types.push_back({dtype, argument.is_ref || marked_ref});
  };
  for (const ArgDef& argument : arguments) {
    require(std::ssize(types) <= 4 * kMaxListLength, "its lists together have more tensors than the limit of ",
            4 * kMaxListLength);
    if (!argument.type_list_attr.empty()) {
      for (const DType dtype : attrs.get_types(argument.type_list_attr)) add(argument, dtype);
      continue;
    }
    for (int remaining = argument_length(argument, attrs); remaining > 0; --remaining) {
      add(argument, argument.type_attr.empty() ? argument.type : attrs.get_type(argument.type_attr));
    }
  }
  return types;
}

}  // namespace runnel
