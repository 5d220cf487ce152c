#pragma once

#include <string>

#include "base/tensor.h"

namespace runnel {

// The first `limit` elements of a host tensor, as "[1 2 3...]". All of them if `limit` is negative.
std::string summarize(const Tensor& tensor, int64_t limit);

}  // namespace runnel
