#include "cli/data/tensor_spec.h"

#include <algorithm>

#include "cli/data/element_type.h"
#include "cli/support/text.h"

namespace runnel::cli {

bool TensorSpec::admits(const Shape& sizes) const {
  return !shape || std::ranges::equal(*shape, sizes, [](int64_t own, int64_t size) { return own < 0 || own == size; });
}

std::string TensorSpec::type_text() const {
  return type_name(dtype) + " " + (shape ? shape_text(*shape) : "of any shape");
}

std::string TensorSpec::description() const { return printable(name) + ": " + type_text(); }

}  // namespace runnel::cli
