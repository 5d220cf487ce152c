#pragma once

#include <optional>
#include <string>

#include "runnel/runnel.hpp"

namespace runnel::cli {

// What a model says about a value.
struct TensorSpec {
  std::string name;
  TF_DataType dtype;
  std::optional<Shape> shape;  // none if the rank is unknown; -1 for an open size

  bool admits(const Shape& sizes) const;
  std::string type_text() const;    // "float32 [?,28,28]"
  std::string description() const;  // "image: float32 [?,28,28]"
};

}  // namespace runnel::cli
