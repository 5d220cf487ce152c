// Numbers and tensors as text, and back.
#include <cstdio>
#include <cstdlib>

#include "base/number_text.h"
#include "kernels/cpu/text/each_string.h"

namespace runnel::cpu {
namespace {

using PrintedTypes = Join<NumericTypes, Types<bool, TString>>;

// Call it under a ScopedCLocale.
template <class... Values>
std::string printed(const char* format, Values... values) {
  std::string text(31, '\0');
  const int size = std::snprintf(text.data(), text.size() + 1, format, values...);
  require(size >= 0, "the width or the precision is too large");
  const bool fitted = static_cast<size_t>(size) <= text.size();
  text.resize(size);
  if (!fitted) std::snprintf(text.data(), text.size() + 1, format, values...);
  return text;
}

template <class T>
double to_double(T value) {
  return static_cast<std::conditional_t<kIsHalfWidth<T>, float, T>>(value);
}

template <class T>
class AsString {
 public:
  explicit AsString(const Attrs& attrs) : width_(attrs.get_int("width")) {
    const std::string& fill = attrs.get_string("fill");
    const int64_t precision = attrs.get_int("precision");
    const bool scientific = attrs.get_bool("scientific");
    const bool shortest = attrs.get_bool("shortest");
    require(fill.empty() || (fill.size() == 1 && std::string_view(" +-0#").find(fill) != std::string_view::npos),
            "fill must be one of ' ', '+', '-', '0' and '#', but is '", fill, "'");
    require(!(scientific && shortest), "scientific and shortest exclude each other");
    format_ = cat('%', fill, width_ > 0 ? cat(width_) : "", precision >= 0 ? cat('.', precision) : "");
    if constexpr (kIsFloating<T> || kIsComplex<T>) {
      format_ += shortest ? 'g' : scientific ? 'e' : 'f';
    } else if constexpr (!std::is_same_v<T, TString>) {
      require(precision < 0 && !scientific && !shortest, "precision, scientific and shortest do not apply to ",
              kDTypeOf<T>);
      format_ += std::is_signed_v<T> ? "lld" : "llu";
    }
    pads_right_ = fill == "-";
  }

  void operator()(KernelContext& context) const {
    const ScopedCLocale locale;
    const TensorView input = context.input(0);
    TString* output = context.allocate_output(0, input.shape()).data<TString>();
    for (const T& value : input.values<T>()) *output++ = text_of(value);
  }

 private:
  std::string text_of(const T& value) const {
    if constexpr (std::is_same_v<T, TString>) {
      std::string text(value.view());
      if (width_ > std::ssize(text)) text.insert(pads_right_ ? text.size() : 0, width_ - text.size(), ' ');
      return text;
    } else if constexpr (std::is_same_v<T, bool>) {
      return cat(value);
    } else if constexpr (kIsComplex<T>) {
      return cat('(', printed(format_.c_str(), to_double(value.re)), ',', printed(format_.c_str(), to_double(value.im)),
                 ')');
    } else if constexpr (kIsFloating<T>) {
      return printed(format_.c_str(), to_double(value));
    } else {
      return printed(format_.c_str(),
                     static_cast<std::conditional_t<std::is_signed_v<T>, long long, unsigned long long>>(value));
    }
  }

