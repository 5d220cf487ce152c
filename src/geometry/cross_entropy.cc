#include "geometry/cross_entropy.h"

#include "base/error.h"
#include "geometry/broadcast.h"

namespace runnel {

Dims cross_entropy_shape(const Dims& logits, const Dims& labels) {
  Dims shape = broadcast_dims(logits, labels);
  require(shape.size() == 2, "the logits and labels must broadcast to a matrix, but give shape ", shape);
  return shape;
}

void check_sparse_labels(const Dims& logits, int64_t label_count) {
  require(label_count == logits[0], "there are ", label_count, " labels for logits of shape ", logits);
  require(logits[1] > 0, "the logits must have at least one class, but have shape ", logits);
}

std::string describe_bad_label(int64_t label, int64_t classes) {
  return cat("label ", label, " is outside the range [0, ", classes, ")");
}

}  // namespace runnel
