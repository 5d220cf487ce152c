// A TensorProto may list one value for all of its elements, so a few bytes can ask for gigabytes.
#pragma once

#include <cstdint>
#include <vector>

#include "base/tensor.h"

namespace runnel {

// Bounds what all the tensors of one message may expand to. Values are repeated only once the whole message has proved
// affordable, so a refusal touches next to no memory. Objects on one thread nest, and the outermost one counts.
class ConstantExpansion {
 public:
  // The result of `parse`, with its tensors filled in.
  template <class Parse>
  static auto around(Parse parse) {
    ConstantExpansion expansion;
    auto result = parse();
    expansion.finish();
    return result;
  }

  // These are for use inside `around`. This one counts bytes that are written at once.
  static void spend_now(int64_t bytes);
  // Has the last of the elements in `listed` repeated to the tensor's end.
  static void fill_later(const Tensor& tensor, std::string listed);

  ConstantExpansion(const ConstantExpansion&) = delete;
  ConstantExpansion& operator=(const ConstantExpansion&) = delete;

 private:
  struct Fill {
    Tensor tensor;
    std::string listed;
  };

  ConstantExpansion();
  ~ConstantExpansion();
  void finish() const;

  int64_t bytes_now_ = 0;
  int64_t bytes_later_ = 0;
  std::vector<Fill> fills_;
};

}  // namespace runnel
