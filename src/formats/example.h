// The tf.Example records that models take as input.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "base/tensor.h"

namespace runnel {

// Borrows its bytes, and parses only the features that are asked for. Malformed ones fail with INVALID_ARGUMENT.
class Example {
 public:
  explicit Example(std::string_view bytes);

  // A vector of strings, floats or int64s. It has no value if the feature is absent, or is of no kind.
  Tensor feature(std::string_view key) const;

 private:
  std::vector<std::pair<std::string_view, std::string_view>> features_;
};

}  // namespace runnel
