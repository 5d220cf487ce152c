#include "geometry/einsum.h"

#include "base/error.h"
#include "geometry/broadcast.h"

namespace runnel {
namespace {

constexpr auto kAbsent = std::string_view::npos;

std::string parse_subscripts(std::string_view text, std::string_view equation) {
  std::string subscripts;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ' ') continue;
    if (text[i] == EinsumEquation::kEllipsis) {
      require(text.substr(i, 3) == "..." && subscripts.find(text[i]) == kAbsent,
              "periods must form one ellipsis per operand, in einsum equation '", equation, "'");
      i += 2;
    }
    require(text[i] != ',' && text[i] != '>', "malformed einsum equation '", equation, "'");
    subscripts += text[i];
  }
  return subscripts;
}

// The number of axes that the ellipsis stands for.
int ellipsis_rank(const std::string& subscripts, const Dims& shape) {
  const bool has_ellipsis = subscripts.find(EinsumEquation::kEllipsis) != kAbsent;
  const int rank = shape.size() - static_cast<int>(subscripts.size()) + (has_ellipsis ? 1 : 0);
  if (has_ellipsis ? rank < 0 : rank != 0) {
    fail(Code::kInvalidArgument, "the subscripts '", EinsumEquation::spell(subscripts), "' do not fit shape ", shape);
  }
  return rank;
}

}  // namespace

EinsumEquation::EinsumEquation(std::string_view equation, int input_count) {
  const size_t arrow = equation.find("->");
  require(arrow != kAbsent, "the einsum equation '", equation, "' has no '->'");
  const std::string_view left = equation.substr(0, arrow);
  const size_t comma = left.find(',');
  inputs.push_back(parse_subscripts(left.substr(0, comma), equation));
  if (comma != kAbsent) inputs.push_back(parse_subscripts(left.substr(comma + 1), equation));
  require(static_cast<int>(inputs.size()) == input_count, "the einsum equation '", equation, "' takes ", inputs.size(),
          " inputs, but there are ", input_count);
  output = parse_subscripts(equation.substr(arrow + 2), equation);
  for (const char label : output) {
    require(label == kEllipsis || left.find(label) != kAbsent, "no input has the output's label '", label,
            "', in einsum equation '", equation, "'");
  }
}

std::string EinsumEquation::spell(std::string_view subscripts) {
  std::string text;
  for (const char label : subscripts) text.append(label == kEllipsis ? 3 : 1, label);
  return text;
}

EinsumShape::EinsumShape(const EinsumEquation& equation, std::span<const Dims> shapes) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    const int rank = ellipsis_rank(equation.inputs[i], shapes[i]);
    if (rank == 0) continue;
    const auto first = static_cast<int>(equation.inputs[i].find(EinsumEquation::kEllipsis));
    sizes = broadcast_dims(sizes, shapes[i].slice(first, first + rank));
  }
  const int broadcast_rank = sizes.size();
  require(broadcast_rank == 0 || equation.output.find(EinsumEquation::kEllipsis) != kAbsent, "the inputs have ",
          broadcast_rank, " broadcast dimensions, but the output's subscripts have no ellipsis");

  std::string named;
  const auto number = [&](const std::string& subscripts, int rank) {
    Dims labels;
    for (const char name : subscripts) {
      if (name == EinsumEquation::kEllipsis) {
        for (int label = broadcast_rank - rank; label < broadcast_rank; ++label) labels.push_back(label);
        continue;
      }
      if (named.find(name) == kAbsent) {
        named += name;
        sizes.push_back(kUnknownDim);
      }
      labels.push_back(broadcast_rank + static_cast<int64_t>(named.find(name)));
    }
    return labels;
  };
  for (size_t i = 0; i < shapes.size(); ++i) {
    inputs[i] = number(equation.inputs[i], ellipsis_rank(equation.inputs[i], shapes[i]));
    for (int axis = 0; axis < shapes[i].size(); ++axis) {
      const int64_t label = inputs[i][axis];
      const int64_t size = shapes[i][axis];
      if (label < broadcast_rank || size < 0) continue;
      require(sizes[label] < 0 || sizes[label] == size, "the label '", named[label - broadcast_rank], "' has size ",
              sizes[label], ", but axis ", axis, " of input ", i, " has size ", size);
      sizes[label] = size;
    }
  }
  output = number(equation.output, broadcast_rank);
}

Dims EinsumShape::shape_of(const Dims& labels) const {
  Dims shape;
  for (const int64_t label : labels) shape.push_back(sizes[label]);
  return shape;
}

}  // namespace runnel
