// The shapes of the fused LSTM and GRU ops and their gradient ops.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/shape.h"

namespace runnel {

// Sizes that no input tells are kUnknownDim.
struct RecurrentShape {
  // Fails with INVALID_ARGUMENT if the inputs do not fit each other.
  RecurrentShape(std::string_view op, std::span<const PartialShape> inputs);

  int64_t steps = kUnknownDim;  // stays unknown for a single cell
  int64_t batch = kUnknownDim;
  int64_t input_size = kUnknownDim;
  int64_t cell_size = kUnknownDim;
  std::vector<Dims> outputs;
};

}  // namespace runnel
