// What is known about a tensor before the graph runs.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/tensor.h"

namespace runnel {

// Marks an unknown element among the integers of a ValueInfo. It is not -1, which Reshape gives a meaning to.
inline constexpr int64_t kUnknownInt = INT64_MIN;
// Integers are tracked for tensors of up to this many elements.
inline constexpr int kMaxTrackedInts = 64;

struct ShapeAndType {
  PartialShape shape;
  DType dtype = DType::kInvalid;

  friend bool operator==(const ShapeAndType& a, const ShapeAndType& b) = default;
};

struct ValueInfo {
  PartialShape shape;
  Tensor constant;                     // the value, if known
  std::optional<Dims> ints;            // the elements of a small int32 or int64 tensor, if some are known
  std::vector<ShapeAndType> contents;  // a resource's value, or a list's elements

  static ValueInfo of_constant(const Tensor& value);
  // Only what the two agree on.
  ValueInfo common_with(const ValueInfo& other) const;
  bool says_the_same_as(const ValueInfo& other) const;
};

}  // namespace runnel
