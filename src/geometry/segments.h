// The shapes of segment reductions, scatters and bin counts. Each function fails on shapes that do not fit together.
#pragma once

#include <optional>
#include <string>

#include "base/attrs.h"
#include "base/dtype.h"
#include "base/shape.h"

namespace runnel {

// Ids or indices of any dtype that these ops take, in host or device memory.
struct IndexArray {
  const void* data;
  DType dtype;
  int64_t size;

  RUNNEL_INLINE int64_t operator[](int64_t i) const {
    if (dtype == DType::kInt32) return static_cast<const int32_t*>(data)[i];
    if (dtype == DType::kInt64) return static_cast<const int64_t*>(data)[i];
    if (dtype == DType::kUint32) return static_cast<const uint32_t*>(data)[i];
    if (dtype == DType::kInt16) return static_cast<const int16_t*>(data)[i];
    return static_cast<const uint16_t*>(data)[i];
  }
};

// The outputs' shapes. `count` is their number of rows, if it is known.
PartialShape unsorted_segment_shape(const PartialShape& data, const PartialShape& ids, std::optional<int64_t> count);
PartialShape sorted_segment_shape(const PartialShape& data, const PartialShape& ids, std::optional<int64_t> count);
PartialShape sparse_segment_shape(const PartialShape& data, const PartialShape& indices, const PartialShape& ids,
                                  std::optional<int64_t> count);

// The number of segments that sorted ids name.
int64_t segment_count_ending_at(int64_t last_id);

// `size` bins, for each row of the values if `by_row` and they are a matrix.
PartialShape bincount_shape(const PartialShape& values, const PartialShape& weights, std::optional<int64_t> size,
                            bool by_row);

// A scatter's target, seen as rows that the indices choose among.
struct ScatterLayout {
  Dims bounds;  // of the coordinates of one index
  int64_t target_rows;
  int64_t width;
  int64_t update_count;
  bool is_broadcast;  // one scalar stands for all the updates
};

// Each element of `indices` names a slice along the target's first axis.
void check_scatter_shapes(const PartialShape& target, const PartialShape& indices, const PartialShape& updates);
ScatterLayout scatter_layout(const Dims& target, const Dims& indices, const Dims& updates);

// The last axis of `indices` holds coordinates along the target's leading axes.
void check_scatter_nd_shapes(const PartialShape& target, const PartialShape& indices, const PartialShape& updates);
ScatterLayout scatter_nd_layout(const Dims& target, const Dims& indices, const Dims& updates);

using ScatterLayoutRule = ScatterLayout (*)(const Dims& target, const Dims& indices, const Dims& updates);

void require_update_dtype(DType variable, DType updates);

// Whether the `bad_indices_policy` attribute, if there is one, asks to skip indices that are out of range.
bool ignores_bad_indices(const Attrs& attrs);

// Messages that every device gives for a bad value at a flat position.
std::string describe_bad_index(const char* role, int64_t position, int64_t value, int64_t limit);
std::string describe_bad_sorted_id(int64_t position, int64_t value, int64_t segment_count);
std::string describe_bad_coordinate(int64_t position, int64_t value, const Dims& bounds);
std::string describe_negative_value(int64_t position, int64_t value);
std::string describe_zero_divisor(int64_t position);

}  // namespace runnel
