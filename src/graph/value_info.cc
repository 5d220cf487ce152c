#include "graph/value_info.h"

namespace runnel {

ValueInfo ValueInfo::of_constant(const Tensor& value) {
  ValueInfo info;
  info.shape = value.shape();
  info.constant = value;
  if (IndexTypes::kSet.contains(value.dtype()) && value.size() <= kMaxTrackedInts) info.ints = value.to_ints();
  return info;
}

ValueInfo ValueInfo::common_with(const ValueInfo& other) const {
  ValueInfo common;
  common.shape = shape.common_with(other.shape);
  if (constant.has_value() && constant.raw() == other.constant.raw() && shape == other.shape)
    common.constant = constant;
  if (ints && ints == other.ints && shape == other.shape) common.ints = ints;
  if (contents.size() == other.contents.size()) {
    for (size_t i = 0; i < contents.size(); ++i) {
      common.contents.push_back({contents[i].shape.common_with(other.contents[i].shape), contents[i].dtype});
    }
  }
  return common;
}

bool ValueInfo::says_the_same_as(const ValueInfo& other) const {
  return shape == other.shape && constant.has_value() == other.constant.has_value() && ints == other.ints &&
         contents == other.contents;
}

}  // namespace runnel
