// TF_Tensor as an argument and as a result.
#pragma once

#include <memory>
#include <vector>

#include "api/guard.h"
#include "base/tensor.h"

struct TF_Tensor {
  runnel::Tensor value;  // on the host, in a buffer of Origin::kCaller
  size_t byte_size = 0;  // the caller may have asked for more than the elements need
};

namespace runnel::api {

const Tensor& value_of(const TF_Tensor* tensor);

// A tensor of the caller's own with the elements of `value`, from any device.
std::unique_ptr<TF_Tensor> new_tensor(Tensor value);

// Gives the caller all of `values`, or fails and writes nothing.
void write_new_tensors(std::vector<Tensor> values, std::span<TF_Tensor*> results);

}  // namespace runnel::api
