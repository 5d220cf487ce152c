// Measuring, cutting and recasing strings.
#include <algorithm>

#include "base/number_text.h"
#include "geometry/broadcast.h"
#include "kernels/cpu/text/each_string.h"
#include "kernels/cpu/text/unicode.h"

namespace runnel::cpu {
namespace {

// Counts in bytes or in UTF-8 characters, as the `unit` attribute says.
class Unit {
 public:
  explicit Unit(const Attrs& attrs) : is_byte_(attrs.get_string("unit") == "BYTE") {}

  int64_t length(std::string_view text) const {
    return is_byte_ ? std::ssize(text) : std::ranges::count_if(text, starts_character);
  }

  // The bytes in the first `count` units, or in all if there are fewer.
  size_t bytes_in(std::string_view text, int64_t count) const {
    if (is_byte_ || count == 0) return std::min<size_t>(count, text.size());
    for (size_t i = 0; i < text.size(); ++i) {
      if (starts_character(text[i]) && count-- == 0) return i;
    }
    return text.size();
  }

 private:
  bool is_byte_;
};

struct StringLength {
  explicit StringLength(const Attrs& attrs) : unit(attrs) {}

  void operator()(KernelContext& context) const {
    map_strings<int32_t>(context, [&](std::string_view text) { return static_cast<int32_t>(unit.length(text)); });
  }

  Unit unit;
};

class Substr {
 public:
  explicit Substr(const Attrs& attrs) : unit_(attrs) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const Dims range_shape = context.input(1).shape();
    require(range_shape == context.input(2).shape(), "pos and len must have one shape, but have ", range_shape, " and ",
            context.input(2).shape());
    const Dims positions = context.input(1).to_ints();
    const Dims lengths = context.input(2).to_ints();
    const Dims shape = broadcast_dims(input.shape(), range_shape);
    const Dims text_strides = broadcast_strides(input.shape(), shape);
    const Dims range_strides = broadcast_strides(range_shape, shape);
    const MutableTensorView output = context.allocate_output(0, shape);
    for (int64_t i = 0; i < output.size(); ++i) {
      const int64_t range = strided_offset(i, shape, range_strides);
      const std::string_view text = input.data<TString>()[strided_offset(i, shape, text_strides)].view();
      output.data<TString>()[i] = cut(text, positions[range], lengths[range]);
    }
  }

 private:
  // A negative position counts from the end, and a negative length takes all the rest.
  std::string_view cut(std::string_view text, int64_t position, int64_t length) const {
    const int64_t size = unit_.length(text);
    require(position >= -size && position <= size, "the position ", position, " is outside a string of length ", size);
    text.remove_prefix(unit_.bytes_in(text, position < 0 ? position + size : position));
    return length < 0 ? text : text.substr(0, unit_.bytes_in(text, length));
  }

  Unit unit_;
};

struct StringStrip {
  void operator()(KernelContext& context) const { map_strings<TString>(context, strip_whitespace); }
};

class ChangeCase {
 public:
  ChangeCase(const Attrs& attrs, LetterCase target)
      : target_(target), is_utf8_(attrs.get_string("encoding") == "utf-8") {
    require(is_utf8_ || attrs.get_string("encoding").empty(), "the encoding must be '' or 'utf-8', but is '",
            attrs.get_string("encoding"), "'");
  }

  void operator()(KernelContext& context) const {
    map_strings<TString>(context, [&](std::string_view text) {
      return is_utf8_ ? utf8_in_case(text, target_) : ascii_in_case(text, target_);
    });
  }

 private:
  LetterCase target_;
  bool is_utf8_;
};

}  // namespace

void register_character_kernels(KernelTable& table) {
  table.add_untyped<StringLength>("StringLength");
  table.add_untyped<Substr>("Substr").types(IndexTypes::kSet);
  table.add_untyped<StringStrip>("StringStrip");
  table.add_untyped<ChangeCase>("StringLower", LetterCase::kLower);
  table.add_untyped<ChangeCase>("StringUpper", LetterCase::kUpper);
}

}  // namespace runnel::cpu
