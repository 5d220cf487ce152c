#include "tensor_text.h"

#include <charconv>

#include "element_type.h"

namespace runnel::cli {
namespace {

template <class T>
T load(const std::byte* bytes, size_t size = sizeof(T)) {
  T value{};
  std::memcpy(&value, bytes, size);
  return value;
}

template <class T>
std::string digits(T value) {
  char text[32];
  return {text, std::to_chars(text, text + sizeof text, value).ptr};
}

std::string number_text(const ElementType& type, const std::byte* bytes) {
  const size_t size = type.number_size();
  if (type.kind == 'b') return load<uint8_t>(bytes) ? "true" : "false";
  if (type.kind == 'u') return digits(load<uint64_t>(bytes, size));
  if (type.kind == 'i') {
    const size_t unused_bits = 64 - 8 * size;
    return digits(load<int64_t>(bytes, size) << unused_bits >> unused_bits);
  }
  if (size == 2) return digits(widen(load<uint16_t>(bytes), type.dtype));
  return size == 4 ? digits(load<float>(bytes)) : digits(load<double>(bytes));
}

// Calls `show` with each position below `count`, or with the first and last `edge` of them around one call of `skip`.
template <class Show, class Skip>
void abridged(size_t count, size_t edge, bool in_full, const Show& show, const Skip& skip) {
  for (size_t i = 0; i < count; ++i) {
    if (i == edge && count > 2 * edge && !in_full) {
      skip();
      i = count - edge;
    }
    show(i);
  }
}

// Anything but printable ASCII is escaped, because a model's bytes must not drive the terminal.
std::string quoted(std::string_view bytes, bool in_full) {
  std::string text = "\"";
  const auto show = [&](size_t i) {
    const auto c = static_cast<unsigned char>(bytes[i]);
    if (c == '"' || c == '\\') text += '\\';
    if (c >= ' ' && c <= '~') {
      text += bytes[i];
    } else {
      text += {'\\', 'x', "0123456789abcdef"[c >> 4], "0123456789abcdef"[c & 15]};
    }
  };
  abridged(bytes.size(), 40, in_full, show, [&] { text += "\"...\""; });
  return text + '"';
}

std::string element_text(const Tensor& tensor, const ElementType& type, size_t index, bool in_full) {
  if (type.kind == 'S') return quoted(tensor.string(index), in_full);
  const std::byte* bytes = &tensor.bytes()[index * type.size()];
  if (type.kind != 'c') return number_text(type, bytes);
  const std::string imaginary = number_text(type, bytes + type.number_size());
  return number_text(type, bytes) + (imaginary.starts_with('-') ? "" : "+") + imaginary + "j";
}

}  // namespace

std::string tensor_text(const Tensor& tensor, bool in_full) {
  const ElementType* type = find_element_type(tensor.dtype());
  if (!type || tensor.size() == 0) return "";
  const size_t columns = tensor.shape().empty() ? 1 : tensor.shape().back();
  std::string text;
  const auto show_row = [&](size_t row) {
    const auto show = [&](size_t column) {
      text.append(" ").append(element_text(tensor, *type, row * columns + column, in_full));
    };
    text += ' ';
    abridged(columns, 5, in_full, show, [&] { text += " ..."; });
    text += '\n';
  };
  abridged(tensor.size() / columns, 4, in_full, show_row, [&] { text += "  ...\n"; });
  return text;
}

}  // namespace runnel::cli
