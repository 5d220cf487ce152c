// Making and comparing tensors in tests.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <vector>

#include "base/error.h"
#include "base/tensor.h"

namespace runnel {

void PrintTo(const Tensor& tensor, std::ostream* out);
void PrintTo(const Dims& dims, std::ostream* out);
void PrintTo(const PartialShape& shape, std::ostream* out);

// So that EXPECT_EQ on tensors compares dtype, shape and bits.
inline bool operator==(const Tensor& a, const Tensor& b) { return identical(a, b); }

}  // namespace runnel

namespace runnel::test {

// Any numeric dtype or bool. A complex element takes two values.
Tensor tensor(DType dtype, const Dims& shape, const std::vector<double>& values);
Tensor floats(const Dims& shape, const std::vector<double>& values);
Tensor ints(const Dims& shape, const std::vector<double>& values);  // int32
Tensor strings(const Dims& shape, const std::vector<std::string>& values);

// The reverse of `tensor`.
std::vector<double> numbers(const Tensor& tensor);

// The same on every platform, which the standard distributions are not.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits();
  int64_t between(int64_t low, int64_t high);  // inclusive
  double uniform(double low = -1, double high = 1);
  // Uniform in [low, high), rounded down for integers.
  Tensor tensor(DType dtype, const Dims& shape, double low = -1, double high = 1);

 private:
  uint64_t state_;
};

// Each has its position for its seed.
std::vector<Tensor> random_tensors(DType dtype, const std::vector<Dims>& shapes);

// Equal dtypes and shapes, and |actual - expected| <= tolerance * (1 + |expected|). NaNs match each other.
::testing::AssertionResult near(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5);

// Whether `body` throws an Error with this code, whose message contains each fragment.
template <class Body>
::testing::AssertionResult fails_with(Code code, std::initializer_list<std::string_view> fragments, Body body) {
  try {
    body();
  } catch (const Error& error) {
    bool matches = error.code() == code;
    for (const std::string_view fragment : fragments) matches &= error.message().find(fragment) != std::string::npos;
    if (matches) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "failed with code " << static_cast<int>(error.code()) << ": "
                                         << error.what();
  }
  return ::testing::AssertionFailure() << "did not fail";
}

}  // namespace runnel::test
