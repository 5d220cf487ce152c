// Einsum equations, and the sizes that they give to their labels. Misfits fail with INVALID_ARGUMENT.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"

namespace runnel {

// One character per axis, except that kEllipsis stands for any number of axes.
struct EinsumEquation {
  static constexpr char kEllipsis = '.';

  EinsumEquation(std::string_view equation, int input_count);

  // Subscripts as an equation spells them.
  static std::string spell(std::string_view subscripts);

  std::vector<std::string> inputs;
  std::string output;
};

// An equation applied to shapes. Labels are numbered from 0 in order of appearance, after the ellipsis's axes.
struct EinsumShape {
  EinsumShape(const EinsumEquation& equation, std::span<const Dims> shapes);

  Dims shape_of(const Dims& labels) const;

  Dims sizes;      // of each label, after broadcasting; kUnknownDim where no input tells
  Dims inputs[2];  // the label of each axis
  Dims output;
};

}  // namespace runnel
