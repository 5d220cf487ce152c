#include "support/tensors.h"

#include <cmath>

#include "runtime/tensor_text.h"

namespace runnel {

void PrintTo(const Tensor& tensor, std::ostream* out) {
  *out << (tensor.has_value() ? cat(tensor.dtype(), tensor.shape(), ' ', summarize(tensor, 48)) : "<no value>");
}
void PrintTo(const Dims& dims, std::ostream* out) { *out << cat(dims); }
void PrintTo(const PartialShape& shape, std::ostream* out) { *out << cat(shape); }

}  // namespace runnel

namespace runnel::test {
namespace {

using Numbers = Join<RealTypes, Types<bool>>;

size_t number_count(const Tensor& tensor) { return tensor.size() * (is_complex(tensor.dtype()) ? 2 : 1); }

}  // namespace

Tensor tensor(DType dtype, const Dims& shape, const std::vector<double>& values) {
  Tensor result(dtype, shape);
  require(values.size() == number_count(result), "the test gave ", values.size(), " values for shape ", shape);
  dispatch(Numbers{}, real_dtype(dtype), [&]<class T>() {
    using Step = std::conditional_t<kIsHalfWidth<T>, float, std::conditional_t<std::is_integral_v<T>, int64_t, T>>;
    T* target = result.data<T>();
    for (const double value : values) *target++ = static_cast<T>(static_cast<Step>(value));
  });
  return result;
}

Tensor floats(const Dims& shape, const std::vector<double>& values) { return tensor(DType::kFloat, shape, values); }

Tensor ints(const Dims& shape, const std::vector<double>& values) { return tensor(DType::kInt32, shape, values); }

Tensor strings(const Dims& shape, const std::vector<std::string>& values) {
  Tensor result(DType::kString, shape);
  require(std::ssize(values) == result.size(), "the test gave ", values.size(), " strings for shape ", shape);
  for (size_t i = 0; i < values.size(); ++i) result.data<TString>()[i] = values[i];
  return result;
}

std::vector<double> numbers(const Tensor& tensor) {
  std::vector<double> values(number_count(tensor));
  dispatch(Numbers{}, real_dtype(tensor.dtype()), [&]<class T>() {
    const T* source = tensor.data<T>();
    for (double& value : values) {
      value = static_cast<double>(static_cast<std::conditional_t<kIsHalfWidth<T>, float, T>>(*source++));
    }
  });
  return values;
}

// SplitMix64.
uint64_t Random::bits() {
  uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
  return mixed ^ (mixed >> 31);
}

int64_t Random::between(int64_t low, int64_t high) { return low + static_cast<int64_t>(bits() % (high - low + 1)); }

double Random::uniform(double low, double high) {
  return low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
}

Tensor Random::tensor(DType dtype, const Dims& shape, double low, double high) {
  std::vector<double> values(element_count(shape) * (is_complex(dtype) ? 2 : 1));
  for (double& value : values) value = is_inexact(dtype) ? uniform(low, high) : std::floor(uniform(low, high));
  return test::tensor(dtype, shape, values);
}

std::vector<Tensor> random_tensors(DType dtype, const std::vector<Dims>& shapes) {
  std::vector<Tensor> tensors;
  tensors.reserve(shapes.size());
  for (const Dims& shape : shapes) tensors.push_back(Random(tensors.size()).tensor(dtype, shape));
  return tensors;
}

::testing::AssertionResult near(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return ::testing::AssertionFailure() << cat("got ", actual.dtype(), actual.shape(), ", expected ", expected.dtype(),
                                                expected.shape());
  }
  const std::vector<double> got = numbers(actual);
  const std::vector<double> wanted = numbers(expected);
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    if (std::isfinite(wanted[i]) && std::abs(got[i] - wanted[i]) <= tolerance * (1 + std::abs(wanted[i]))) continue;
    return ::testing::AssertionFailure() << cat("number ", i, " is ", got[i], ", expected ", wanted[i]);
  }
  return ::testing::AssertionSuccess();
}

}  // namespace runnel::test
