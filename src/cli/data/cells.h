// From values written as text to a tensor: what the JSON and CSV readers share. Failures are std::runtime_error.
#pragma once

#include <functional>

#include "cli/data/tensor_spec.h"

namespace runnel::cli {

// What one file gives to a model.
struct NamedValues {
  std::map<std::string, Tensor> tensors;
  std::vector<std::string> notes;  // the guesses that the user should hear of
};

// The file is sound, but its values do not suit the model.
class MismatchError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Also reads "nan", "inf", "true" and "false", in any case.
std::optional<double> parse_number(const std::string& text);

// The shape in which `spec` takes values laid out as `written`. Text cannot show axes of size 1, so they are added or
// dropped, and a flat row may stand for a whole example. Throws MismatchError.
Shape fitted_shape(const Shape& written, const TensorSpec& spec);

// `locate` says where a cell stands in its file, by its position in `cells`.
Tensor tensor_from_cells(std::vector<std::string> cells, const Shape& shape, TF_DataType dtype,
                         const std::function<std::string(size_t)>& locate);

}  // namespace runnel::cli
