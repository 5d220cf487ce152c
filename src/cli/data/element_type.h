// The element types that the command can read, make and print.
#pragma once

#include <string>

#include "runnel/runnel.hpp"

namespace runnel::cli {

struct ElementType {
  TF_DataType dtype;
  const char* name;  // as NumPy calls it
  char kind;         // NumPy's letter: b, i, u, f, c or S

  size_t size() const { return TF_DataTypeSize(dtype); }
  // The bytes of one number, of which a complex element has two.
  size_t number_size() const { return kind == 'c' ? size() / 2 : size(); }
};

// Null for any other type.
const ElementType* find_element_type(TF_DataType dtype);
const ElementType* find_element_type(char kind, size_t size);
std::string type_name(TF_DataType dtype);

// "[1,?,3]".
std::string shape_text(const Shape& shape);

// The value of a float16 or bfloat16.
float widen(uint16_t bits, TF_DataType dtype);
// The nearest float16 or bfloat16, with ties to even.
uint16_t narrow(double value, TF_DataType dtype);

// One number of any type but string; half of an element if that is complex.
double number_at(const ElementType& type, const std::byte* bytes);
// The same, with the fewest digits that give it back.
std::string number_text(const ElementType& type, const std::byte* bytes);

}  // namespace runnel::cli