  int64_t width_;
  std::string format_;
  bool pads_right_ = false;
};

template <class T>
struct StringToNumber {
  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    T* output = context.allocate_output(0, input.shape()).data<T>();
    for (const TString& text : input.values<TString>()) parse_number(text.view(), kDTypeOf<T>, output++);
  }
};

// With few digits if those read back as the same number, and otherwise with enough.
std::string real_text(double value, bool is_double) {
  if (__builtin_isnan(value)) return __builtin_signbit(value) ? "-nan" : "nan";
  std::string text = printed("%.*g", is_double ? 15 : 6, value);
  const double read = is_double ? std::strtod(text.c_str(), nullptr) : std::strtof(text.c_str(), nullptr);
  return read == value ? text : printed("%.*g", is_double ? 17 : 9, value);
}

std::string quoted(std::string_view text) {
  constexpr std::string_view kEscaped = "\n\r\t\"'\\";
  constexpr std::string_view kLetters = "nrt\"'\\";
  std::string result = "\"";
  for (const char byte : text) {
    if (const size_t index = kEscaped.find(byte); index != std::string_view::npos) {
      result += {'\\', kLetters[index]};
    } else if (static_cast<uint8_t>(byte) < ' ' || byte == '\x7f') {
      result += printed("\\%03o", byte);
    } else {
      result += byte;
    }
  }
  return result + '"';
}

std::string element_text(const TensorView& tensor, int64_t index) {
  std::string text = "?";
  if (!PrintedTypes::kSet.contains(tensor.dtype())) return text;
  dispatch(PrintedTypes{}, tensor.dtype(), [&]<class T>() {
    const T& value = tensor.data<T>()[index];
    if constexpr (std::is_same_v<T, TString>) {
      text = quoted(value.view());
    } else if constexpr (kIsComplex<T>) {
      constexpr bool kIsDouble = std::is_same_v<T, Complex128>;
      text = cat('(', real_text(value.re, kIsDouble), ',', real_text(value.im, kIsDouble), ')');
    } else if constexpr (kIsFloating<T>) {
      text = real_text(to_double(value), std::is_same_v<T, double>);
    } else {
      text = cat(+value);
    }
  });
  return text;
}

class StringFormat {
 public:
  explicit StringFormat(const Attrs& attrs) : edge_items_(attrs.get_int("summarize")) {
    std::string_view rest = attrs.get_string("template");
    const std::string& placeholder = attrs.get_string("placeholder");
    require(!placeholder.empty(), "the placeholder must not be empty");
    for (size_t end = 0; (end = rest.find(placeholder)) != std::string_view::npos;) {
      literals_.emplace_back(rest.substr(0, end));
      rest.remove_prefix(end + placeholder.size());
    }
    literals_.emplace_back(rest);
  }

  void operator()(KernelContext& context) const {
    require(std::ssize(literals_) == context.input_count() + 1, "the template has ", literals_.size() - 1,
            " placeholders, but there are ", context.input_count(), " inputs");
    const ScopedCLocale locale;
    std::string text = literals_[0];
    for (int i = 0; i < context.input_count(); ++i) {
      if (context.input(i).size() == 0) {
        text += "[]";
      } else {
        append_part(text, context.input(i), 0, 0);
      }
      text += literals_[i + 1];
    }
    *context.allocate_output(0, {}).data<TString>() = text;
  }

 private:
  // In NumPy's layout, with only the first and last items along each axis. `index` counts parts of this depth.
  void append_part(std::string& text, const TensorView& tensor, int axis, int64_t index) const {
    if (axis == tensor.rank()) {
      text += element_text(tensor, index);
      return;
    }
    const int64_t size = tensor.dim(axis);
    const int inner_axes = tensor.rank() - 1 - axis;
    const std::string separator = inner_axes == 0 ? " " : std::string(inner_axes, '\n') + std::string(axis + 1, ' ');
    text += '[';
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) text += separator;
      if (i == edge_items_ && size - i > edge_items_) {
        text += "...";
        i = size - edge_items_ - 1;
      } else {
        append_part(text, tensor, axis + 1, index * size + i);
      }
    }
    text += ']';
  }

  int64_t edge_items_;  // negative for all
  std::vector<std::string> literals_;
};

}  // namespace

void register_string_format_kernels(KernelTable& table) {
  table.add<AsString, PrintedTypes>("AsString");
  table.add<StringToNumber, ParsedTypes>("StringToNumber").typed_by("out_type");
  table.add_untyped<StringFormat>("StringFormat");
}

}  // namespace runnel::cpu
