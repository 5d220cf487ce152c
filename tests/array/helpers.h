// Short forms for the array tests.
#pragma once

#include "support/op_test.h"

namespace runnel::test {

using Tensors = std::vector<Tensor>;

inline Tensor run(std::string_view op, const Tensors& inputs, const Attrs& attrs = {}) {
  return run_op(op, inputs, attrs).at(0);
}

inline Tensor list(const Dims& values) { return Tensor::from_ints(values); }
inline Tensor longs(const Dims& values) { return Tensor::from_ints(values, DType::kInt64); }
inline Tensor number(int32_t value) { return Tensor::scalar(value); }
inline Tensor pairs(const Dims& values, DType dtype = DType::kInt32) {
  return Tensor::from_ints(values, dtype).reshaped({values.size() / 2, 2});
}

// 0, 1, 2 and so on, as int32.
inline Tensor counting(const Dims& shape) {
  Tensor result(DType::kInt32, shape);
  for (int i = 0; i < result.size(); ++i) result.data<int32_t>()[i] = i;
  return result;
}

inline ::testing::AssertionResult refuses(std::string_view op, const Tensors& inputs, std::string_view fragment,
                                          const Attrs& attrs = {}, const std::string& device = kCpu) {
  return fails_with(Code::kInvalidArgument, {fragment}, [&] { run_op(op, inputs, attrs, device); });
}

class ArrayTest : public DeviceTest {
 protected:
  static ::testing::AssertionResult refuses(std::string_view op, const Tensors& inputs, std::string_view fragment,
                                            const Attrs& attrs = {}) {
    return test::refuses(op, inputs, fragment, attrs, device());
  }
};

}  // namespace runnel::test
