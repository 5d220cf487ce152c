#pragma once

#include <string>

#include "runnel/runnel.hpp"

namespace runnel::cli {

// One indented line for each row along the last axis, with the fewest digits that give the same number back. Unless
// `in_full`, long rows, long strings and long runs of rows lose their middles.
std::string tensor_text(const Tensor& tensor, bool in_full);

}  // namespace runnel::cli
