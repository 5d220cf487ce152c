#include "cli/data/element_type.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

namespace runnel::cli {
namespace {

// Where two rows have one kind and size, a file means the first.
constexpr ElementType kTypes[] = {
    {TF_BOOL, "bool", 'b'},           {TF_INT8, "int8", 'i'},
    {TF_INT16, "int16", 'i'},         {TF_INT32, "int32", 'i'},
    {TF_INT64, "int64", 'i'},         {TF_UINT8, "uint8", 'u'},
    {TF_UINT16, "uint16", 'u'},       {TF_UINT32, "uint32", 'u'},
    {TF_UINT64, "uint64", 'u'},       {TF_HALF, "float16", 'f'},
    {TF_FLOAT, "float32", 'f'},       {TF_DOUBLE, "float64", 'f'},
    {TF_COMPLEX64, "complex64", 'c'}, {TF_COMPLEX128, "complex128", 'c'},
    {TF_STRING, "string", 'S'},       {TF_BFLOAT16, "bfloat16", 'f'},
    {TF_QINT8, "qint8", 'i'},         {TF_QINT16, "qint16", 'i'},
    {TF_QINT32, "qint32", 'i'},       {TF_QUINT8, "quint8", 'u'},
    {TF_QUINT16, "quint16", 'u'},
};

// Calls `use` with the number in the widest integer type of its kind, or as a float or a double.
template <class Use>
auto with_number(const ElementType& type, const std::byte* bytes, const Use& use) {
  const size_t size = type.number_size();
  uint64_t bits = 0;
  std::memcpy(&bits, bytes, size);
  if (type.kind == 'u' || type.kind == 'b') return use(bits);
  if (type.kind == 'i') return use(static_cast<int64_t>(bits << (64 - 8 * size)) >> (64 - 8 * size));
  if (size == 2) return use(widen(static_cast<uint16_t>(bits), type.dtype));
  return size == 4 ? use(std::bit_cast<float>(static_cast<uint32_t>(bits))) : use(std::bit_cast<double>(bits));
}

}  // namespace

const ElementType* find_element_type(TF_DataType dtype) {
  for (const ElementType& type : kTypes) {
    if (type.dtype == dtype) return &type;
  }
  return nullptr;
}

const ElementType* find_element_type(char kind, size_t size) {
  for (const ElementType& type : kTypes) {
    if (type.kind == kind && type.size() == size) return &type;
  }
  return nullptr;
}

std::string type_name(TF_DataType dtype) {
  if (const ElementType* type = find_element_type(dtype)) return type->name;
  if (dtype == 0) return "unknown";
  if (dtype == TF_RESOURCE) return "resource";
  return dtype == TF_VARIANT ? "variant" : "type " + std::to_string(dtype);
}

std::string shape_text(const Shape& shape) {
  std::string text = "[";
  for (const int64_t size : shape)
    text.append(text.size() > 1 ? "," : "").append(size < 0 ? "?" : std::to_string(size));
  return text + "]";
}

float widen(uint16_t bits, TF_DataType dtype) {
  if (dtype == TF_BFLOAT16) return std::bit_cast<float>(uint32_t{bits} << 16);
  const int exponent = bits >> 10 & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 ? -magnitude : magnitude;
}

uint16_t narrow(double value, TF_DataType dtype) {
  const int fraction_bits = dtype == TF_BFLOAT16 ? 7 : 10;
  const int bias = dtype == TF_BFLOAT16 ? 127 : 15;
  const int infinity = (2 * bias + 1) << fraction_bits;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return infinity | 1 << (fraction_bits - 1);
  if (std::isinf(value)) return sign | infinity;
  // The significand's leading bit, and any carry out of it, add to the exponent's field.
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  const auto significand = static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
  return sign | std::min(((exponent + bias - 1) << fraction_bits) + significand, infinity);
}

double number_at(const ElementType& type, const std::byte* bytes) {
  return with_number(type, bytes, [](auto number) { return static_cast<double>(number); });
}

std::string number_text(const ElementType& type, const std::byte* bytes) {
  if (type.kind == 'b') return *bytes != std::byte{0} ? "true" : "false";
  return with_number(type, bytes, [](auto number) {
    char text[32];
    return std::string(text, std::to_chars(text, text + sizeof text, number).ptr);
  });
}

}  // namespace runnel::cli
