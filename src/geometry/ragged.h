// Ragged tensors, whose rows are marked out by splits: row i holds items splits[i] to splits[i + 1].
#pragma once

#include <span>
#include <vector>

#include "base/attrs.h"

namespace runnel {

// Fails with INVALID_ARGUMENT unless the splits start at 0, never fall, and end within the `items` that there are.
void check_row_splits(std::span<const int64_t> splits, int64_t items);

// How the inputs of RaggedTensorToTensor mark out the rows of each ragged axis: by splits, or by each item's row id.
struct RowPartitions {
  explicit RowPartitions(const Attrs& attrs);

  int depth() const { return static_cast<int>(is_row_ids.size()); }
  // What is known of the result, from the shape that was asked for and that of the values.
  PartialShape dense_shape(const PartialShape& wanted, const PartialShape& values) const;

  bool starts_with_row_count = false;  // in an input of its own
  std::vector<bool> is_row_ids;
};

}  // namespace runnel
