#include "base/attrs.h"

#include "base/error.h"

namespace runnel {
namespace {

template <class Result>
Result read(const Attrs& attrs, std::string_view name, Result (AttrValue::*reader)() const) {
  const AttrValue& value = attrs.at(name);
  try {
    return (value.*reader)();
  } catch (const Error&) {
    rethrow_with_context(cat("attribute '", name, "'"));
  }
}

}  // namespace

Attrs::Attrs() = default;
Attrs::Attrs(const Attrs& other) = default;
Attrs::Attrs(Attrs&& other) noexcept = default;
Attrs& Attrs::operator=(const Attrs& other) = default;
Attrs& Attrs::operator=(Attrs&& other) noexcept = default;
Attrs::~Attrs() = default;

Attrs::Attrs(std::initializer_list<std::pair<std::string_view, AttrValue>> entries) {
  for (const auto& [name, value] : entries) set(name, value);
}

const AttrValue* Attrs::find(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.first == name) return &entry.second;
  }
  return nullptr;
}

const AttrValue& Attrs::at(std::string_view name) const {
  const AttrValue* value = find(name);
  if (!value) fail(Code::kInvalidArgument, "attribute '", name, "' is missing");
  return *value;
}

Attrs& Attrs::set(std::string_view name, AttrValue value) {
  auto after = entries_.end();
  while (after != entries_.begin() && (after - 1)->first > name) --after;
  if (after != entries_.begin() && (after - 1)->first == name) {
    (after - 1)->second = std::move(value);
  } else {
    entries_.emplace(after, name, std::move(value));
  }
  return *this;
}

void Attrs::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

Attrs Attrs::subset(std::initializer_list<std::string_view> names) const {
  Attrs chosen;
  for (const std::string_view name : names) {
    if (const AttrValue* value = find(name)) chosen.set(name, *value);
  }
  return chosen;
}

#define RUNNEL_GETTER(suffix, Result) \
  Result Attrs::get_##suffix(std::string_view name) const { return read(*this, name, &AttrValue::as_##suffix); }
RUNNEL_GETTER(bool, bool)
RUNNEL_GETTER(int, int64_t)
RUNNEL_GETTER(float, float)
RUNNEL_GETTER(type, DType)
RUNNEL_GETTER(string, const std::string&)
RUNNEL_GETTER(shape, const PartialShape&)
RUNNEL_GETTER(tensor, const Tensor&)
RUNNEL_GETTER(function, const FunctionRef&)
RUNNEL_GETTER(ints, const Dims&)
RUNNEL_GETTER(floats, const std::vector<float>&)
RUNNEL_GETTER(types, const std::vector<DType>&)
RUNNEL_GETTER(strings, const std::vector<std::string>&)
RUNNEL_GETTER(shapes, const std::vector<PartialShape>&)
RUNNEL_GETTER(functions, const std::vector<FunctionRef>&)
#undef RUNNEL_GETTER

bool Attrs::get_bool_or(std::string_view name, bool fallback) const { return has(name) ? get_bool(name) : fallback; }

int64_t Attrs::get_int_or(std::string_view name, int64_t fallback) const {
  return has(name) ? get_int(name) : fallback;
}

std::string_view Attrs::get_string_or(std::string_view name, std::string_view fallback) const {
  return has(name) ? std::string_view(get_string(name)) : fallback;
}

bool operator==(const Attrs& a, const Attrs& b) { return a.entries_ == b.entries_; }

void append_text(std::string& out, const Attrs& attrs) {
  out += '{';
  for (const Attrs::Entry& entry : attrs)
    out += cat(&entry == attrs.begin() ? "" : ", ", entry.first, '=', entry.second);
  out += '}';
}

}  // namespace runnel
